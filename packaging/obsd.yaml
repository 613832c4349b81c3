## The settings of obsd. A line with one # shows a default; remove the # to change it.
## `systemctl reload obsd` applies this file. If it has an error, the old settings stay.
## Sizes take K, M or G (powers of 1024) and durations ms, s, min, h or d. A relative path starts
## from this file's folder.

## The database. The service may write only under /var/lib/obsd; any other place for this or for
## metrics_textfile needs a drop-in with ReadWritePaths=.
#db: /var/lib/obsd/obsd.db

## Members of this group may read reports. Raw memory stays with root.
#group: obsd

## More packs, as files or folders. The service also reads /etc/obsd/rules.d.
#rules: []

## Switches: PACK, PACK:FUNCTION, or (to enable only) PACK@PROGRAM. Each part is a glob, and
## disabling wins. For example: enable: [heap@my-server] and disable: ["tensorflow:*Tensor"]
#enable: []
#disable: []

## What to watch; with all three empty, the whole host.
#watch:
  ## Only processes under these cgroup v2 folders, such as /sys/fs/cgroup/kubepods.slice.
  #cgroups: []
  ## Of those, only processes whose unit or executable matches one of these globs.
  #units: []
  #executables: []

#history:
  ## Events kept for each object. Its create and destroy are never dropped.
  #events: 32
  ## The cap for all processes together. Keep the unit's MemoryMax= well above it.
  #memory: 128MiB

## The kernel's buffer of events, a power of two. Raise it if `obsctl status` shows losses.
#ring_size: 8MiB

## A thread still in its crash handler after this long is reported as hung.
#hang_timeout: 10s

#budget:
  ## What probes may cost a process: a percentage of its CPU time or of one core, whichever is
  ## more, or off. Beyond it the hottest probes are detached for a while.
  #share: 0.5%
  ## A further allowance for start-up and teardown.
  #burst: 250ms

#retention:
  ## Reports in the database.
  #max_size: 512MiB
  #max_age: 90d
  ## Snapshots, which hold raw memory.
  #snapshot_max_size: 256MiB
  #snapshot_max_age: 7d

#export:
  ## Prometheus metrics, off until set: PORT (on loopback) or ADDRESS:PORT to listen on, and a
  ## file for node_exporter's textfile collector.
  #metrics_listen:
  #metrics_textfile:
  ## Incidents that may wait for each sink.
  #outbox_limit: 10000
  ## Where incidents are sent. A sink has a type (otlp, sentry, webhook or journal), a url or a
  ## url_file, and optionally name, token_file, headers_file, ca_file, redact and timeout:
  ##   - {type: otlp, url: "https://collector.example:4318/v1/logs"}
  ##   - {type: sentry, url_file: /etc/obsd/sentry-dsn, redact: true}
  #sinks: []
