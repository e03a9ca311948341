# A cluster to try out on one machine. Its secrets are public and its one broker keeps no replica.
#
#   docker compose up --build
#   docker compose exec gateway-1 smsluice send "Hello"
#   docker compose exec gateway-1 smsluice status
#
# Customers bind to 127.0.0.1:2775 as acme, with the password s3cret, or use the HTTP API on
# 127.0.0.1:8080 with the token below.
name: smsluice

x-smsluice: &smsluice
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-node: &node
  <<: *smsluice
  environment:
    SMSLUICE_CLUSTER_KEY: ${SMSLUICE_CLUSTER_KEY:-5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a}
    ACME_PASSWORD: ${ACME_PASSWORD:-s3cret}
    ACME_TOKEN: ${ACME_TOKEN:-a-token-for-trying-out-only}
  configs:
    - { source: smsluice, target: /etc/smsluice/smsluice.toml }
  depends_on:
    kafka: { condition: service_healthy }
  # Longer than node.drain_timeout, or a stop may count as a crash.
  stop_grace_period: 30s

services:
  haproxy:
    image: haproxy:3.2
    restart: unless-stopped
    ports: ["127.0.0.1:2775:2775", "127.0.0.1:8080:8080"]
    configs:
      - { source: haproxy, target: /usr/local/etc/haproxy/haproxy.cfg }
    # Its soft stop would wait for binds, which never end by themselves.
    stop_signal: SIGTERM
    networks: { default: { ipv4_address: 172.29.75.10 } }

  gateway-1:
    <<: *node
    command: [run, --roles, gateway]
    volumes: ["gateway-1:/var/lib/smsluice"]
    networks: { default: { ipv4_address: 172.29.75.11 } }

  gateway-2:
    <<: *node
    command: [run, --roles, gateway]
    volumes: ["gateway-2:/var/lib/smsluice"]
    networks: { default: { ipv4_address: 172.29.75.12 } }

  assembler:
    <<: *node
    command: [run, --roles, assembler]
    volumes: ["assembler:/var/lib/smsluice"]

  connector:
    <<: *node
    command: [run, --roles, connector]
    volumes: ["connector:/var/lib/smsluice"]

  receipts:
    <<: *node
    command: [run, --roles, receipts]
    volumes: ["receipts:/var/lib/smsluice"]

  admin:
    <<: *node
    command: [run, --roles, "admin,billing"]
    volumes: ["admin:/var/lib/smsluice"]
    ports: ["127.0.0.1:9775:9775"]

  supplier:
    <<: *smsluice
    command: [simulate, --listen, "0.0.0.0:2776", --max-binds, "1", --receipt-delay, 1s]

  kafka:
    # Read "Broker versions" in docs/kafka.md before you raise this.
    image: apache/kafka:4.2.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_TRANSACTION_ABORT_TIMED_OUT_TRANSACTION_CLEANUP_INTERVAL_MS: 1000
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:9092"]
      interval: 15s
      timeout: 15s
      start_period: 60s

configs:
  haproxy: { file: deploy/haproxy.cfg }
  smsluice: { file: deploy/smsluice.toml }

networks:
  # The files in deploy/ name the fixed addresses, which lie outside the range for the others.
  default:
    ipam:
      config:
        - { subnet: 172.29.75.0/24, ip_range: 172.29.75.128/25 }

volumes:
  admin:
  assembler:
  connector:
  gateway-1:
  gateway-2:
  kafka:
  receipts:
