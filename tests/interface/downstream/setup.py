from Cython.Build import cythonize
from setuptools import setup

import aia_core

setup(name="downstream", ext_modules=cythonize("downstream.pyx", include_path=[aia_core.get_include()]))
