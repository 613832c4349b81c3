# gRPC's C core (grpc/grpc.h), on which the C++ API is built.
pack: grpc
description: channels, servers, completion queues, calls and tags of gRPC core
files: ["libgrpc.so*", "libgrpc_unsecure.so*"]

# The structures are private; these sizes are below those of every release.
objects:
  grpc_channel: {size: 64}
  grpc_server: {size: 256}
  grpc_completion_queue: {size: 64}
  grpc_call: {size: 256, outlives_parent: true}   # it holds a reference to its channel
  tag: {opaque: true}

probes:
  # The last two gave way to grpc_channel_create in 1.45.
  - symbol: [grpc_channel_create, grpc_channel_create_from_fd, grpc_lame_client_channel_create,
             grpc_inproc_channel_create, grpc_insecure_channel_create, grpc_secure_channel_create]
    optional: true
    event: create
    object: grpc_channel
    pointer: ret
  - symbol: [grpc_channel_create_call, grpc_channel_create_registered_call,
             grpc_channel_check_connectivity_state, grpc_channel_watch_connectivity_state]
    event: use
    object: grpc_channel
    pointer: arg0
  - {symbol: grpc_channel_destroy, event: destroy, object: grpc_channel, pointer: arg0}

  - {symbol: grpc_server_create, event: create, object: grpc_server, pointer: ret}
  - symbol: [grpc_server_start, grpc_server_request_call, grpc_server_request_registered_call]
    event: use
    object: grpc_server
    pointer: arg0
  - {symbol: grpc_server_shutdown_and_notify, event: use, role: flush, label: shutdown, object: grpc_server, pointer: arg0}
  - {symbol: grpc_server_destroy, event: destroy, object: grpc_server, pointer: arg0}

  - symbol: [grpc_completion_queue_create, grpc_completion_queue_create_for_next,
             grpc_completion_queue_create_for_pluck, grpc_completion_queue_create_for_callback]
    event: create
    object: grpc_completion_queue
    pointer: ret
  - {symbol: [grpc_completion_queue_next, grpc_completion_queue_pluck], event: use, object: grpc_completion_queue, pointer: arg0}
  - {symbol: grpc_completion_queue_shutdown, event: use, label: shutdown, object: grpc_completion_queue, pointer: arg0}
  - {symbol: grpc_completion_queue_destroy, event: destroy, object: grpc_completion_queue, pointer: arg0}

  # A server's calls come from no public function, so they are known from their first use.
  - symbol: [grpc_channel_create_call, grpc_channel_create_registered_call]
    event: create
    object: grpc_call
    pointer: ret
    parent: arg0
  - {symbol: grpc_call_start_batch, event: use, object: grpc_call, pointer: arg0}
  - {symbol: [grpc_call_cancel, grpc_call_cancel_with_status], event: use, role: flush, label: cancel, object: grpc_call, pointer: arg0}
  - {symbol: grpc_call_ref, event: ref, object: grpc_call, pointer: arg0}
  - {symbol: grpc_call_unref, event: unref, object: grpc_call, pointer: arg0}

  # Tags cost a result for each operation, so they are off until asked for.
  - {symbol: grpc_call_start_batch, enabled: false, event: post, label: batch, object: tag, pointer: arg3, queue: arg0}
  - {symbol: grpc_server_request_call, enabled: false, event: post, label: call request, object: tag, pointer: arg6, queue: arg0}
  - {symbol: grpc_server_request_registered_call, enabled: false, event: post, label: call request, object: tag, pointer: arg8, queue: arg0}
  - {symbol: grpc_server_shutdown_and_notify, enabled: false, event: post, label: shutdown, object: tag, pointer: arg2}
  # A grpc_event comes back in two registers: its type and success, then its tag.
  - symbol: [grpc_completion_queue_next, grpc_completion_queue_pluck]
    enabled: false
    event: complete
    object: tag
    when: "u32(ret) == 2"   # GRPC_OP_COMPLETE
    pointer: ret2
    queue: arg0
    failed: "ret >> 32 == 0"
    fields: {success: "ret >> 32"}
