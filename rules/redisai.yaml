# RedisAI counts the references to a model, and the last RAI_ModelFree has the model's backend tear
# it down. A model that is torn down while references remain shows that the count lost an update.
pack: redisai
description: models of RedisAI and their reference counts
files: ["redisai.so", "libredisai.so*"]

objects:
  RAI_Model: {size: 96}   # its smallest size in any version
  RAI_ModelRunCtx: {size: 24, outlives_parent: true}   # it holds a reference, so the model is at fault

probes:
  - {symbol: RAI_ModelCreate, event: create, object: RAI_Model, pointer: ret}
  - {symbol: RAI_ModelGetShallowCopy, event: ref, object: RAI_Model, pointer: arg0}
  - {symbol: RAI_ModelFree, event: unref, object: RAI_Model, pointer: arg0}
  - {symbol: RAI_ModelFreeTF, files: [redisai_tensorflow.so], event: destroy, object: RAI_Model, pointer: arg0}
  - {symbol: RAI_ModelFreeTFLite, files: [redisai_tflite.so], event: destroy, object: RAI_Model, pointer: arg0}
  - {symbol: RAI_ModelFreeTorch, files: [redisai_torch.so], event: destroy, object: RAI_Model, pointer: arg0}
  - {symbol: RAI_ModelFreeORT, files: [redisai_onnxruntime.so], event: destroy, object: RAI_Model, pointer: arg0}

  - {symbol: RAI_ModelRunCtxCreate, event: create, object: RAI_ModelRunCtx, pointer: ret, parent: arg0}
  - {symbol: RAI_ModelRunCtxFree, event: destroy, object: RAI_ModelRunCtx, pointer: arg0}

  # RAI_ModelRun takes (context, error) in early versions, and (contexts, count, error) since.
  - {symbol: RAI_ModelRun, event: use, object: RAI_Model, pointer: "*(arg0 + 8)", when: "arg1 >= 4096"}
  - {symbol: RAI_ModelRun, event: use, object: RAI_ModelRunCtx, array: {at: arg0, count: "arg1 < 4096 && arg1"}, pointer: "*item"}
