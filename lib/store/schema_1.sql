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
CREATE INDEX incidents_by_time ON incidents (time_us);
CREATE INDEX incidents_by_pid ON incidents (pid);
CREATE INDEX incidents_by_ns_pid ON incidents (ns_pid);
CREATE INDEX incidents_by_signature ON incidents (signature, time_us);

CREATE TABLE incident_reports (
  id     INTEGER PRIMARY KEY REFERENCES incidents,
  report TEXT NOT NULL -- JSON, as `obsctl query --json` prints it, less id and seen
);
CREATE TRIGGER incident_deleted BEFORE DELETE ON incidents
BEGIN DELETE FROM incident_reports WHERE id = old.id; END;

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
CREATE INDEX violations_by_time ON violations (time_us);
CREATE INDEX violations_by_pid ON violations (pid);
CREATE INDEX violations_by_ns_pid ON violations (ns_pid);
CREATE INDEX violations_by_signature ON violations (signature, time_us);

CREATE TABLE violation_reports (
  id     INTEGER PRIMARY KEY REFERENCES violations,
  report TEXT NOT NULL -- JSON, less id, seen and count
);
CREATE TRIGGER violation_deleted BEFORE DELETE ON violations
BEGIN DELETE FROM violation_reports WHERE id = old.id; END;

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

CREATE TABLE pruned ( -- the newest of what was pruned, so that storing it again does not count twice
  kind TEXT NOT NULL,
  uuid TEXT NOT NULL,
  id   INTEGER NOT NULL,
  PRIMARY KEY (kind, uuid)
) WITHOUT ROWID;

CREATE VIEW frames AS -- the crashing thread's stack; depth 0 is innermost
SELECT r.id AS incident_id, f.key AS depth,
  json_extract(f.value, '$.function') AS function,
  json_extract(f.value, '$.file') AS file,
  json_extract(f.value, '$.line') AS line,
  json_extract(f.value, '$.module') AS module,
  json_extract(f.value, '$.offset') AS module_offset,
  json_extract(f.value, '$.address') AS address
FROM incident_reports r, json_each(r.report, '$.backtrace') f;

CREATE VIEW suspects AS -- suspect 0 is the object that the verdict is about
SELECT r.id AS incident_id, s.key AS suspect,
  json_extract(s.value, '$.object') AS object,
  json_extract(s.value, '$.pointer') AS pointer,
  json_extract(s.value, '$.pack') AS pack,
  json_extract(s.value, '$.state') AS state,
  json_extract(s.value, '$.strength') AS strength,
  json_extract(s.value, '$.found_by') AS found_by
FROM incident_reports r, json_each(r.report, '$.suspects') s;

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
FROM incident_reports r, json_each(r.report, '$.suspects') s, json_each(s.value, '$.events') e;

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
  json_each(e.value, '$.stack') f;
