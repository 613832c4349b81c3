# libibverbs (infiniband/verbs.h). Posting and polling are header inlines that call the provider
# through a table in the device context, so those functions are learned from any verbs object.
pack: verbs
description: RDMA verbs objects, posted work requests and their completions
files: ["libibverbs.so*"]

enums:
  qp_state: {0: RESET, 1: INIT, 2: RTR, 3: RTS, 4: SQD, 5: SQE, 6: ERR}
  wr_opcode: {0: RDMA_WRITE, 1: RDMA_WRITE_WITH_IMM, 2: SEND, 3: SEND_WITH_IMM, 4: RDMA_READ,
              5: ATOMIC_CMP_AND_SWP, 6: ATOMIC_FETCH_AND_ADD, 7: LOCAL_INV, 8: BIND_MW,
              9: SEND_WITH_INV, 10: TSO, 15: ATOMIC_WRITE}
  wc_opcode: {0: SEND, 1: RDMA_WRITE, 2: RDMA_READ, 3: COMP_SWAP, 4: FETCH_ADD, 5: BIND_MW,
              6: LOCAL_INV, 7: TSO, 9: ATOMIC_WRITE, 128: RECV, 129: RECV_RDMA_WITH_IMM}
  wc_status: {0: SUCCESS, 1: LOC_LEN_ERR, 2: LOC_QP_OP_ERR, 3: LOC_EEC_OP_ERR, 4: LOC_PROT_ERR,
              5: WR_FLUSH_ERR, 6: MW_BIND_ERR, 7: BAD_RESP_ERR, 8: LOC_ACCESS_ERR,
              9: REM_INV_REQ_ERR, 10: REM_ACCESS_ERR, 11: REM_OP_ERR, 12: RETRY_EXC_ERR,
              13: RNR_RETRY_EXC_ERR, 14: LOC_RDD_VIOL_ERR, 15: REM_INV_RD_REQ_ERR,
              16: REM_ABORT_ERR, 17: INV_EECN_ERR, 18: INV_EEC_STATE_ERR, 19: FATAL_ERR,
              20: RESP_TIMEOUT_ERR, 21: GENERAL_ERR, 22: TM_ERR, 23: TM_RNDV_INCOMPLETE}

objects:
  ibv_context: {size: 328}
  ibv_pd: {size: 16}
  ibv_cq: {size: 128}
  ibv_qp: {size: 160}
  ibv_srq: {size: 128}
  ibv_mr: {size: 48}
  wr_id: {opaque: true}   # the program's own cookie, which need not be a pointer

functions:
  # Each of these takes an object that begins with its context. They recur in a running program, so
  # the table is learned even if the device was opened before obsd started.
  - {name: ibv_poll_cq,       from: &users [ibv_create_qp, ibv_modify_qp, ibv_reg_mr_iova2], address: "*(*arg0 + 96)"}
  - {name: ibv_post_srq_recv, from: *users, address: "*(*arg0 + 168)"}
  - {name: ibv_post_send,     from: *users, address: "*(*arg0 + 208)"}
  - {name: ibv_post_recv,     from: *users, address: "*(*arg0 + 216)"}

  # Newer calls are in struct verbs_context, which ends with the context.
  - {name: ibv_create_srq_ex, from: ibv_alloc_pd,    address: "*(arg0 - 40)"}
  - {name: ibv_create_qp_ex,  from: ibv_alloc_pd,    address: "*(arg0 - 56)"}
  - {name: ibv_create_cq_ex,  from: ibv_open_device, address: "*(ret - 120)", when: "ret != 0"}
  - {name: ibv_start_poll,    from: ibv_create_cq_ex, address: "*(ret + 144)", when: "ret != 0"}
  - {name: ibv_next_poll,     from: ibv_create_cq_ex, address: "*(ret + 152)", when: "ret != 0"}

probes:
  - {symbol: ibv_open_device, event: create, object: ibv_context, pointer: ret}
  - {symbol: ibv_import_device, optional: true, event: create, object: ibv_context, pointer: ret}
  - {symbol: [ibv_alloc_pd, ibv_create_cq], event: use, object: ibv_context, pointer: arg0}
  - {symbol: ibv_close_device, event: destroy, object: ibv_context, pointer: arg0}

  # A destroy is refused while the object is in use, so each waits for its result.
  - {symbol: ibv_alloc_pd, event: create, object: ibv_pd, pointer: ret, parent: arg0}
  - {symbol: ibv_import_pd, optional: true, event: create, object: ibv_pd, pointer: ret, parent: arg0}
  - {symbol: [ibv_create_qp, ibv_create_srq, ibv_reg_mr_iova2], event: use, object: ibv_pd, pointer: arg0}
  - {symbol: ibv_dealloc_pd, event: destroy, object: ibv_pd, pointer: arg0, when: "i32(ret) == 0"}

  - {symbol: [ibv_create_cq, ibv_create_cq_ex], event: create, object: ibv_cq, pointer: ret, parent: arg0}
  - {symbol: ibv_destroy_cq, event: destroy, object: ibv_cq, pointer: arg0, when: "i32(ret) == 0"}

  - {symbol: ibv_create_srq, event: create, object: ibv_srq, pointer: ret, parent: arg0}
  - {symbol: ibv_create_srq_ex, event: create, object: ibv_srq, pointer: ret, parent: arg0}
  - {symbol: ibv_post_srq_recv, event: use, object: ibv_srq, pointer: arg0}
  - {symbol: ibv_destroy_srq, event: destroy, object: ibv_srq, pointer: arg0, when: "i32(ret) == 0"}

  # ibv_reg_mr and ibv_reg_mr_iova both come here.
  - symbol: ibv_reg_mr_iova2
    event: create
    object: ibv_mr
    pointer: ret
    parent: arg0
    fields: {address: {value: arg1, format: pointer}, length: arg2}
  - {symbol: [ibv_reg_dmabuf_mr, ibv_import_mr], optional: true, event: create, object: ibv_mr, pointer: ret, parent: arg0}
  - {symbol: ibv_dereg_mr, event: destroy, object: ibv_mr, pointer: arg0, when: "i32(ret) == 0"}

  - symbol: [ibv_create_qp, ibv_create_qp_ex]
    event: create
    object: ibv_qp
    pointer: ret
    parent: arg0
    fields: {qp_num: "u32(*(ret + 52))"}
  - {symbol: [ibv_post_send, ibv_post_recv], event: use, object: ibv_qp, pointer: arg0}
  - symbol: ibv_modify_qp
    event: use
    object: ibv_qp
    pointer: arg0
    when: "arg2 & 1 && u32(*arg1) != 6"   # IBV_QP_STATE
    fields: &state {state: {value: "u32(*arg1)", enum: qp_state}}
  - symbol: ibv_modify_qp
    event: use
    role: flush
    label: error state
    object: ibv_qp
    pointer: arg0
    when: "arg2 & 1 && u32(*arg1) == 6"
    fields: *state
  - {symbol: ibv_destroy_qp, event: destroy, object: ibv_qp, pointer: arg0, when: "i32(ret) == 0"}

  # A post is recorded without its result, which would cost ten times as much to read.
  - symbol: [ibv_post_recv, ibv_post_srq_recv]
    event: post
    label: receive
    object: wr_id
    list: {at: arg1, next: 8}
    pointer: "*item"
    queue: arg0
  - symbol: ibv_post_send
    event: post
    label: send
    object: wr_id
    list: {at: arg1, next: 8}
    pointer: "*item"
    queue: arg0
    fields:
      opcode: {value: "u32(*(item + 28))", enum: wr_opcode}
      signaled: "u32(*(item + 32)) >> 1 & 1"
  - symbol: ibv_poll_cq
    event: complete
    object: wr_id
    array: {at: arg2, count: i32(ret), stride: 48}
    pointer: "*item"
    queue: arg0
    failed: "u32(*(item + 8)) != 0"
    fields:
      status: {value: "u32(*(item + 8))", enum: wc_status}
      opcode: {value: "u32(*(item + 12))", enum: wc_opcode, void_on_failure: true}
      qp_num: "u32(*(item + 28))"
  # An extended queue is polled with a call for each completion, so this is off until asked for.
  - symbol: [ibv_start_poll, ibv_next_poll]
    enabled: false
    event: complete
    object: wr_id
    when: "i32(ret) == 0"
    pointer: "*(arg0 + 136)"
    queue: arg0
    failed: "u32(*(arg0 + 132)) != 0"
    fields: {status: {value: "u32(*(arg0 + 132))", enum: wc_status}}
