project('saxpy', 'c', meson_version: '>=0.60', default_options: ['optimization=2'])

mode = get_option('isotune_mode')
has_gpu = run_command('sh', '-c', 'nvidia-smi -L', check: false).stdout().startswith('GPU')
if get_option('use_cuda').disable_auto_if(not has_gpu and mode != 'lock').allowed()
  add_languages('cuda', native: false)
  job = files('../saxpy/saxpy.json')
  sources = files('../saxpy/main.cu', '../saxpy/saxpy.cu')
else
  job = files('../saxpy/saxpy_host.json')
  sources = files('../saxpy/main.c', '../saxpy/saxpy_host.c')
endif

lock = ['--lock', meson.current_source_dir() / '../saxpy/isotune.lock']
ask = {'tune': ['tune', lock], 'best': ['best'], 'lock': ['best', lock]}[mode]
if get_option('isotune_device') != ''
  ask += ['--device', get_option('isotune_device')]
endif

tuned = custom_target(
  input: job,
  output: 'saxpy_tuned.h',
  depfile: 'saxpy_tuned.d',
  command: [find_program('isotune', native: true), ask, '@INPUT@', '--prefix=',
            '--header', '@OUTPUT@', '--depfile', '@DEPFILE@', get_option('isotune_flags')],
)
executable('saxpy', sources, tuned)
