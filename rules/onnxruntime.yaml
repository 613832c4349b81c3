# ONNX Runtime exports one function that leads to a table, struct OrtApi (onnxruntime_c_api.h).
# The table only ever grows at its end, so the offsets hold for every version.
pack: onnxruntime
description: environments, sessions, values and bindings of ONNX Runtime
files: ["libonnxruntime.so*"]

objects:
  OrtEnv: {refs: 0}   # one for the process: each CreateEnv counts it, and the last release frees it
  OrtSession: {}
  OrtValue: {size: 24}
  OrtIoBinding: {}

functions:
  - {name: GetApi, from: OrtGetApiBase, address: "*ret"}
  - {name: CreateEnv, from: GetApi, address: "*(ret + 24)"}
  - {name: CreateEnvWithCustomLogger, from: GetApi, address: "*(ret + 32)"}
  - {name: CreateSession, from: GetApi, address: "*(ret + 56)"}
  - {name: CreateSessionFromArray, from: GetApi, address: "*(ret + 64)"}
  - {name: Run, from: GetApi, address: "*(ret + 72)"}
  - {name: CreateTensorAsOrtValue, from: GetApi, address: "*(ret + 384)"}
  - {name: CreateTensorWithDataAsOrtValue, from: GetApi, address: "*(ret + 392)"}
  - {name: GetTensorMutableData, from: GetApi, address: "*(ret + 408)"}
  - {name: GetValue, from: GetApi, address: "*(ret + 640)"}
  - {name: CreateValue, from: GetApi, address: "*(ret + 656)"}
  - {name: KernelContext_GetInput, from: GetApi, address: "*(ret + 720)"}
  - {name: KernelContext_GetOutput, from: GetApi, address: "*(ret + 728)"}
  - {name: ReleaseEnv, from: GetApi, address: "*(ret + 736)"}
  - {name: ReleaseSession, from: GetApi, address: "*(ret + 760)"}
  - {name: ReleaseValue, from: GetApi, address: "*(ret + 768)"}
  - {name: CreateEnvWithGlobalThreadPools, from: GetApi, address: "*(ret + 952)"}
  - {name: RunWithBinding, from: GetApi, address: "*(ret + 1064)"}
  - {name: CreateIoBinding, from: GetApi, address: "*(ret + 1072)"}
  - {name: ReleaseIoBinding, from: GetApi, address: "*(ret + 1080)"}
  - {name: GetBoundOutputValues, from: GetApi, address: "*(ret + 1120)"}
  - {name: CreateEnvWithCustomLoggerAndGlobalThreadPools, from: GetApi, address: "*(ret + 1208)"}
  - {name: CreateSessionWithPrepackedWeightsContainer, from: GetApi, address: "*(ret + 1344)"}
  - {name: CreateSessionFromArrayWithPrepackedWeightsContainer, from: GetApi, address: "*(ret + 1352)"}
  - {name: CreateSparseTensorAsOrtValue, from: GetApi, address: "*(ret + 1432)"}
  - {name: CreateSparseTensorWithValuesAsOrtValue, from: GetApi, address: "*(ret + 1464)"}
  # An older library's table ends before these, and a caller cannot use what it did not ask for.
  - {name: RunAsync, from: GetApi, address: "*(ret + 2080)", when: "u32(arg0) >= 16", optional: true}
  - {name: CreateTensorWithDataAndDeleterAsOrtValue, from: GetApi, address: "*(ret + 2336)", when: "u32(arg0) >= 22", optional: true}
  - {name: CreateEnvWithOptions, from: GetApi, address: "*(ret + 3248)", when: "u32(arg0) >= 24", optional: true}
  - {name: RunAsyncCallback, from: RunAsync, address: arg8, optional: true}

