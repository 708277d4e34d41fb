cc = meson.get_compiler('c')
if cc.get_id() == 'msvc'
  error('aia needs the vector extensions of GCC or Clang; on Windows set CC=clang-cl')
endif

numpy_include = run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip()
numpy_args = ['-I' + numpy_include, '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION']
libm = cc.find_library('m', required: false)
cython_args = [
  '-X', 'language_level=3,boundscheck=False,wraparound=False,cdivision=True,auto_pickle=False',
  '-X', 'freethreading_compatible=True',
  '-I', meson.project_source_root() / 'src',
]

subdir('_kernels')

modules = ['_cpu', '_network'] + jobs
if host_machine.system() != 'windows'
  modules += '_files'
endif

foreach module : modules
  py.extension_module(
    module,
    module + '.pyx',
    cython_args: cython_args,
    c_args: numpy_args,
    dependencies: libm,
    # These modules only check arguments, so a quicker build costs no speed.
    override_options: ['optimization=1'],
    install: true,
    subdir: 'aia_core',
  )
  py.install_sources(module + '.pyi', subdir: 'aia_core')
endforeach

foreach job : jobs
  py.install_sources(job + '.pxd', subdir: 'aia_core')
endforeach

version_module = configure_file(
  input: '_version.py.in',
  output: '_version.py',
  configuration: {'version': meson.project_version()},
)

py.install_sources(
  '__init__.py', '__init__.pxd', '_checks.py', '_dispatch.py', '_pipeline.py', version_module, 'py.typed',
  subdir: 'aia_core',
)
