# ZeroMQ (zmq.h). Messages are left out: they live in the caller's own storage.
pack: zeromq
description: contexts and sockets of ZeroMQ
files: ["libzmq.so*"]

# The structures are private; these sizes are below those of every 4.x release.
objects:
  zmq_context: {size: 512, deferred: true}   # zmq_ctx_term waits until each socket is closed
  zmq_socket: {size: 1024}

enums:
  socket_type: {0: PAIR, 1: PUB, 2: SUB, 3: REQ, 4: REP, 5: DEALER, 6: ROUTER, 7: PULL, 8: PUSH,
                9: XPUB, 10: XSUB, 11: STREAM}

probes:
  - {symbol: [zmq_ctx_new, zmq_init], event: create, object: zmq_context, pointer: ret}
  - {symbol: [zmq_socket, zmq_ctx_set], event: use, object: zmq_context, pointer: arg0}
  - {symbol: zmq_ctx_shutdown, event: use, label: shutdown, object: zmq_context, pointer: arg0}
  # A signal may interrupt it, and then the caller tries again.
  - {symbol: zmq_ctx_term, event: destroy, object: zmq_context, pointer: arg0, when: "i32(ret) == 0"}

  - symbol: zmq_socket
    event: create
    object: zmq_socket
    pointer: ret
    parent: arg0
    fields: {type: {value: i32(arg1), enum: socket_type}}
  - symbol: [zmq_bind, zmq_connect, zmq_unbind, zmq_disconnect, zmq_setsockopt, zmq_send,
             zmq_send_const, zmq_recv]
    event: use
    object: zmq_socket
    pointer: arg0
  - {symbol: [zmq_msg_send, zmq_msg_recv], event: use, object: zmq_socket, pointer: arg1}
  # Event loops spin on these.
  - {symbol: zmq_getsockopt, enabled: false, event: use, object: zmq_socket, pointer: arg0}
  - symbol: zmq_poll
    enabled: false
    event: use
    object: zmq_socket
    array: {at: arg0, count: i32(arg1), stride: 16}
    pointer: "*item"
    when: "*item != 0"
  - {symbol: zmq_close, event: destroy, object: zmq_socket, pointer: arg0}
