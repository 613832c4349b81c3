# TensorFlow's C API (tensorflow/c/c_api.h and tf_tensor.h).
pack: tensorflow
description: sessions, graphs and tensors of TensorFlow's C API
files: ["libtensorflow.so*", "libtensorflow_cc.so*"]

objects:
  TF_Graph: {size: 1128, deferred: true}   # TF_DeleteGraph waits for the graph's last session
  TF_Session: {size: 32}
  TF_Tensor: {size: 8}

probes:
  - {symbol: TF_NewGraph, event: create, object: TF_Graph, pointer: ret}
  - {symbol: TF_DeleteGraph, event: destroy, object: TF_Graph, pointer: arg0}
  - symbol: [TF_GraphOperationByName, TF_GraphImportGraphDef, TF_GraphToGraphDef, TF_NewOperation,
             TF_GraphNextOperation, TF_NewSession]
    event: use
    object: TF_Graph
    pointer: arg0

  - {symbol: TF_NewSession, event: create, object: TF_Session, pointer: ret, parent: arg0}
  - {symbol: TF_LoadSessionFromSavedModel, event: create, object: TF_Session, pointer: ret, parent: arg5}
  - {symbol: [TF_SessionRun, TF_SessionPRun, TF_SessionListDevices], event: use, object: TF_Session, pointer: arg0}
  - {symbol: TF_CloseSession, event: use, object: TF_Session, pointer: arg0, label: close}
  - {symbol: TF_DeleteSession, event: destroy, object: TF_Session, pointer: arg0}

  # Both libraries hold a copy of the tensor functions, and a program may bind either.
  - symbol: [TF_NewTensor, TF_AllocateTensor]
    files: &both ["libtensorflow.so*", "libtensorflow_cc.so*", "libtensorflow_framework.so*"]
    event: create
    object: TF_Tensor
    pointer: ret
  - {symbol: TF_DeleteTensor, files: *both, event: destroy, object: TF_Tensor, pointer: arg0}
  - {symbol: TF_TensorData, files: *both, event: use, object: TF_Tensor, pointer: arg0}
  - symbol: [TF_SessionRun, TF_SessionPRun]
    event: use
    object: TF_Tensor
    label: input
    array: {at: arg3, count: i32(arg4)}
    pointer: "*item"

  # Tensors that the library makes for its caller. One that was missed would look like a second
  # life of whichever tensor had its address before.
  - symbol: [TF_SessionRun, TF_SessionPRun, TF_Run, TF_PRun]
    event: create
    object: TF_Tensor
    label: output
    at: return
    array: {at: arg6, count: i32(arg7)}
    pointer: "*item"
  - symbol: [TFE_TensorHandleResolve, TFE_AllocateHostTensor, TF_CheckpointReaderGetTensor]
    optional: true
    event: create
    object: TF_Tensor
    pointer: ret
  - {symbol: TF_OperationGetAttrTensor, event: create, object: TF_Tensor, pointer: "*arg2", at: return}
  - {symbol: TF_TryEvaluateConstant, event: create, object: TF_Tensor, pointer: "*arg3", when: "u8(ret) != 0"}
  # Python's bindings and plug-in kernels get theirs here.
  - symbol: ["tensorflow::TF_TensorFromTensor", "tensorflow::TF_TensorFromTensorShallow"]
    files: ["libtensorflow_cc.so*", "libtensorflow_framework.so*"]
    optional: true
    event: create
    object: TF_Tensor
    pointer: ret
