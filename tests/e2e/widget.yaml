pack: widget
files: ["libwidget.so*"]
objects:
  widget: {size: 48}
functions:
  - {name: poke, from: widget_get_ops, address: "*ret"}
probes:
  - {symbol: widget_new, event: create, object: widget, pointer: ret}
  - {symbol: widget_allocate, event: create, object: widget, pointer: ret}
  - {symbol: widget_open, event: create, object: widget, pointer: "*arg1", when: "i32(ret) == 0"}
  - symbol: widget_make_many
    event: create
    object: widget
    array: {at: arg0, count: "i32(ret)", stride: 8}
    pointer: "*item"
  - {symbol: [widget_use, poke], event: use, object: widget, pointer: arg0}
  - symbol: widget_use_ninth
    event: use
    object: widget
    pointer: arg8
    fields:
      sum: "arg0 + arg1 * arg2 - arg7"
      negative: "i32(arg3)"
      masked: "(arg4 >> 4) & 0xff"
      logic: "arg5 > 0x100000000 && !(i32(arg3) > 0 || arg6 == 0)"
  - {symbol: widget_use_all, event: use, object: widget, list: {at: arg0, next: 8}, pointer: "*item"}
  - symbol: widget_poll
    event: complete
    object: widget
    array: {at: arg0, count: "i32(ret)", stride: 8}
    pointer: "*item"
  - {symbol: widget_free, event: destroy, object: widget, pointer: arg0}
