pack: tenant
description: the objects of tenant_library.c
files: ["libtenant.so"]
objects:
  widget: {size: 16}
probes:
  - {symbol: widget_new, event: create, object: widget, pointer: ret}
  - {symbol: widget_use, event: use, object: widget, pointer: arg0}
  - {symbol: widget_free, event: destroy, object: widget, pointer: arg0}
