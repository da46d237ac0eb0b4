protobuf = dependency('libprotobuf-c')
protoc = find_program('protoc-c')
cc.has_header('uthash.h', required: true)

message_sources = []
message_headers = []
foreach name : ['common', 'tuning', 'diagnosis', 'control', 'peer', 'saved']
  generated = custom_target(
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    depend_files: ['common.proto', 'diagnosis.proto', 'peer.proto', 'tuning.proto'],
    command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', name + '.proto'],
  )
  message_sources += generated[0]
  message_headers += generated[1]
endforeach

# The kernels are optimised whatever the build type. Contraction would make variants round differently.
kernel_flags = ['-O2', '-ffp-contract=off']
kernel_variants = {'portable': []}
if host_machine.cpu_family() == 'x86_64'
  kernel_variants += {
    'avx2': ['-mavx2', '-mf16c'],
    'avx512': ['-mavx512bw', '-mavx512dq', '-mavx512vl', '-mf16c'],
  }
endif
kernels = []
foreach name, flags : kernel_variants
  kernels += static_library(
    'kernels-' + name,
    'reduce' / name + '.c',
    c_args: kernel_flags + flags,
    override_options: 'b_lto=false',
    include_directories: root,
    gnu_symbol_visibility: 'hidden',
  )
endforeach

proto_library = static_library(
  'proto',
  'base/limit.c',
  'base/memfd.c',
  'base/quantity.c',
  'shm/group_shm.c',
  'shm/call_site.c',
  'shm/collective.c',
  'shm/mpi_record.c',
  'shm/signature.c',
  'shm/sig_check.c',
  'local/blocks.c',
  'local/call.c',
  'local/member.c',
  'local/member_blocks.c',
  'local/pairs.c',
  'local/path.c',
  'reduce/copy.c',
  'reduce/reduce.c',
  'reduce/types.c',
  'socket/channel.c',
  'socket/locate.c',
  message_sources,
  message_headers,
  include_directories: root,
  dependencies: protobuf,
  link_whole: kernels,
  gnu_symbol_visibility: 'hidden',
)

proto = declare_dependency(
  link_with: proto_library,
  sources: message_headers,
  include_directories: [root, include_directories('.')],
  dependencies: protobuf,
)
