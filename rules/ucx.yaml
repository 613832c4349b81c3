# UCX's protocol layer (ucp/api/ucp.h). A status is 8 bits wide, and 0 is success.
pack: ucx
description: contexts, workers, endpoints, listeners and requests of UCX
files: ["libucp.so*"]

# The structures are private; these sizes are below those of every release.
objects:
  ucp_context: {size: 256}
  ucp_worker: {size: 512}
  ucp_ep: {size: 48}
  ucp_listener: {size: 128}
  ucp_mem: {refs: 0}
  ucp_rkey: {}
  ucp_request: {}

probes:
  - {symbol: ucp_init_version, event: create, object: ucp_context, pointer: "*arg4", when: &ok "i8(ret) == 0"}
  - {symbol: ucp_worker_create, event: use, object: ucp_context, pointer: arg0}
  - {symbol: ucp_cleanup, event: destroy, object: ucp_context, pointer: arg0}

  - {symbol: ucp_worker_create, event: create, object: ucp_worker, pointer: "*arg2", parent: arg0, when: *ok}
  - symbol: [ucp_ep_create, ucp_listener_create, ucp_worker_get_address, ucp_worker_flush_nbx,
             ucp_tag_recv_nbx, ucp_request_cancel]
    event: use
    object: ucp_worker
    pointer: arg0
  # Programs spin on this one.
  - {symbol: ucp_worker_progress, enabled: false, event: use, object: ucp_worker, pointer: arg0}
  - {symbol: ucp_worker_destroy, event: destroy, object: ucp_worker, pointer: arg0}

  - {symbol: ucp_listener_create, event: create, object: ucp_listener, pointer: "*arg2", parent: arg0, when: *ok}
  - {symbol: ucp_listener_destroy, event: destroy, object: ucp_listener, pointer: arg0}

  # A close finishes later, but the handle may not be used once it has begun.
  - {symbol: ucp_ep_create, event: create, object: ucp_ep, pointer: "*arg2", parent: arg0, when: *ok}
  - symbol: &sends [ucp_tag_send_nbx, ucp_tag_send_sync_nbx, ucp_am_send_nbx, ucp_stream_send_nbx,
                    ucp_stream_recv_nbx, ucp_put_nbx, ucp_get_nbx, ucp_atomic_op_nbx, ucp_ep_flush_nbx]
    event: use
    object: ucp_ep
    pointer: arg0
  - {symbol: [ucp_ep_close_nbx, ucp_ep_close_nb, ucp_ep_destroy], event: destroy, object: ucp_ep, pointer: arg0}

  # The rest may happen for each message, so it is off until asked for.

  # The registration cache hands one handle to several callers, so it is counted.
  - {symbol: ucp_mem_map, enabled: false, event: create, role: adopt, object: ucp_mem, pointer: "*arg2", when: *ok}
  - {symbol: ucp_mem_map, enabled: false, event: ref, object: ucp_mem, pointer: "*arg2", when: *ok}
  - {symbol: ucp_mem_unmap, enabled: false, event: unref, object: ucp_mem, pointer: arg1}

  - {symbol: ucp_ep_rkey_unpack, enabled: false, event: create, object: ucp_rkey, pointer: "*arg2", when: *ok}
  - {symbol: [ucp_put_nbx, ucp_get_nbx], enabled: false, event: use, object: ucp_rkey, pointer: arg4}
  - {symbol: ucp_rkey_destroy, enabled: false, event: destroy, object: ucp_rkey, pointer: arg0}

  # A result is NULL (done), a small negative status, or a request.
  - {symbol: *sends, enabled: false, event: create, object: ucp_request, pointer: ret, when: &request "i64(ret) > 0"}
  - symbol: [ucp_tag_recv_nbx, ucp_tag_msg_recv_nbx, ucp_am_recv_data_nbx, ucp_worker_flush_nbx, ucp_ep_close_nbx]
    enabled: false
    event: create
    object: ucp_request
    pointer: ret
    when: *request
  - {symbol: ucp_request_cancel, enabled: false, event: use, object: ucp_request, pointer: arg1}
  - {symbol: ucp_request_free, enabled: false, event: destroy, object: ucp_request, pointer: arg0}
