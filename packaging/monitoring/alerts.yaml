# Prometheus alert rules for obsd: list this file under rule_files. They work alike on metrics
# scraped from obsd and on those that node_exporter reads from its textfile.
groups:
  - name: obsd-crashes
    rules:
      - alert: ObsdCrash
        expr: time() - obsd_last_incident_timestamp_seconds < 900
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} crashed on {{ $labels.instance }}: {{ $labels.verdict }}"
          description: "On that host, run: obsctl query --verdict {{ $labels.verdict }} -1"

      # A series that did not exist 15 minutes ago counts from 0, if obsd was being scraped then.
      - alert: ObsdCrashLoop
        expr: >-
          sum without (signal, verdict) (
            (obsd_incidents_total - obsd_incidents_total offset 15m)
            or (obsd_incidents_total and on (job, instance) obsd_database_up offset 15m == 1)
            or increase(obsd_incidents_total[15m])
          ) >= 5
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.program }} keeps crashing on {{ $labels.instance }}"
          description: "On that host, run: obsctl list --since -15min"

      - alert: ObsdViolation
        expr: time() - obsd_last_violation_timestamp_seconds < 3600
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.program }} survived a {{ $labels.verdict }} on {{ $labels.instance }}"
          description: "On that host, run: obsctl query --violations -1"

  - name: obsd-health
    rules:
      # The textfile outlives the daemon, whereas a listener's series vanish with it.
      - alert: ObsdSilent
        expr: time() - max_over_time(obsd_heartbeat_timestamp_seconds[1h]) > 300
        labels: {severity: warning}
        annotations:
          summary: "obsd on {{ $labels.instance }} has stopped reporting"
          description: "Crashes there may go unrecorded. Run: systemctl status obsd"

      - alert: ObsdCannotStore
        expr: obsd_database_up == 0 or obsd_snapshots_pending > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "obsd on {{ $labels.instance }} is not storing crashes"
          description: "Look for a full disk or a locked database. Run: journalctl -u obsd"

      - alert: ObsdCrashesLost
        expr: increase(obsd_crashes_lost_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "obsd on {{ $labels.instance }} lost crash records"
          description: "Some crashes have no incident. Run: obsctl status"

      - alert: ObsdEventsLost
        expr: rate(obsd_events_lost_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "obsd on {{ $labels.instance }} keeps losing events"
          description: "Histories have gaps. Enlarge the event ring, or switch off a hot probe."

      - alert: ObsdProbesThrottled
        expr: avg_over_time(obsd_probes_throttled[30m]) >= 0.5
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The cost budget keeps probes off on {{ $labels.instance }}"
          description: "To see which, run: obsctl status"

      - alert: ObsdProbesBlocked
        expr: obsd_probes_blocked == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A stuck process holds up probes on {{ $labels.instance }}"
          description: "New processes get no histories. To see which one, run: obsctl status"

      - alert: ObsdPackFailed
        expr: obsd_packs_failed > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A rule pack does not load on {{ $labels.instance }}"
          description: "The log names the file and line. Run: journalctl -u obsd"

      - alert: ObsdExportStalled
        expr: obsd_export_backlog > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Incidents on {{ $labels.instance }} are waiting for {{ $labels.sink }}"
          description: "The log gives the cause. Run: journalctl -u obsd"

      - alert: ObsdExportDropped
        expr: increase(obsd_export_dropped_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sink }} on {{ $labels.instance }} dropped incidents: {{ $labels.reason }}"
          description: "Unless they were pruned, obsctl export still has them."
