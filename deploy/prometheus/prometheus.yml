# Scrapes SMSluice. List every node of a cluster: each tells only its own share.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  # Each node has its own token, so a cluster needs an entry for each, under this same job label.
  - job_name: smsluice
    authorization:
      credentials_file: /etc/prometheus/smsluice-token
    static_configs:
      - targets: ["127.0.0.1:9775"]
        labels:
          job: smsluice
