# The CUDA driver API (cuda.h). The runtime is often linked statically with its names hidden, so
# the probes are on the driver, which it calls. Functions return 0 for success. Calls that run for
# every kernel launch are off until enabled, as with --enable 'cuda:cuLaunchKernel*'.
pack: cuda
description: contexts, streams, events, graphs and pinned memory of the CUDA driver
files: ["libcuda.so*"]

objects:
  CUcontext: {}
  CUstream: {}
  CUevent: {}
  CUgraph: {}
  CUgraphExec: {outlives_parent: true}
  pinned_memory: {size: arg1, raw_memory: true}

probes:
  - {symbol: cuCtxCreate_v2, event: create, object: CUcontext, pointer: "*arg0", when: &ok "u32(ret) == 0"}
  - {symbol: [cuCtxCreate_v3, cuCtxCreate_v4], optional: true, event: create, object: CUcontext, pointer: "*arg0", when: *ok}
  # These hand out a context that the driver owns; its release names a device, not the context.
  - {symbol: cuDevicePrimaryCtxRetain, event: create, role: adopt, object: CUcontext, pointer: "*arg0", when: *ok}
  - {symbol: cuCtxFromGreenCtx, optional: true, event: create, role: adopt, object: CUcontext, pointer: "*arg0", when: *ok}
  - {symbol: [cuCtxSetCurrent, cuCtxPushCurrent_v2], event: use, object: CUcontext, pointer: arg0, when: "arg0 != 0"}
  - {symbol: cuCtxDestroy_v2, event: destroy, object: CUcontext, pointer: arg0}

  # Streams 0, 1 and 2 are built in. A _ptsz function is its twin's per-thread-default-stream form.
  - {symbol: cuStreamCreate, event: create, object: CUstream, pointer: "*arg0", when: *ok}
  - {symbol: [cuStreamCreateWithPriority, cuGreenCtxStreamCreate], optional: true, event: create, object: CUstream, pointer: "*arg0", when: *ok}
  - symbol: [cuStreamSynchronize, cuStreamSynchronize_ptsz, cuStreamWaitEvent, cuStreamWaitEvent_ptsz]
    event: use
    object: CUstream
    pointer: arg0
    when: "arg0 > 2"
  - symbol: [cuEventRecord, cuEventRecord_ptsz, cuEventRecordWithFlags, cuEventRecordWithFlags_ptsz,
             cuGraphLaunch, cuGraphLaunch_ptsz]
    event: use
    object: CUstream
    pointer: arg1
    when: "arg1 > 2"
  - {symbol: [cuStreamQuery, cuStreamQuery_ptsz], enabled: false, event: use, object: CUstream, pointer: arg0, when: "arg0 > 2"}
  - {symbol: [cuLaunchKernel, cuLaunchKernel_ptsz], enabled: false, event: use, object: CUstream, pointer: arg8, when: "arg8 > 2"}
  - {symbol: cuStreamDestroy_v2, event: destroy, object: CUstream, pointer: arg0, when: "arg0 > 2"}

  - {symbol: cuEventCreate, event: create, object: CUevent, pointer: "*arg0", when: *ok}
  - {symbol: cuIpcOpenEventHandle, optional: true, event: create, object: CUevent, pointer: "*arg0", when: *ok}
  - symbol: [cuEventRecord, cuEventRecord_ptsz, cuEventRecordWithFlags, cuEventRecordWithFlags_ptsz,
             cuEventSynchronize]
    event: use
    object: CUevent
    pointer: arg0
  - {symbol: [cuStreamWaitEvent, cuStreamWaitEvent_ptsz], event: use, object: CUevent, pointer: arg1}
  - {symbol: cuEventQuery, enabled: false, event: use, object: CUevent, pointer: arg0}
  - {symbol: cuEventDestroy_v2, event: destroy, object: CUevent, pointer: arg0}

  - {symbol: [cuGraphCreate, cuGraphClone], event: create, object: CUgraph, pointer: "*arg0", when: *ok}
  - {symbol: [cuStreamEndCapture, cuStreamEndCapture_ptsz], event: create, object: CUgraph, pointer: "*arg1", when: *ok}
  - {symbol: [cuGraphInstantiate_v2, cuGraphInstantiateWithFlags], event: use, object: CUgraph, pointer: arg1}
  - {symbol: cuGraphDestroy, event: destroy, object: CUgraph, pointer: arg0}

  - {symbol: [cuGraphInstantiate_v2, cuGraphInstantiateWithFlags], event: create, object: CUgraphExec, pointer: "*arg0", parent: arg1, when: *ok}
  - {symbol: [cuGraphInstantiateWithParams, cuGraphInstantiateWithParams_ptsz], optional: true, event: create, object: CUgraphExec, pointer: "*arg0", parent: arg1, when: *ok}
  - {symbol: [cuGraphLaunch, cuGraphLaunch_ptsz], event: use, object: CUgraphExec, pointer: arg0}
  - {symbol: cuGraphExecDestroy, event: destroy, object: CUgraphExec, pointer: arg0}

  - {symbol: [cuMemAllocHost_v2, cuMemHostAlloc], event: create, object: pinned_memory, pointer: "*arg0", when: *ok}
  - {symbol: cuMemFreeHost, event: destroy, object: pinned_memory, pointer: arg0}
