-- A database as version 1 wrote it, which every later version must open. Never edit it.
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA application_id = 1868723044;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE incidents (
  id            INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused
  uuid          TEXT NOT NULL UNIQUE,
  time          TEXT NOT NULL,    -- RFC 3339
  time_us       INTEGER NOT NULL, -- the same, in microseconds since the epoch
  host          TEXT,
  pid           INTEGER,          -- on the host
  ns_pid        INTEGER,          -- inside its container
  tid           INTEGER,
  comm          TEXT,
  exe           TEXT,
  program       TEXT,             -- the base name of exe
  unit          TEXT,
  container     TEXT,
  signal        TEXT,
  fault_address TEXT,
  outcome       TEXT NOT NULL,    -- killed, exited, hung or snapshot
  signature     TEXT,
  verdict       TEXT,
  confidence    TEXT,
  basis         TEXT,
  summary       TEXT
);
INSERT INTO incidents VALUES(1,'5d1f0c6e8a7b4c39b2e4f6a1c3d5e7f9','2026-04-14T03:12:09.500000000Z',1776136329500000,'gpu-17',4211,1,4230,'redis-server','/usr/bin/redis-server','redis-server','redis.service',NULL,'SIGSEGV','0x18','killed','9f31c2a07b5d4e68','use-after-destroy','high','observed','TF_Session 0x7f3a5c01e2c0 was destroyed by thread 4229 in model_free, 172 µs before thread 4230 passed it to TF_SessionRun.');
CREATE TABLE incident_reports (
  id     INTEGER PRIMARY KEY REFERENCES incidents,
  report TEXT NOT NULL -- JSON, as `obsctl query --json` prints it, less id and seen
);
INSERT INTO incident_reports VALUES(1,'{"uuid":"5d1f0c6e8a7b4c39b2e4f6a1c3d5e7f9","time":"2026-04-14T03:12:09.500000000Z","host":"gpu-17","boot_id":"0b6c1f52-7d0e-4a53-9d55-3f1c2a9e8b47","kernel":"6.1.0-50-amd64","arch":"x86-64","pid":4211,"ns_pid":1,"tid":4230,"thread_name":"worker-0","uid":999,"comm":"redis-server","exe":"/usr/bin/redis-server","command_line":["redis-server","--port","6379"],"cgroup":"/system.slice/redis.service","unit":"redis.service","container":null,"pod_uid":null,"slurm_job":null,"rank":null,"devices":["/dev/nvidia0"],"signal":"SIGSEGV","signal_code":"SEGV_MAPERR","fault_address":"0x18","instruction":"mov rax, qword ptr [rdi + 0x18]","sender":null,"abort_message":null,"mapped_file":null,"outcome":"killed","handler":{"ended":"raised","signal":"SIGSEGV","exit_status":null,"time":"2026-04-14T03:12:09.541000000Z"},"signature":"9f31c2a07b5d4e68","verdict":{"kind":"use-after-destroy","confidence":"high","basis":"observed","summary":"TF_Session 0x7f3a5c01e2c0 was destroyed by thread 4229 in model_free, 172 µs before thread 4230 passed it to TF_SessionRun.","notes":["The fault address matched nothing."]},"backtrace":[{"address":"0x7f3a61234567","function":"absl::Mutex::Lock","module":"/usr/lib/libtensorflow.so.2","offset":"0x1234567","file":null,"line":null,"inlined":false},{"address":"0x7f3a60a00123","function":"TF_SessionRun","module":"/usr/lib/libtensorflow.so.2","offset":"0xa00123","file":null,"line":null,"inlined":false},{"address":"0x55d0c0de1440","function":"model_run","module":"/usr/bin/redis-server","offset":"0x1440","file":"src/model.c","line":140,"inlined":false}],"backtrace_truncated":false,"suspects":[{"pointer":"0x7f3a5c01e2c0","object":"TF_Session","pack":"tensorflow","generation":1,"size":96,"state":"destroyed","parent":"0x7f3a5c01a000","refs":null,"found_by":"argument of the open call to TF_SessionRun","strength":"strong","dropped_events":0,"events":[{"event":"create","symbol":"TF_NewSession","label":null,"object":"TF_Session","pointer":"0x7f3a5c01e2c0","time":"2026-04-14T03:10:35.300000000Z","first_time":"2026-04-14T03:10:35.300000000Z","tid":4211,"count":1,"fields":{},"flags":[],"stack":[{"address":"0x55d0c0de1288","function":"model_load","module":"/usr/bin/redis-server","offset":"0x1288","file":"src/model.c","line":88,"inlined":false}]},{"event":"use","symbol":"TF_SessionRun","label":null,"object":"TF_Session","pointer":"0x7f3a5c01e2c0","time":"2026-04-14T03:12:09.498700000Z","first_time":"2026-04-14T03:10:36.000000000Z","tid":4230,"count":18204,"fields":{"inputs":"1"},"flags":[],"stack":[{"address":"0x55d0c0de1440","function":"model_run","module":"/usr/bin/redis-server","offset":"0x1440","file":"src/model.c","line":140,"inlined":false}]},{"event":"destroy","symbol":"TF_DeleteSession","label":null,"object":"TF_Session","pointer":"0x7f3a5c01e2c0","time":"2026-04-14T03:12:09.499788000Z","first_time":"2026-04-14T03:12:09.499788000Z","tid":4229,"count":1,"fields":{},"flags":[],"stack":[{"address":"0x55d0c0de1571","function":"model_free","module":"/usr/bin/redis-server","offset":"0x1571","file":"src/model.c","line":171,"inlined":true},{"address":"0x55d0c0de1571","function":"batch_done","module":"/usr/bin/redis-server","offset":"0x1571","file":"src/batch.c","line":52,"inlined":false}]},{"event":"use","symbol":"TF_SessionRun","label":null,"object":"TF_Session","pointer":"0x7f3a5c01e2c0","time":"2026-04-14T03:12:09.499960000Z","first_time":"2026-04-14T03:12:09.499960000Z","tid":4230,"count":1,"fields":{"inputs":"1"},"flags":["stale","open"],"stack":[{"address":"0x55d0c0de1440","function":"model_run","module":"/usr/bin/redis-server","offset":"0x1440","file":"src/model.c","line":140,"inlined":false}]}]}],"threads":[{"tid":4230,"name":"worker-0","crashed":true,"backtrace":[],"open_calls":[{"event":"use","symbol":"TF_SessionRun","label":null,"object":"TF_Session","pointer":"0x7f3a5c01e2c0","time":"2026-04-14T03:12:09.499960000Z","first_time":"2026-04-14T03:12:09.499960000Z","tid":4230,"count":1,"fields":{"inputs":"1"},"flags":["stale","open"],"stack":[]}]},{"tid":4229,"name":"batcher","crashed":false,"open_calls":[],"backtrace":[{"address":"0x7f3a7010a0f6","function":null,"module":"/usr/lib/libc.so.6","offset":"0x85f16","file":null,"line":null,"inlined":false}]}],"latest_events":[],"latest_destroys":[],"phases":[],"violations":[],"live_objects":[{"object":"TF_Graph","pack":"tensorflow","live":1,"destroyed":0}],"gaps":[{"kind":"throttled","symbol":"TF_NewTensor","from":"2026-04-14T03:11:00.000000000Z","to":"2026-04-14T03:11:05.000000000Z","count":null}],"coverage":{"watched_since":"2026-04-14T03:10:30.000000000Z","packs":["runtime","tensorflow"],"probes_wanted":14,"probes_attached":14,"events_lost":0,"recovered_faults":0,"symbols":true},"modules":[{"path":"/usr/bin/redis-server","build_id":"3f1c2a9e8b470b6c1f527d0e4a539d55aabbccdd","base":"0x55d0c0de0000","size":1572864,"unloaded":false},{"path":"/usr/lib/libtensorflow.so.2","build_id":null,"base":"0x7f3a60000000","size":268435456,"unloaded":false},{"path":"/usr/lib/libc.so.6","build_id":"93ac61ec5a8eb1396f9fbd350e3169a558528a40","base":"0x7f3a700841e0","size":1970176,"unloaded":false}]}');
CREATE TABLE violations ( -- uses after destroy that did not crash; columns as in incidents
  id            INTEGER PRIMARY KEY AUTOINCREMENT,
  uuid          TEXT NOT NULL UNIQUE,
  time          TEXT NOT NULL,
  time_us       INTEGER NOT NULL,
  host          TEXT,
  pid           INTEGER,
  ns_pid        INTEGER,
  tid           INTEGER,
  comm          TEXT,
  exe           TEXT,
  program       TEXT,
  unit          TEXT,
  container     TEXT,
  signal        TEXT,
  fault_address TEXT,
  outcome       TEXT NOT NULL,
  signature     TEXT,
  verdict       TEXT,
  confidence    TEXT,
  basis         TEXT,
  summary       TEXT,
  count         INTEGER NOT NULL DEFAULT 1 -- how often that process did it
);
CREATE TABLE violation_reports (
  id     INTEGER PRIMARY KEY REFERENCES violations,
  report TEXT NOT NULL -- JSON, less id, seen and count
);
CREATE TABLE signatures ( -- one row for each bug, which pruning does not change
  kind       TEXT NOT NULL, -- incident or violation
  signature  TEXT NOT NULL,
  count      INTEGER NOT NULL,
  first_time TEXT NOT NULL,
  first_us   INTEGER NOT NULL,
  last_time  TEXT NOT NULL,
  last_us    INTEGER NOT NULL,
  program    TEXT,
  verdict    TEXT,
  PRIMARY KEY (kind, signature)
) WITHOUT ROWID;
INSERT INTO signatures VALUES('incident','9f31c2a07b5d4e68',1,'2026-04-14T03:12:09.500000000Z',1776136329500000,'2026-04-14T03:12:09.500000000Z',1776136329500000,'redis-server','use-after-destroy');
CREATE TABLE pruned ( -- the newest of what was pruned, so that storing it again does not count twice
  kind TEXT NOT NULL,
  uuid TEXT NOT NULL,
  id   INTEGER NOT NULL,
  PRIMARY KEY (kind, uuid)
) WITHOUT ROWID;
CREATE TABLE sinks (
  name            TEXT PRIMARY KEY,
  outbox_limit    INTEGER NOT NULL,
  takes_revisions INTEGER NOT NULL,
  served_us       INTEGER NOT NULL,
  waiting         INTEGER NOT NULL DEFAULT 0,
  delivered       INTEGER NOT NULL DEFAULT 0,
  rejected        INTEGER NOT NULL DEFAULT 0,
  overflowed      INTEGER NOT NULL DEFAULT 0,
  pruned          INTEGER NOT NULL DEFAULT 0,
  overflow_logged INTEGER NOT NULL DEFAULT 0,
  last_overflowed INTEGER
);
CREATE TABLE outbox (
  position    INTEGER PRIMARY KEY AUTOINCREMENT,
  sink        TEXT NOT NULL,
  incident_id INTEGER NOT NULL,
  UNIQUE (incident_id, sink)
);
CREATE TABLE totals (
  program   TEXT NOT NULL,
  violation INTEGER NOT NULL,
  verdict   TEXT NOT NULL,
  signal    TEXT NOT NULL,
  count     INTEGER NOT NULL,
  last_us   INTEGER NOT NULL,
  PRIMARY KEY (program, violation, verdict, signal)
) WITHOUT ROWID;
INSERT INTO totals VALUES('redis-server',0,'use-after-destroy','SIGSEGV',1,1798171710927386);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('incidents',1);
CREATE INDEX incidents_by_time ON incidents (time_us);
CREATE INDEX incidents_by_pid ON incidents (pid);
CREATE INDEX incidents_by_ns_pid ON incidents (ns_pid);
CREATE INDEX incidents_by_signature ON incidents (signature, time_us);
CREATE TRIGGER incident_deleted BEFORE DELETE ON incidents
BEGIN DELETE FROM incident_reports WHERE id = old.id; END;
CREATE INDEX violations_by_time ON violations (time_us);
CREATE INDEX violations_by_pid ON violations (pid);
CREATE INDEX violations_by_ns_pid ON violations (ns_pid);
CREATE INDEX violations_by_signature ON violations (signature, time_us);
CREATE TRIGGER violation_deleted BEFORE DELETE ON violations
BEGIN DELETE FROM violation_reports WHERE id = old.id; END;
CREATE VIEW frames AS -- the crashing thread's stack; depth 0 is innermost
SELECT r.id AS incident_id, f.key AS depth,
  json_extract(f.value, '$.function') AS function,
  json_extract(f.value, '$.file') AS file,
  json_extract(f.value, '$.line') AS line,
  json_extract(f.value, '$.module') AS module,
  json_extract(f.value, '$.offset') AS module_offset,
  json_extract(f.value, '$.address') AS address
