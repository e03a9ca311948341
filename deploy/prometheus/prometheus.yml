# Scrapes SMSluice. List every node of a cluster: each tells only its own share.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: smsluice
    authorization:
      # Holds what `smsluice admin-token --read-only` prints. All nodes have the same token.
      credentials_file: /etc/prometheus/smsluice-token
    static_configs:
      - targets: ["127.0.0.1:9775"]