# Each function returns a status, which is NULL for success.
probes:
  - {symbol: CreateEnvWithOptions, event: create, role: adopt, object: OrtEnv, pointer: "*arg1", when: "ret == 0"}
  - {symbol: CreateEnvWithOptions, event: ref, object: OrtEnv, pointer: "*arg1", when: "ret == 0"}
  - {symbol: CreateEnv, event: create, role: adopt, object: OrtEnv, pointer: "*arg2", when: "ret == 0"}
  - {symbol: CreateEnv, event: ref, object: OrtEnv, pointer: "*arg2", when: "ret == 0"}
  - {symbol: CreateEnvWithGlobalThreadPools, event: create, role: adopt, object: OrtEnv, pointer: "*arg3", when: "ret == 0"}
  - {symbol: CreateEnvWithGlobalThreadPools, event: ref, object: OrtEnv, pointer: "*arg3", when: "ret == 0"}
  - {symbol: CreateEnvWithCustomLogger, event: create, role: adopt, object: OrtEnv, pointer: "*arg4", when: "ret == 0"}
  - {symbol: CreateEnvWithCustomLogger, event: ref, object: OrtEnv, pointer: "*arg4", when: "ret == 0"}
  - {symbol: CreateEnvWithCustomLoggerAndGlobalThreadPools, event: create, role: adopt, object: OrtEnv, pointer: "*arg5", when: "ret == 0"}
  - {symbol: CreateEnvWithCustomLoggerAndGlobalThreadPools, event: ref, object: OrtEnv, pointer: "*arg5", when: "ret == 0"}
  - {symbol: ReleaseEnv, event: unref, object: OrtEnv, pointer: arg0}

  - {symbol: CreateSession, event: create, object: OrtSession, pointer: "*arg3", parent: arg0, when: "ret == 0"}
  - symbol: [CreateSessionFromArray, CreateSessionWithPrepackedWeightsContainer]
    event: create
    object: OrtSession
    pointer: "*arg4"
    parent: arg0
    when: "ret == 0"
  - {symbol: CreateSessionFromArrayWithPrepackedWeightsContainer, event: create, object: OrtSession, pointer: "*arg5", parent: arg0, when: "ret == 0"}
  - {symbol: [Run, RunWithBinding, RunAsync, CreateIoBinding], event: use, object: OrtSession, pointer: arg0}
  - {symbol: ReleaseSession, event: destroy, object: OrtSession, pointer: arg0}

  - {symbol: CreateIoBinding, event: create, object: OrtIoBinding, pointer: "*arg1", parent: arg0, when: "ret == 0"}
  - {symbol: RunWithBinding, event: use, object: OrtIoBinding, pointer: arg2}
  - {symbol: ReleaseIoBinding, event: destroy, object: OrtIoBinding, pointer: arg0}

  - {symbol: [GetValue, CreateValue], event: create, object: OrtValue, pointer: "*arg3", when: "ret == 0"}
  - {symbol: [CreateTensorAsOrtValue, CreateSparseTensorAsOrtValue], event: create, object: OrtValue, pointer: "*arg4", when: "ret == 0"}
  - {symbol: [CreateTensorWithDataAsOrtValue, CreateTensorWithDataAndDeleterAsOrtValue], event: create, object: OrtValue, pointer: "*arg6", when: "ret == 0"}
  - {symbol: CreateSparseTensorWithValuesAsOrtValue, event: create, object: OrtValue, pointer: "*arg7", when: "ret == 0"}
  - {symbol: GetBoundOutputValues, event: create, object: OrtValue, array: {at: "*arg2", count: "*arg3"}, pointer: "*item", when: "ret == 0"}
  # An output is the caller's own value, or else a new one. A custom operator only borrows its
  # values, but they too may lie where a released one did.
  - {symbol: Run, event: create, role: adopt, object: OrtValue, label: output, array: {at: arg7, count: arg6}, pointer: "*item", when: "ret == 0"}
  - {symbol: RunAsyncCallback, event: create, role: adopt, object: OrtValue, label: output, array: {at: arg1, count: arg2}, pointer: "*item", at: entry}
  - {symbol: KernelContext_GetInput, event: create, role: adopt, object: OrtValue, label: borrowed, pointer: "*arg2", when: "ret == 0"}
  - {symbol: KernelContext_GetOutput, event: create, role: adopt, object: OrtValue, label: borrowed, pointer: "*arg4", when: "ret == 0"}
  - {symbol: [Run, RunAsync], event: use, object: OrtValue, label: input, array: {at: arg3, count: arg4}, pointer: "*item"}
  - {symbol: GetTensorMutableData, event: use, object: OrtValue, pointer: arg0}
  - {symbol: ReleaseValue, event: destroy, object: OrtValue, pointer: arg0}
