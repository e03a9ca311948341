# promtool test rules rules.test.yml
rule_files: [rules.yml]

tests:
  - name: a node in trouble
    interval: 1m
    input_series:
      - { series: 'up{job="smsluice", instance="a"}', values: "1x20" }
      - { series: 'up{job="smsluice", instance="b"}', values: "1 0x20" }
      - { series: 'smsluice_ready{instance="a"}', values: "1 0x20" }
      - { series: 'process_open_fds{job="smsluice", instance="a"}', values: "950x20" }
      - { series: 'process_max_fds{job="smsluice", instance="a"}', values: "1000x20" }
      - { series: 'smsluice_commit_seconds_bucket{instance="a", le="1"}', values: "0+9x20" }
      - { series: 'smsluice_commit_seconds_bucket{instance="a", le="5"}', values: "0+10x20" }
      - { series: 'smsluice_commit_seconds_bucket{instance="a", le="+Inf"}', values: "0+10x20" }
    alert_rule_test:
      - { eval_time: 1m, alertname: SMSluiceNodeDown }
      - eval_time: 10m
        alertname: SMSluiceNodeDown
        exp_alerts:
          - exp_labels: { severity: critical, job: smsluice, instance: b }
            exp_annotations: { summary: b does not answer }
      - eval_time: 10m
        alertname: SMSluiceCannotStore
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: "a tells customers to try later: its disk is full, or no broker answers"
      - eval_time: 10m
        alertname: SMSluiceNotWatched
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No node keeps counts and alerts: one needs the admin role" }
      - eval_time: 10m
        alertname: SMSluiceSlowCommits
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: "Commits on a take over a second: look at its disk or the brokers"
      - eval_time: 10m
        alertname: SMSluiceFewDescriptors
        exp_alerts:
          - exp_labels: { severity: warning, job: smsluice, instance: a }
            exp_annotations: { summary: a is running out of file descriptors }

  - name: traffic in trouble, beside traffic that only looks so
    interval: 1m
    input_series:
      - { series: 'smsluice_ready{instance="a"}', values: "1x30" }
      - { series: 'smsluice_alerts_active{instance="a"}', values: "1x30" }
      - { series: 'smsluice_alert{instance="a", kind="supplier_down", subject="hub"}', values: "1x30" }
      - { series: 'smsluice_alert{instance="b", kind="supplier_down", subject="hub"}', values: "1x30" }
      - { series: 'smsluice_supplier_ended_total{supplier="poor", state="delivered"}', values: "0+10x30" }
      - { series: 'smsluice_supplier_ended_total{supplier="poor", state="expired"}', values: "0+30x30" }
      - { series: 'smsluice_supplier_ended_total{supplier="quiet", state="delivered"}', values: "0x30" }
      - { series: 'smsluice_supplier_ended_total{supplier="quiet", state="expired"}', values: "0+1x30" }
      - { series: 'smsluice_supplier_ended_total{supplier="silent", state="delivered"}', values: "0x30" }
      - { series: 'smsluice_supplier_ended_total{supplier="silent", state="sent"}', values: "0+99x30" }
      - { series: 'smsluice_customer_refusals_total{customer="acme", reason="rate"}', values: "0+600x30" }
      - { series: 'smsluice_customer_refusals_total{customer="acme", reason="no_route"}', values: "0+600x30" }
    alert_rule_test:
      - { eval_time: 25m, alertname: SMSluiceNotWatched }
      - eval_time: 25m
        alertname: SMSluiceAlert
        exp_alerts:
          - exp_labels: { severity: warning, kind: supplier_down, subject: hub }
            exp_annotations: { summary: "supplier_down for hub: see `smsluice alerts`" }
      - eval_time: 25m
        alertname: SMSluiceLowDeliveryRate
        exp_alerts:
          - exp_labels: { severity: warning, supplier: poor }
            exp_annotations: { summary: poor delivers only 25% }
      - eval_time: 25m
        alertname: SMSluiceSubmitsRefused
        exp_alerts:
          - exp_labels: { severity: warning, customer: acme, reason: no_route }
            exp_annotations: { summary: "acme is refused again and again: no_route" }
