# NCCL (nccl.h). Functions return 0 for success, and a non-blocking communicator's return 7 while
# the work goes on.
pack: nccl
description: communicators and buffer registrations of NCCL
files: ["libnccl.so*"]

objects:
  ncclComm: {outlives_parent: true}   # the parent is the communicator it was split from
  registration: {refs: 0}

probes:
  - {symbol: ncclCommInitRank, event: create, object: ncclComm, pointer: "*arg0", when: &begun "u32(ret) == 0 || u32(ret) == 7"}
  - {symbol: [ncclCommInitRankConfig, ncclCommInitRankScalable], optional: true, event: create, object: ncclComm, pointer: "*arg0", when: *begun}
  - {symbol: ncclCommInitAll, event: create, object: ncclComm, array: {at: arg0, count: i32(arg1)}, pointer: "*item", when: *begun}
  - {symbol: [ncclCommSplit, ncclCommShrink], optional: true, event: create, object: ncclComm, pointer: "*arg3", parent: arg0, when: *begun}
  - {symbol: ncclCommGrow, optional: true, event: create, object: ncclComm, pointer: "*arg4", parent: arg0, when: *begun}
  # A non-blocking split fills in its result after it has returned, and the caller then polls this.
  # It refuses a communicator that was destroyed.
  - {symbol: ncclCommGetAsyncError, event: create, role: adopt, object: ncclComm, pointer: arg0, when: "u32(ret) == 0"}

  - {symbol: ncclReduce, event: use, object: ncclComm, pointer: arg6}
  - {symbol: [ncclAllReduce, ncclBroadcast, ncclReduceScatter], event: use, object: ncclComm, pointer: arg5}
  - {symbol: [ncclAllGather, ncclSend, ncclRecv], event: use, object: ncclComm, pointer: arg4}
  - {symbol: [ncclCommSplit, ncclCommRegister, ncclCommDeregister], optional: true, event: use, object: ncclComm, pointer: arg0}
  - {symbol: ncclCommFinalize, optional: true, event: use, object: ncclComm, pointer: arg0, label: finalize}
  - {symbol: [ncclCommDestroy, ncclCommAbort], event: destroy, object: ncclComm, pointer: arg0}

  # Registering a buffer again returns the same handle, and counts it.
  - {symbol: ncclCommRegister, event: create, role: adopt, object: registration, pointer: "*arg3", parent: arg0, when: "u32(ret) == 0"}
  - {symbol: ncclCommRegister, event: ref, object: registration, pointer: "*arg3", when: "u32(ret) == 0"}
  - {symbol: ncclCommDeregister, event: unref, object: registration, pointer: arg1, when: "arg1 != 0"}
