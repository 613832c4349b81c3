db: /srv/obsd/obsd.db
group: oncall
rules: [/srv/packs, /srv/one.yaml]
enable: heap@server
disable:
  - "tensorflow:*Tensor"
watch:
  cgroups: [/sys/fs/cgroup/kubepods.slice]
  units: ["redis*.service"]
  executables: [tritonserver]
history: {events: 64, memory: 1.5 GiB}
ring_size: 16M
hang_timeout: 1m30s
budget:
  share: 2%
  burst: 100ms
retention:
  max_size: 1G
  max_age: 30 days
  snapshot_max_size: 64MiB
  snapshot_max_age: 12h
export:
  metrics_listen: 9750
  metrics_textfile: /srv/obsd.prom
  outbox_limit: 500
  sinks:
    - {type: journal}
    - type: webhook
      name: pager
      url: http://127.0.0.1:8080/hook
      token_file: /srv/token
      headers_file: /srv/headers
      ca_file: /srv/ca.pem
      redact: true
      timeout: 3s
    - {type: sentry, url_file: /srv/dsn}
