protobuf = dependency('libprotobuf-c')
protoc = find_program('protoc-c')
cc.has_header('uthash.h', required: true)

message_sources = []
message_headers = []
foreach name : ['common', 'control', 'peer']
  generated = custom_target(
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    depend_files: 'common.proto',
    command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', name + '.proto'],
  )
  message_sources += generated[0]
  message_headers += generated[1]
endforeach

proto_library = static_library(
  'proto',
  'base/quantity.c',
  'socket/channel.c',
  'socket/locate.c',
  message_sources,
  message_headers,
  include_directories: root,
  dependencies: protobuf,
  gnu_symbol_visibility: 'hidden',
)

proto = declare_dependency(
  link_with: proto_library,
  sources: message_headers,
  include_directories: [root, include_directories('.')],
  dependencies: protobuf,
)
