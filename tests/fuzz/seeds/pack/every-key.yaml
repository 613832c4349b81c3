pack: example
description: one line
files: ["libexample.so*"]
programs: ["redis-*"]
enabled: false
everywhere: true
allocators: ["example:poll", "example@app"]
abort_message: last_words
enums: {status: {0: SUCCESS, -5: FLUSHED}}
objects:
  queue: {size: 128, deferred: true, refs: 2, outlives_parent: yes}
  request: {size: arg1 * 8, opaque: true, raw_memory: true, finalizer: false}
functions:
  - {name: poll, from: [queue_new], address: "*(*ret + 96)", when: "ret != 0"}
  - {name: dealloc, table: Pool_Type, offset: 48, optional: true}
probes:
  - {symbol: queue_new, event: create, object: queue, pointer: ret, parent: arg0}
  - {symbol: [dealloc, "a::~a()"], event: destroy, object: queue, pointer: arg0, files: [app]}
  - {symbol: give, event: transfer, object: queue, pointer: arg0, by: a, to: b, at: return}
  - {symbol: reset, event: use, role: flush, object: queue, pointer: arg0, enabled: false}
  - {symbol: post, event: post, object: request, list: {at: arg1, next: 8}, pointer: &id "*item"}
  - symbol: poll
    event: complete
    object: request
    array: {at: arg2, count: "i32(ret)", stride: 48}
    pointer: *id
    queue: arg0
    failed: "u32(*(item + 8)) != 0"
    label: receive
    fields:
      status: {value: "u32(*(item + 8))", enum: status, void_on_failure: true}
      cookie: {value: arg2, format: pointer}