FROM incident_reports r, json_each(r.report, '$.backtrace') f
;
CREATE VIEW suspects AS -- suspect 0 is the object that the verdict is about
SELECT r.id AS incident_id, s.key AS suspect,
  json_extract(s.value, '$.object') AS object,
  json_extract(s.value, '$.pointer') AS pointer,
  json_extract(s.value, '$.pack') AS pack,
  json_extract(s.value, '$.state') AS state,
  json_extract(s.value, '$.strength') AS strength,
  json_extract(s.value, '$.found_by') AS found_by
FROM incident_reports r, json_each(r.report, '$.suspects') s
;
CREATE VIEW events AS -- each suspect's history; function, file and line are the caller's
SELECT r.id AS incident_id, s.key AS suspect, e.key AS position,
  json_extract(s.value, '$.object') AS object,
  json_extract(s.value, '$.pointer') AS pointer,
  json_extract(e.value, '$.event') AS event,
  json_extract(e.value, '$.symbol') AS symbol,
  json_extract(e.value, '$.time') AS time,
  json_extract(e.value, '$.tid') AS tid,
  json_extract(e.value, '$.count') AS count,
  json_extract(e.value, '$.flags') AS flags,
  json_extract(e.value, '$.fields') AS fields,
  json_extract(e.value, '$.stack[0].function') AS function,
  json_extract(e.value, '$.stack[0].file') AS file,
  json_extract(e.value, '$.stack[0].line') AS line
FROM incident_reports r, json_each(r.report, '$.suspects') s, json_each(s.value, '$.events') e
;
CREATE VIEW event_frames AS -- the stack of each event
SELECT r.id AS incident_id, s.key AS suspect, e.key AS position, f.key AS depth,
  json_extract(e.value, '$.event') AS event,
  json_extract(f.value, '$.function') AS function,
  json_extract(f.value, '$.file') AS file,
  json_extract(f.value, '$.line') AS line,
  json_extract(f.value, '$.module') AS module,
  json_extract(f.value, '$.offset') AS module_offset,
  json_extract(f.value, '$.address') AS address
FROM incident_reports r, json_each(r.report, '$.suspects') s, json_each(s.value, '$.events') e,
  json_each(e.value, '$.stack') f
;
CREATE INDEX outbox_by_sink ON outbox (sink, position);
CREATE TRIGGER outbox_grew AFTER INSERT ON outbox BEGIN
  UPDATE sinks SET waiting = waiting + 1 WHERE name = new.sink;
END;
CREATE TRIGGER outbox_shrank AFTER DELETE ON outbox BEGIN
  UPDATE sinks SET waiting = waiting - 1 WHERE name = old.sink;
END;
COMMIT;
