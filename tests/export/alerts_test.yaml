# Cases for `promtool test rules`: each alert fires when it should, and is quiet before or after.
rule_files: [../../packaging/monitoring/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a program's first crash
    interval: 1m
    input_series:
      - series: 'obsd_last_incident_timestamp_seconds{instance="h",program="p",verdict="abort",signal="SIGABRT"}'
        values: '_x20 1190x30'
      - series: 'obsd_incidents_total{instance="h",program="p",verdict="abort",signal="SIGABRT"}'
        values: '_x20 1x30'
      - series: 'obsd_database_up{instance="h"}'
        values: '1x50'
    alert_rule_test:
      - {alertname: ObsdCrash, eval_time: 19m, exp_alerts: []}
      - alertname: ObsdCrash
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, instance: h, program: p, verdict: abort, signal: SIGABRT}
            exp_annotations:
              summary: "p crashed on h: abort"
              description: "On that host, run: obsctl query --verdict abort -1"
      - {alertname: ObsdCrash, eval_time: 36m, exp_alerts: []}
      - {alertname: ObsdCrashLoop, eval_time: 21m, exp_alerts: []}

  - name: a burst between two scrapes
    interval: 1m
    input_series:
      - series: 'obsd_incidents_total{instance="h",program="p",verdict="abort",signal="SIGABRT"}'
        values: '_x20 9x30'
      - series: 'obsd_database_up{instance="h"}'
        values: '1x50'
    alert_rule_test:
      - alertname: ObsdCrashLoop
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, instance: h, program: p}
            exp_annotations:
              summary: "p keeps crashing on h"
              description: "On that host, run: obsctl list --since -15min"
      - {alertname: ObsdCrashLoop, eval_time: 40m, exp_alerts: []}

  - name: old crashes on a newly scraped host
    interval: 1m
    input_series:
      - series: 'obsd_incidents_total{instance="h",program="p",verdict="abort",signal="SIGABRT"}'
        values: '_x20 900x30'
      - series: 'obsd_database_up{instance="h"}'
        values: '_x20 1x30'
    alert_rule_test:
      - {alertname: ObsdCrashLoop, eval_time: 25m, exp_alerts: []}
      - {alertname: ObsdCrashLoop, eval_time: 36m, exp_alerts: []}

  - name: a violation
    interval: 1m
    input_series:
      - series: 'obsd_last_violation_timestamp_seconds{instance="h",program="p",verdict="use-after-destroy"}'
        values: '0x70'
    alert_rule_test:
      - alertname: ObsdViolation
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: info, instance: h, program: p, verdict: use-after-destroy}
            exp_annotations:
              summary: "p survived a use-after-destroy on h"
              description: "On that host, run: obsctl query --violations -1"
      - {alertname: ObsdViolation, eval_time: 65m, exp_alerts: []}

  - name: a stale textfile
    interval: 1m
    input_series:
      - series: 'obsd_heartbeat_timestamp_seconds{instance="h"}'
        values: '0+60x10 600x20'
    alert_rule_test:
      - {alertname: ObsdSilent, eval_time: 14m, exp_alerts: []}
      - alertname: ObsdSilent
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, instance: h}
            exp_annotations:
              summary: "obsd on h has stopped reporting"
              description: "Crashes there may go unrecorded. Run: systemctl status obsd"

  - name: a listener that is gone
    interval: 1m
    input_series:
      - series: 'obsd_heartbeat_timestamp_seconds{instance="h"}'
        values: '0+60x10 stale'
    alert_rule_test:
      - {alertname: ObsdSilent, eval_time: 14m, exp_alerts: []}
      - alertname: ObsdSilent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: h}
            exp_annotations:
              summary: "obsd on h has stopped reporting"
              description: "Crashes there may go unrecorded. Run: systemctl status obsd"

  - name: crashes that stay pending
    interval: 1m
    input_series:
      - series: 'obsd_snapshots_pending{instance="h"}'
        values: '0 3 0x10 1x20'
    alert_rule_test:
      - {alertname: ObsdCannotStore, eval_time: 12m, exp_alerts: []}
      - alertname: ObsdCannotStore
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, instance: h}
            exp_annotations:
              summary: "obsd on h is not storing crashes"
              description: "Look for a full disk or a locked database. Run: journalctl -u obsd"

  - name: losses
    interval: 1m
    input_series:
      - series: 'obsd_crashes_lost_total{instance="h"}'
        values: '0x10 1x30'
      - series: 'obsd_events_lost_total{instance="h"}'
        values: '0x10 0+100x30'
    alert_rule_test:
      - {alertname: ObsdCrashesLost, eval_time: 9m, exp_alerts: []}
      - alertname: ObsdCrashesLost
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, instance: h}
            exp_annotations:
              summary: "obsd on h lost crash records"
              description: "Some crashes have no incident. Run: obsctl status"
      - {alertname: ObsdEventsLost, eval_time: 15m, exp_alerts: []}
      - alertname: ObsdEventsLost
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: h}
            exp_annotations:
              summary: "obsd on h keeps losing events"
              description: "Histories have gaps. Enlarge the event ring, or switch off a hot probe."

  - name: throttling and a bad pack
    interval: 1m
    input_series:
      - series: 'obsd_probes_throttled{instance="h"}'
        values: '2x70'
      - series: 'obsd_packs_failed{instance="h"}'
        values: '0x10 1x60'
    alert_rule_test:
      - {alertname: ObsdProbesThrottled, eval_time: 30m, exp_alerts: []}
      - alertname: ObsdProbesThrottled
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: info, instance: h}
            exp_annotations:
              summary: "The cost budget keeps probes off on h"
              description: "To see which, run: obsctl status"
      - {alertname: ObsdPackFailed, eval_time: 9m, exp_alerts: []}
      - alertname: ObsdPackFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: h}
            exp_annotations:
              summary: "A rule pack does not load on h"
              description: "The log names the file and line. Run: journalctl -u obsd"

  - name: a process that is stuck for a moment, and then for good
    interval: 1m
    input_series:
      - series: 'obsd_probes_blocked{instance="h"}'
        values: '1x2 0x7 1x10'
    alert_rule_test:
      - {alertname: ObsdProbesBlocked, eval_time: 2m, exp_alerts: []}
      - alertname: ObsdProbesBlocked
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: h}
            exp_annotations:
              summary: "A stuck process holds up probes on h"
              description: "New processes get no histories. To see which one, run: obsctl status"

  - name: an outage that fills the outbox
    interval: 1m
    input_series:
      - series: 'obsd_export_backlog{instance="h",sink="otlp"}'
        values: '0 1+1x40'
      - series: 'obsd_export_dropped_total{instance="h",sink="otlp",reason="overflow"}'
        values: '0x30 5x10'
    alert_rule_test:
      - {alertname: ObsdExportStalled, eval_time: 10m, exp_alerts: []}
      - alertname: ObsdExportStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: h, sink: otlp}
            exp_annotations:
              summary: "Incidents on h are waiting for otlp"
              description: "The log gives the cause. Run: journalctl -u obsd"
      - {alertname: ObsdExportDropped, eval_time: 20m, exp_alerts: []}
      - alertname: ObsdExportDropped
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: h, sink: otlp, reason: overflow}
            exp_annotations:
              summary: "otlp on h dropped incidents: overflow"
              description: "Unless they were pruned, obsctl export still has them."
