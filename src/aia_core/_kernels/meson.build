jobs = ['color', 'distance', 'fisher', 'histogram', 'jpeg', 'local', 'pooling', 'quantize', 'resize', 'sift', 'tagprop']
# These take arrays themselves, and have no public module.
pipeline = ['confidence', 'describing', 'ridge', 'turning']

# _cpu.pyx must check every feature that is switched on here.
levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c', '-mbmi', '-mbmi2']
  avx512bw = avx2 + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
  levels += {'avx2': avx2, 'avx512bw': avx512bw, 'avx512': avx512bw + ['-mavx512vnni']}
elif host_machine.system() == 'darwin'
  levels += {'dotprod': []}  # Every Mac on ARM has these instructions, so compilers use them anyway.
elif host_machine.cpu_family() == 'aarch64'
  levels += {'dotprod': ['-march=armv8.2-a+dotprod']}
endif

kernel_args = cc.get_supported_arguments('-ffp-contract=fast', '-fno-math-errno', '-fno-strict-aliasing')
kernel_args += '-Wno-unused-function'  # Cython emits every inline function of a .pxd

# The levels differ only in the C compiler's flags, so each job is translated to C once.
cython = meson.get_compiler('cython').cmd_array()
translated = {}
foreach job : jobs + pipeline + ['network']
  c_file = custom_target(
    input: job + '.pyx',
    output: job + '.c',
    depfile: job + '.c.dep',
    command: [cython, cython_args, '--depfile', '@INPUT@', '-o', '@OUTPUT@'],
  )
  translated += {job: c_file}
endforeach

# These levels only multiply bytes faster. _dispatch.py takes their other jobs from the level below.
byte_jobs = {'dotprod': ['network', 'quantize'], 'avx512': ['distance', 'network', 'quantize']}

foreach level, flags : levels
  foreach job : byte_jobs.get(level, translated.keys())
    own_args = []
    if job == 'sift'
      # It holds a pixel's eight orientations as one vector, so it has no use for wider ones.
      own_args = ['-DAT_MOST_8_LANES']
    elif job in pipeline
      own_args = numpy_args + ['-DTAKES_OBJECTS']
    endif

    name = job + '_' + level
    py.extension_module(
      name,
      translated[job],
      c_args: kernel_args + flags + own_args + [f'-DPyInit_@job@=PyInit_@name@'],
      dependencies: libm,
      install: true,
      subdir: 'aia_core/_kernels',
    )
  endforeach
endforeach

py.install_sources('__init__.py', subdir: 'aia_core/_kernels')
