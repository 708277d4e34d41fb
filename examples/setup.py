"""Compiles colour_index.pyx. In this folder, run:  python setup.py build_ext --inplace"""

from Cython.Build import cythonize
from setuptools import setup

import aia_core

# Cython needs only this folder. There are no C headers to find, and no library to link.
modules = cythonize("colour_index.pyx", include_path=[aia_core.get_include()], build_dir="build")
setup(name="colour-index", ext_modules=modules, py_modules=[])
