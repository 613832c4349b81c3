pack: sessions
files: [sessions]
objects: {session: {size: 256}}
probes:
  - {symbol: session_open, event: create, object: session, pointer: ret}
  - {symbol: session_index, event: use, object: session, pointer: arg0}
  - {symbol: session_close, event: destroy, object: session, pointer: arg0}
