# All that obsd needs to know about libmodel.so. docs/rules.md explains the syntax.
pack: model
description: the toy inference library of `make demo`
files: ["libmodel.so*"]
objects:
  model: {size: 64}
probes:
  - {symbol: model_load,    event: create,  object: model, pointer: ret}
  - {symbol: model_predict, event: use,     object: model, pointer: arg0}
  - {symbol: model_free,    event: destroy, object: model, pointer: arg0}
