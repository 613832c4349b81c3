pack: salus
description: who gives a Salus task its sender
files: ["salus"]
objects:
  sender: {size: 16}
  task: {size: 32}
probes:
  - symbol: ZmqServer::SenderImpl::SenderImpl
    event: create
    object: sender
    pointer: arg0
    fields: {sequence: arg2}
  # A shared_ptr is passed by address. x86-64 passes the result's address before `this`.
  - {symbol: "RpcServerCore::dispatch", event: transfer, object: sender, pointer: "*arg2"}
  - symbol: TFRunTask::TFRunTask
    event: create
    object: task
    pointer: arg0
    fields: {sender: {value: "*arg2", format: pointer}}
  - {symbol: "TFRunTask::prepare", event: use, object: task, pointer: arg0}
  - symbol: ["ZmqServer::SenderImpl::sequenceNumber", "ZmqServer::SenderImpl::sendMessage"]
    event: use
    object: sender
    pointer: arg0
