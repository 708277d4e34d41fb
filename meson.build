project(
  'aia-core',
  'c',
  'cython',
  version: files('src/aia/VERSION'),
  license: 'BSD-3-Clause',
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=gnu11,c11'],
)

py = import('python').find_installation(pure: false)

subdir('src/aia_core')
install_subdir('src/aia', install_dir: py.get_install_dir(), exclude_directories: ['__pycache__'])
