# Example rules for Prometheus. A counter appears with its first event, so the first rule looks for that too.
groups:
  - name: memwarden
    rules:
      - alert: KernelIgnoresItsScope
        expr: >
          increase(memwarden_ignored_pins_total[15m]) > 0
          or (memwarden_ignored_pins_total unless memwarden_ignored_pins_total offset 15m)
        labels: { severity: critical }
        annotations:
          summary: "The kernel of {{ $labels.tenant }} gave others' items on {{ $labels.route }}"
          description: They were stripped, but routes whose items name no owner may be leaking.
      - alert: AuditLogFailing
        expr: increase(memwarden_audit_failures_total[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: Audit records cannot be written, so requests are being refused
      - alert: DependencyDown
        expr: >
          sum by (reason) (rate(memwarden_decisions_total{
            reason=~"UPSTREAM_.*|LOOKUP_FAILED|BAD_REPLY|STATE_UNAVAILABLE|ISSUER_UNAVAILABLE"
          }[5m])) > 0.1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Requests are failing with {{ $labels.reason }}"
      - alert: KernelSlow
        expr: histogram_quantile(0.95, sum by (upstream, le) (rate(memwarden_upstream_seconds_bucket[10m]))) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One call in twenty to {{ $labels.upstream }} takes over 5 seconds"
