# SMSluice raises alerts of its own, and the first rule passes them on. The others are for what it
# cannot see for itself, and for thresholds that are yours to choose.
groups:
  - name: smsluice
    rules:
      - alert: SMSluiceAlert
        expr: max by (kind, subject) (smsluice_alert) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} for {{ $labels.subject }}: see `smsluice alerts`"

      - alert: SMSluiceNodeDown
        expr: up{job="smsluice"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: SMSluiceCannotStore
        expr: smsluice_ready == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} tells customers to try later: its disk is full, or no broker answers"

      - alert: SMSluiceNotWatched
        expr: absent(smsluice_alerts_active) and on () count(smsluice_ready) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No node keeps counts and alerts: one needs the admin role"

      - alert: SMSluiceLowDeliveryRate
        expr: |
          sum by (supplier) (rate(smsluice_supplier_ended_total{supplier!="", state="delivered"}[15m]))
            / sum by (supplier) (rate(smsluice_supplier_ended_total{state!="sent"}[15m])) < 0.7
          and sum by (supplier) (increase(smsluice_supplier_ended_total{state!="sent"}[15m])) >= 100
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.supplier }} delivers only {{ $value | humanizePercentage }}"

      - alert: SMSluiceSubmitsRefused
        expr: sum by (customer, reason) (rate(smsluice_customer_refusals_total{reason!="rate"}[5m])) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.customer }} is refused again and again: {{ $labels.reason }}"

      - alert: SMSluiceSlowCommits
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(smsluice_commit_seconds_bucket[5m]))) > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Commits on {{ $labels.instance }} take over a second: look at its disk or the brokers"

      - alert: SMSluiceFewDescriptors
        expr: process_open_fds{job="smsluice"} / process_max_fds > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is running out of file descriptors"
