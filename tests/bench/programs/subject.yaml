pack: subject
files: [libsubject.so]
objects: {thing: {size: 64}, request: {}}
probes:
  - {symbol: [thing_use, thing_stepped], event: use, object: thing, pointer: arg0}
  - {symbol: [thing_init, thing_endbr_init], event: create, object: thing, pointer: arg0}
  - {symbol: [thing_fini, thing_endbr_fini], event: destroy, object: thing, pointer: arg0}
  - {symbol: [thing_new, thing_make, thing_forward], event: create, object: thing, pointer: ret}
  - {symbol: thing_open, event: create, object: thing, pointer: "*arg1", when: "i32(ret) == 0"}
  - {symbol: thing_close, event: destroy, object: thing, pointer: arg0, when: "i32(ret) == 0"}
  - symbol: thing_poll
    event: complete
    object: request
    array: {at: arg0, count: i32(ret)}
    pointer: "*item"
  # Only so that `obsctl rules coverage` says where the empty uprobe goes.
  - {symbol: thing_empty, event: use, object: thing, pointer: arg0, enabled: false}
