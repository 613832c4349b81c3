# Triton's C ABI (tritonserver.h and tritonbackend.h). A request or response has one address under
# both its TRITONSERVER_ and TRITONBACKEND_ names. Functions return NULL for success.
pack: triton
description: requests, responses, factories and callbacks of the Triton inference server
files: ["libtritonserver.so*"]

enums:
  send: {0: NONE, 1: FINAL}
  release: {1: ALL, 2: RESCHEDULE}

objects:
  server: {}
  allocator: {}
  request: {}
  # A decoupled backend goes on responding after it has released the request.
  response_factory: {outlives_parent: true}
  response: {outlives_parent: true}
  # Frontends pool this state, so no free() marks its end: the final response does. Requests may
  # share one, hence the count.
  response_userp: {refs: 0, outlives_parent: true}

functions:
  - {name: response_callback, from: TRITONSERVER_InferenceRequestSetResponseCallback, address: arg3}
  - {name: release_callback, from: TRITONSERVER_InferenceRequestSetReleaseCallback, address: arg1}

probes:
  - {symbol: TRITONSERVER_ServerNew, event: create, object: server, pointer: "*arg0", when: "ret == 0"}
  - {symbol: TRITONSERVER_ServerInferAsync, event: use, object: server, pointer: arg0}
  - {symbol: TRITONSERVER_ServerDelete, event: destroy, object: server, pointer: arg0}
  - {symbol: TRITONSERVER_ResponseAllocatorNew, event: create, object: allocator, pointer: "*arg0", when: "ret == 0"}
  - {symbol: TRITONSERVER_InferenceRequestSetResponseCallback, event: use, object: allocator, pointer: arg1}
  - {symbol: TRITONSERVER_ResponseAllocatorDelete, event: destroy, object: allocator, pointer: arg0}

  # A request goes from the frontend to the server, on to a backend, and back to the frontend.
  - {symbol: TRITONSERVER_InferenceRequestNew, event: create, object: request, pointer: "*arg0", parent: arg1, when: "ret == 0"}
  - {symbol: TRITONSERVER_InferenceRequestSetResponseCallback, event: use, object: request, pointer: arg0,
     fields: {userp: {value: arg4, format: pointer}}}
  - {symbol: TRITONSERVER_ServerInferAsync, event: transfer, object: request, pointer: arg1, by: frontend, to: server, when: "ret == 0"}
  # Ensembles and sequence batchers make requests of their own, with no call that we see.
  - {symbol: TRITONBACKEND_ModelBatchIncludeRequest, files: [batchstrategy.so], event: create, role: adopt, object: request, pointer: arg0}
  - symbol: TRITONBACKEND_ModelInstanceExecute
    files: ["libtriton_*.so"]
    event: create
    role: adopt
    object: request
    array: &batch {at: arg1, count: u32(arg2)}
    pointer: "*item"
    at: entry
  - {symbol: TRITONBACKEND_ModelInstanceExecute, event: transfer, object: request, array: *batch, pointer: "*item", by: server, to: backend}
  - symbol: [TRITONBACKEND_RequestId, TRITONBACKEND_RequestInput, TRITONBACKEND_RequestInputByIndex,
             TRITONBACKEND_RequestIsCancelled]
    event: use
    object: request
    pointer: arg0
    by: backend
  - {symbol: [TRITONBACKEND_ResponseNew, TRITONBACKEND_ResponseFactoryNew], event: use, object: request, pointer: arg1, by: backend}
  - {symbol: TRITONSERVER_InferenceRequestCancel, event: use, object: request, pointer: arg0, label: cancel}
  - {symbol: TRITONBACKEND_RequestRelease, event: transfer, object: request, pointer: arg0, by: backend, to: frontend, when: "ret == 0",
     fields: {flags: {value: u32(arg1), enum: release}}}
  - {symbol: release_callback, event: use, object: request, pointer: arg0,
     fields: {userp: {value: arg2, format: pointer}}}
  - {symbol: TRITONSERVER_InferenceRequestDelete, event: destroy, object: request, pointer: arg0}

  - {symbol: TRITONBACKEND_ResponseFactoryNew, event: create, object: response_factory, pointer: "*arg0", parent: arg1, when: "ret == 0"}
  - {symbol: TRITONBACKEND_ResponseNewFromFactory, event: use, object: response_factory, pointer: arg1}
  - {symbol: TRITONBACKEND_ResponseFactorySendFlags, event: use, object: response_factory, pointer: arg0,
     fields: {flags: {value: u32(arg1), enum: send}}}
  - {symbol: TRITONBACKEND_ResponseFactoryDelete, event: destroy, object: response_factory, pointer: arg0}

  - {symbol: [TRITONBACKEND_ResponseNew, TRITONBACKEND_ResponseNewFromFactory], event: create, object: response, pointer: "*arg0", parent: arg1, when: "ret == 0"}
  - {symbol: TRITONBACKEND_ResponseOutput, event: use, object: response, pointer: arg0, by: backend}
  # A send takes the response whatever it returns, and usually runs the callback inside itself.
  - {symbol: TRITONBACKEND_ResponseSend, event: transfer, object: response, pointer: arg0, by: backend, to: frontend,
     fields: {flags: {value: u32(arg1), enum: send}, error: {value: arg2, format: pointer}}}
  # The server makes responses of its own too. An ensemble's callback is never registered through
  # the ABI, but it asks each response for its error.
  - {symbol: response_callback, event: create, role: adopt, object: response, pointer: arg0}
  - {symbol: TRITONSERVER_InferenceResponseError, event: create, role: adopt, object: response, pointer: arg0, at: return}
  - {symbol: TRITONBACKEND_ResponseDelete, event: destroy, object: response, pointer: arg0, by: backend}
  - {symbol: TRITONSERVER_InferenceResponseDelete, event: destroy, object: response, pointer: arg0, by: frontend}

  - {symbol: TRITONSERVER_InferenceRequestSetResponseCallback, event: create, role: adopt, object: response_userp, pointer: arg4, parent: arg0}
  - {symbol: TRITONSERVER_InferenceRequestSetResponseCallback, event: ref, object: response_userp, pointer: arg4,
     fields: {request: {value: arg0, format: pointer}}}
  - {symbol: response_callback, event: use, object: response_userp, pointer: arg2, when: "!(arg1 & 1)",
     fields: &delivery {flags: {value: u32(arg1), enum: send}, response: {value: arg0, format: pointer}}}
  - {symbol: response_callback, event: unref, object: response_userp, pointer: arg2, when: "arg1 & 1", label: final response, fields: *delivery}
