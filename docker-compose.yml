# The example shop as separate services, each with its own database, over Kafka:
#   SAGABOX_TOKEN=$(openssl rand -hex 16) docker compose up --build
# Only the order service is published, and on loopback. The passwords below guard nothing outside this network.
name: sagabox-shop

x-service: &service
  build: .
  restart: unless-stopped
  stop_grace_period: 15s
  depends_on:
    postgres: { condition: service_healthy }
    kafka: { condition: service_healthy }

x-environment: &environment
  KAFKA_BROKERS: kafka:9092
  SAGABOX_TOKEN: ${SAGABOX_TOKEN:?Set SAGABOX_TOKEN to the token that support staff will use}

services:
  order:
    <<: *service
    command: [order]
    ports: ["127.0.0.1:${PORT:-3000}:3000"]
    environment:
      <<: *environment
      DATABASE_URL: postgres://postgres:shop@postgres:5432/orders

  inventory:
    <<: *service
    command: [inventory]
    environment:
      <<: *environment
      DATABASE_URL: postgres://postgres:shop@postgres:5432/inventory

  payment:
    <<: *service
    command: [payment]
    environment:
      <<: *environment
      DATABASE_URL: postgres://postgres:shop@postgres:5432/payment
      GATEWAY_URL: http://gateway:3000/gateway
      GATEWAY_KEY: shop

  shipping:
    <<: *service
    command: [shipping]
    environment:
      <<: *environment
      DATABASE_URL: postgres://postgres:shop@postgres:5432/shipping

  notifications:
    <<: *service
    command: [notifications]
    environment:
      <<: *environment
      DATABASE_URL: postgres://postgres:shop@postgres:5432/notifications

  gateway:
    <<: *service
    command: [gateway]
    environment:
      <<: *environment
      DATABASE_URL: postgres://postgres:shop@postgres:5432/gateway
      GATEWAY_KEY: shop

  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_PASSWORD: shop
    configs:
      - { source: databases, target: /docker-entrypoint-initdb.d/databases.sql }
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that runs the first-time script listens on its socket only.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 2s
      retries: 30

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 5s
      retries: 30

configs:
  databases:
    content: |
      create database orders;
      create database inventory;
      create database payment;
      create database shipping;
      create database notifications;
      create database gateway;

volumes:
  postgres:
  kafka:
