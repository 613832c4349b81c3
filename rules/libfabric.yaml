# libfabric (rdma/fabric.h and its neighbours). Only fi_fabric has a symbol: every other call is a
# header inline that goes through a table in its object, and is learned when that object is opened.
# A layered provider such as ofi_rxm opens the one below through the same tables, so both are seen.
pack: libfabric
description: libfabric's objects, posted operations and their completions
files: ["libfabric.so*"]

enums:
  error: {5: FI_EIO, 32: FI_EPIPE, 90: FI_EMSGSIZE, 103: FI_ECONNABORTED, 104: FI_ECONNRESET,
          107: FI_ENOTCONN, 108: FI_ESHUTDOWN, 110: FI_ETIMEDOUT, 111: FI_ECONNREFUSED,
          113: FI_EHOSTUNREACH, 121: FI_EREMOTEIO, 125: FI_ECANCELED, 256: FI_EOTHER,
          265: FI_ETRUNC, 266: FI_ENOKEY, 268: FI_EOVERRUN, 269: FI_ENORX}

# Sizes are those of the public part; a provider's own object is larger.
objects:
  fid_fabric: {size: 40}
  fid_domain: {size: 40}
  fid_ep: {size: 80}
  fid_pep: {size: 40}
  fid_stx: {size: 32}
  fid_av: {size: 32}
  fid_av_set: {size: 32}
  fid_mc: {size: 32}
  fid_cq: {size: 32}
  fid_eq: {size: 32}
  fid_cntr: {size: 32}
  fid_wait: {size: 32}
  fid_poll: {size: 32}
  fid_mr: {size: 40, refs: 0}
  fi_context: {opaque: true}   # the program's own cookie for one operation

functions:
  # fid_fabric.ops. A table begins with its own size, which says whether a newer slot is there.
  - {name: fi_domain,     from: fi_fabric, when: &ok "i32(ret) == 0", address: "*(*(*arg1 + 24) + 8)"}
  - {name: fi_passive_ep, from: fi_fabric, when: *ok, address: "*(*(*arg1 + 24) + 16)"}
  - {name: fi_eq_open,    from: fi_fabric, when: *ok, address: "*(*(*arg1 + 24) + 24)"}
  - {name: fi_wait_open,  from: fi_fabric, when: *ok, address: "*(*(*arg1 + 24) + 32)"}
  - {name: fi_domain2,    from: fi_fabric, when: "i32(ret) == 0 && **(*arg1 + 24) > 48", address: "*(*(*arg1 + 24) + 48)"}

  # fid_domain.ops and .mr
  - {name: fi_av_open,     from: &domain [fi_domain, fi_domain2], when: *ok, address: "*(*(*arg2 + 24) + 8)"}
  - {name: fi_cq_open,     from: *domain, when: *ok, address: "*(*(*arg2 + 24) + 16)"}
  - {name: fi_endpoint,    from: *domain, when: *ok, address: "*(*(*arg2 + 24) + 24)"}
  - {name: fi_scalable_ep, from: *domain, when: *ok, address: "*(*(*arg2 + 24) + 32)"}
  - {name: fi_cntr_open,   from: *domain, when: *ok, address: "*(*(*arg2 + 24) + 40)"}
  - {name: fi_poll_open,   from: *domain, when: *ok, address: "*(*(*arg2 + 24) + 48)"}
  - {name: fi_stx_context, from: *domain, when: *ok, address: "*(*(*arg2 + 24) + 56)"}
  - {name: fi_srx_context, from: *domain, when: *ok, address: "*(*(*arg2 + 24) + 64)"}
  - {name: fi_endpoint2,   from: *domain, when: "i32(ret) == 0 && **(*arg2 + 24) > 88", address: "*(*(*arg2 + 24) + 88)"}
  - {name: fi_mr_reg,      from: *domain, when: *ok, address: "*(*(*arg2 + 32) + 8)"}
  - {name: fi_mr_regv,     from: *domain, when: *ok, address: "*(*(*arg2 + 32) + 16)"}
  - {name: fi_mr_regattr,  from: *domain, when: *ok, address: "*(*(*arg2 + 32) + 24)"}

  # fid_cq.ops and fid_av.ops
  - {name: fi_cq_read,     from: fi_cq_open, when: *ok, address: "*(*(*arg2 + 24) + 8)"}
  - {name: fi_cq_readfrom, from: fi_cq_open, when: *ok, address: "*(*(*arg2 + 24) + 16)"}
  - {name: fi_cq_readerr,  from: fi_cq_open, when: *ok, address: "*(*(*arg2 + 24) + 24)"}
  - {name: fi_cq_sread,    from: fi_cq_open, when: *ok, address: "*(*(*arg2 + 24) + 32)"}
  - {name: fi_av_insert,   from: fi_av_open, when: *ok, address: "*(*(*arg2 + 24) + 8)"}
  - {name: fi_av_set,      from: fi_av_open, when: "i32(ret) == 0 && **(*arg2 + 24) > 56", address: "*(*(*arg2 + 24) + 56)"}

  # fid_ep.ops, .cm, .msg, .rma and .tagged. A provider leaves out the tables that it has no use for.
  - {name: fi_cancel,     from: &ep [fi_endpoint, fi_endpoint2, fi_srx_context], when: *ok, address: "*(*(*arg2 + 24) + 8)"}
  - {name: fi_tx_context, from: fi_scalable_ep, when: *ok, address: "*(*(*arg2 + 24) + 32)"}
  - {name: fi_rx_context, from: fi_scalable_ep, when: *ok, address: "*(*(*arg2 + 24) + 40)"}
  - {name: fi_shutdown,   from: *ep, when: "i32(ret) == 0 && *(*arg2 + 32)", address: "*(*(*arg2 + 32) + 64)"}
  - {name: fi_join,       from: *ep, when: "i32(ret) == 0 && *(*arg2 + 32) && **(*arg2 + 32) > 72", address: "*(*(*arg2 + 32) + 72)"}
  - {name: fi_recv,       from: *ep, when: &msg "i32(ret) == 0 && *(*arg2 + 40)", address: "*(*(*arg2 + 40) + 8)"}
  - {name: fi_recvv,      from: *ep, when: *msg, address: "*(*(*arg2 + 40) + 16)"}
  - {name: fi_recvmsg,    from: *ep, when: *msg, address: "*(*(*arg2 + 40) + 24)"}
  - {name: fi_send,       from: *ep, when: *msg, address: "*(*(*arg2 + 40) + 32)"}
  - {name: fi_sendv,      from: *ep, when: *msg, address: "*(*(*arg2 + 40) + 40)"}
  - {name: fi_sendmsg,    from: *ep, when: *msg, address: "*(*(*arg2 + 40) + 48)"}
  - {name: fi_senddata,   from: *ep, when: *msg, address: "*(*(*arg2 + 40) + 64)"}
  - {name: fi_read,       from: *ep, when: &rma "i32(ret) == 0 && *(*arg2 + 48)", address: "*(*(*arg2 + 48) + 8)"}
  - {name: fi_readmsg,    from: *ep, when: *rma, address: "*(*(*arg2 + 48) + 24)"}
  - {name: fi_write,      from: *ep, when: *rma, address: "*(*(*arg2 + 48) + 32)"}
  - {name: fi_writemsg,   from: *ep, when: *rma, address: "*(*(*arg2 + 48) + 48)"}
  - {name: fi_writedata,  from: *ep, when: *rma, address: "*(*(*arg2 + 48) + 64)"}
  - {name: fi_trecv,      from: *ep, when: &tagged "i32(ret) == 0 && *(*arg2 + 56)", address: "*(*(*arg2 + 56) + 8)"}
  - {name: fi_trecvmsg,   from: *ep, when: *tagged, address: "*(*(*arg2 + 56) + 24)"}
  - {name: fi_tsend,      from: *ep, when: *tagged, address: "*(*(*arg2 + 56) + 32)"}
  - {name: fi_tsendmsg,   from: *ep, when: *tagged, address: "*(*(*arg2 + 56) + 48)"}
  - {name: fi_tsenddata,  from: *ep, when: *tagged, address: "*(*(*arg2 + 56) + 64)"}

  # fid.ops.close. The class in a fid is gone once it is freed, so each has a name of its own.
  - {name: fi_close(fabric), from: fi_fabric,      when: *ok, address: "*(*(*arg1 + 16) + 8)"}
  - {name: fi_close(domain), from: *domain,        when: *ok, address: &close "*(*(*arg2 + 16) + 8)"}
  - {name: fi_close(ep),     from: *ep,            when: *ok, address: *close}
  - {name: fi_close(ep),     from: fi_scalable_ep, when: *ok, address: *close}
  - {name: fi_close(ep),     from: [fi_tx_context, fi_rx_context], when: *ok, address: "*(*(*arg3 + 16) + 8)"}
  - {name: fi_close(pep),    from: fi_passive_ep,  when: *ok, address: *close}
  - {name: fi_close(stx),    from: fi_stx_context, when: *ok, address: *close}
  - {name: fi_close(av),     from: fi_av_open,     when: *ok, address: *close}
  - {name: fi_close(av_set), from: fi_av_set,      when: *ok, address: *close}
  - {name: fi_close(mc),     from: fi_join,        when: *ok, address: "*(*(*arg3 + 16) + 8)"}
  - {name: fi_close(cq),     from: fi_cq_open,     when: *ok, address: *close}
  - {name: fi_close(eq),     from: fi_eq_open,     when: *ok, address: *close}
  - {name: fi_close(cntr),   from: fi_cntr_open,   when: *ok, address: *close}
  - {name: fi_close(wait),   from: fi_wait_open,   when: *ok, address: *close}
  - {name: fi_close(poll),   from: fi_poll_open,   when: *ok, address: *close}
  - {name: fi_close(mr),     from: [fi_mr_reg, fi_mr_regv], when: *ok, address: "*(*(*arg7 + 16) + 8)"}
  - {name: fi_close(mr),     from: fi_mr_regattr,  when: *ok, address: "*(*(*arg3 + 16) + 8)"}

probes:
  - {symbol: fi_fabric,      event: create, object: fid_fabric, pointer: "*arg1", when: *ok}
  - {symbol: *domain,        event: create, object: fid_domain, pointer: "*arg2", parent: arg0, when: *ok}
  - {symbol: *ep,            event: create, object: fid_ep,     pointer: "*arg2", parent: arg0, when: *ok}
  - {symbol: fi_scalable_ep, event: create, object: fid_ep,     pointer: "*arg2", parent: arg0, when: *ok}
  - {symbol: [fi_tx_context, fi_rx_context], event: create, object: fid_ep, pointer: "*arg3", parent: arg0, when: *ok}
  - {symbol: fi_passive_ep,  event: create, object: fid_pep,    pointer: "*arg2", parent: arg0, when: *ok}
  - {symbol: fi_stx_context, event: create, object: fid_stx,    pointer: "*arg2", parent: arg0, when: *ok}
  - {symbol: fi_av_open,     event: create, object: fid_av,     pointer: "*arg2", parent: arg0, when: *ok}
  - {symbol: fi_av_set,      event: create, object: fid_av_set, pointer: "*arg2", parent: arg0, when: *ok}
  - {symbol: fi_join,        event: create, object: fid_mc,     pointer: "*arg3", parent: arg0, when: *ok}
  - {symbol: fi_cq_open,     event: create, object: fid_cq,     pointer: "*arg2", parent: arg0, when: *ok}
  - {symbol: fi_eq_open,     event: create, object: fid_eq,     pointer: "*arg2", parent: arg0, when: *ok}
  - {symbol: fi_cntr_open,   event: create, object: fid_cntr,   pointer: "*arg2", parent: arg0, when: *ok}
  - {symbol: fi_wait_open,   event: create, object: fid_wait,   pointer: "*arg2", parent: arg0, when: *ok}
  - {symbol: fi_poll_open,   event: create, object: fid_poll,   pointer: "*arg2", parent: arg0, when: *ok}

  # A close is refused with -FI_EBUSY while the object is in use.
  - {symbol: fi_close(fabric), event: destroy, object: fid_fabric, pointer: arg0, when: *ok}
  - {symbol: fi_close(domain), event: destroy, object: fid_domain, pointer: arg0, when: *ok}
  - {symbol: fi_close(ep),     event: destroy, object: fid_ep,     pointer: arg0, when: *ok}
  - {symbol: fi_close(pep),    event: destroy, object: fid_pep,    pointer: arg0, when: *ok}
  - {symbol: fi_close(stx),    event: destroy, object: fid_stx,    pointer: arg0, when: *ok}
  - {symbol: fi_close(av),     event: destroy, object: fid_av,     pointer: arg0, when: *ok}
  - {symbol: fi_close(av_set), event: destroy, object: fid_av_set, pointer: arg0, when: *ok}
  - {symbol: fi_close(mc),     event: destroy, object: fid_mc,     pointer: arg0, when: *ok}
  - {symbol: fi_close(cq),     event: destroy, object: fid_cq,     pointer: arg0, when: *ok}
  - {symbol: fi_close(eq),     event: destroy, object: fid_eq,     pointer: arg0, when: *ok}
  - {symbol: fi_close(cntr),   event: destroy, object: fid_cntr,   pointer: arg0, when: *ok}
  - {symbol: fi_close(wait),   event: destroy, object: fid_wait,   pointer: arg0, when: *ok}
  - {symbol: fi_close(poll),   event: destroy, object: fid_poll,   pointer: arg0, when: *ok}

  # A registration cache hands one fid_mr to several callers, so it is counted. Programs that
  # rely on that cache register for each message, which is why these are off.
  - {symbol: [fi_mr_reg, fi_mr_regv], enabled: false, event: create, role: adopt, object: fid_mr, pointer: "*arg7", when: *ok}
  - {symbol: fi_mr_regattr, enabled: false, event: create, role: adopt, object: fid_mr, pointer: "*arg3", when: *ok}
  - {symbol: [fi_mr_reg, fi_mr_regv], enabled: false, event: ref, object: fid_mr, pointer: "*arg7", when: *ok}
  - {symbol: fi_mr_regattr, enabled: false, event: ref, object: fid_mr, pointer: "*arg3", when: *ok}
  - {symbol: fi_close(mr), enabled: false, event: unref, object: fid_mr, pointer: arg0}

  - {symbol: [fi_av_open, fi_cq_open, fi_endpoint], event: use, object: fid_domain, pointer: arg0}
  - {symbol: fi_av_insert, event: use, object: fid_av, pointer: arg0}
  - {symbol: fi_shutdown, event: use, role: flush, label: shutdown, object: fid_ep, pointer: arg0}
  - {symbol: fi_cancel, event: use, label: cancel, object: fi_context, pointer: arg1}
  - symbol: [fi_recv, fi_recvv, fi_recvmsg, fi_send, fi_sendv, fi_sendmsg, fi_senddata, fi_read,
             fi_readmsg, fi_write, fi_writemsg, fi_writedata, fi_trecv, fi_trecvmsg, fi_tsend,
             fi_tsendmsg, fi_tsenddata]
    event: use
    object: fid_ep
    pointer: arg0

  # A post is recorded without its result, which would cost ten times as much to read.
  - {symbol: [fi_recv, fi_recvv], event: post, label: receive, object: fi_context, queue: arg0, pointer: arg5}
  - {symbol: fi_recvmsg,          event: post, label: receive, object: fi_context, queue: arg0, pointer: "*(arg1 + 32)"}
  - {symbol: fi_trecv,            event: post, label: receive, object: fi_context, queue: arg0, pointer: arg7}
  - {symbol: fi_trecvmsg,         event: post, label: receive, object: fi_context, queue: arg0, pointer: "*(arg1 + 48)"}
  - {symbol: [fi_send, fi_sendv], event: post, label: send,    object: fi_context, queue: arg0, pointer: arg5}
  - {symbol: fi_sendmsg,          event: post, label: send,    object: fi_context, queue: arg0, pointer: "*(arg1 + 32)"}
  - {symbol: [fi_senddata, fi_tsend], event: post, label: send, object: fi_context, queue: arg0, pointer: arg6}
  - {symbol: fi_tsenddata,        event: post, label: send,    object: fi_context, queue: arg0, pointer: arg7}
  - {symbol: fi_tsendmsg,         event: post, label: send,    object: fi_context, queue: arg0, pointer: "*(arg1 + 48)"}
  - {symbol: fi_read,             event: post, label: read,    object: fi_context, queue: arg0, pointer: arg7}
  - {symbol: fi_readmsg,          event: post, label: read,    object: fi_context, queue: arg0, pointer: "*(arg1 + 48)"}
  - {symbol: fi_write,            event: post, label: write,   object: fi_context, queue: arg0, pointer: arg7}
  - {symbol: fi_writedata,        event: post, label: write,   object: fi_context, queue: arg0, pointer: arg8}
  - {symbol: fi_writemsg,         event: post, label: write,   object: fi_context, queue: arg0, pointer: "*(arg1 + 48)"}

  # Only a read's first entry is recorded: the size of an entry is private to the queue.
  - {symbol: fi_cq_read, event: complete, object: fi_context, queue: arg0, pointer: "*arg1", when: &some "i64(ret) > 0"}
  # Most providers build the other reads on these, or these on the others, so with both on a
  # completion may be seen twice.
  - {symbol: [fi_cq_readfrom, fi_cq_sread], enabled: false, event: complete, object: fi_context, queue: arg0, pointer: "*arg1", when: *some}
  # Errors come one at a time and off the hot path, so they are seen even when reads are throttled.
  - symbol: fi_cq_readerr
    event: complete
    object: fi_context
    queue: arg0
    pointer: "*arg1"
    when: *some
    failed: "1"
    fields:
      err: {value: "i32(*(arg1 + 56))", enum: error}
      prov_errno: "i32(*(arg1 + 60))"

  # The verbs provider's own poll, where a build has kept its name: a work completion that failed.
  - symbol: vrb_poll_cq
    optional: true
    event: use
    label: work completion
    object: fi_context
    pointer: "*arg1"
    when: "i32(ret) > 0 && u32(*(arg1 + 8)) != 0"
    fields: {wc_status: "u32(*(arg1 + 8))"}
