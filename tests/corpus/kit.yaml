# The plain syntax throughout, but for `deferred`, `queue` and `failed`.
pack: kit
files: ["libkit.so*"]
objects:
  context: {size: 128}
  session: {size: 96}
  tensor: {size: 1048576}
  model: {size: 64}
  message: {size: 48}
  graph: {size: 160, deferred: true}
  job: {size: 32}
  region: {size: 80}
  queue: {size: 152}
  request: {}
  worker: {size: 256}
probes:
  - {symbol: ctx_new, event: create, object: context, pointer: ret}
  - {symbol: ctx_load, event: use, object: context, pointer: arg0}
  - {symbol: ctx_term, event: destroy, object: context, pointer: arg0}
  - {symbol: ctx_destroy, event: destroy, object: context, pointer: arg0}

  - {symbol: session_open, event: create, object: session, pointer: "*arg1", at: return, when: "i32(ret) == 0", parent: arg0}
  - {symbol: session_run, event: use, object: session, pointer: arg0}
  - {symbol: session_step, event: use, object: session, pointer: arg0}
  - {symbol: session_peek, event: use, object: session, pointer: arg0}
  - {symbol: session_scratch, event: use, object: session, pointer: arg0}
  - {symbol: session_report, event: use, object: session, pointer: arg0}
  - {symbol: session_flags, event: use, object: session, pointer: arg0}
  - {symbol: session_read, event: use, object: session, pointer: arg0}
  - {symbol: session_wait, event: use, object: session, pointer: arg0}
  - {symbol: session_check, event: use, object: session, pointer: arg0}
  - {symbol: session_free, event: destroy, object: session, pointer: arg0}

  - {symbol: tensor_new, event: create, object: tensor, pointer: ret}
  - {symbol: tensor_data, event: use, object: tensor, pointer: arg0}
  - {symbol: tensor_free, event: destroy, object: tensor, pointer: arg0}

  - {symbol: model_new, event: create, object: model, pointer: ret}
  - {symbol: model_ref, event: ref, object: model, pointer: arg0}
  - {symbol: model_unref, event: unref, object: model, pointer: arg0}
  - {symbol: model_run, event: use, object: model, pointer: arg0}

  - {symbol: message_new, event: create, object: message, pointer: ret}
  - {symbol: message_append, event: use, object: message, pointer: arg0}
  - {symbol: message_send, event: transfer, object: message, pointer: arg0}
  - {symbol: message_try_send, event: transfer, object: message, pointer: arg0, when: "i32(ret) == 0"}
  - {symbol: message_free, event: destroy, object: message, pointer: arg0}

  - {symbol: graph_new, event: create, object: graph, pointer: ret}
  - {symbol: graph_find, event: use, object: graph, pointer: arg0}
  - {symbol: graph_free, event: destroy, object: graph, pointer: arg0}
  - {symbol: job_new, event: create, object: job, pointer: ret, parent: arg0}
  - {symbol: job_free, event: destroy, object: job, pointer: arg0}

  - {symbol: region_open, event: create, object: region, pointer: ret}
  - {symbol: region_read, event: use, object: region, pointer: arg0}
  - {symbol: region_close, event: destroy, object: region, pointer: arg0, when: "i32(ret) == 0"}

  - {symbol: queue_new, event: create, object: queue, pointer: ret}
  - {symbol: queue_post, event: post, object: request, pointer: arg1, queue: arg0}
  - {symbol: queue_fail, event: use, object: queue, pointer: arg0}
  - {symbol: queue_poll, event: complete, object: request, pointer: "*arg1", when: "i32(ret) == 1", failed: "*(arg1 + 8) != 0"}
  - {symbol: queue_free, event: destroy, object: queue, pointer: arg0}

  - {symbol: worker_start, event: create, object: worker, pointer: ret}
  - {symbol: worker_tick, event: use, object: worker, pointer: arg0}
  - {symbol: worker_stop, event: destroy, object: worker, pointer: arg0}
