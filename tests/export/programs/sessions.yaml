pack: sessions
description: the objects of sessions.c
files: ["sessions*"]
objects:
  session: {size: 128}
probes:
  - {symbol: session_open, event: create, object: session, pointer: ret}
  - {symbol: session_run, event: use, object: session, pointer: arg0}
  - {symbol: session_close, event: destroy, object: session, pointer: arg0}
