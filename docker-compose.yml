# The cluster. Copy .env.example to .env, fill it in, then: docker compose up --build
name: pinledger

x-settings: &settings
  PINLEDGER_DATABASE_URL: postgresql://pinledger@postgres:5432/pinledger
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
  PINLEDGER_REDIS_URL: redis://redis:6379/0
  PINLEDGER_SECRET_KEY: ${PINLEDGER_SECRET_KEY:?Set PINLEDGER_SECRET_KEY in .env}
  PINLEDGER_ENCRYPTION_KEYS: ${PINLEDGER_ENCRYPTION_KEYS:?Set PINLEDGER_ENCRYPTION_KEYS in .env}
  PINLEDGER_BASE_URL: ${PINLEDGER_BASE_URL:-http://127.0.0.1:${WEB_PORT:-8000}}
  PINLEDGER_EMAIL_URL: ${PINLEDGER_EMAIL_URL:-}
  PINLEDGER_EMAIL_FROM: ${PINLEDGER_EMAIL_FROM:-}
  PINLEDGER_ALLOWED_NETWORKS: ${PINLEDGER_ALLOWED_NETWORKS:-}
  PINLEDGER_CHECK_INTERVAL: ${PINLEDGER_CHECK_INTERVAL:-}
  PINLEDGER_MAX_UNVERIFIED: ${PINLEDGER_MAX_UNVERIFIED:-}
  PINLEDGER_PUBLIC_CATALOG: ${PINLEDGER_PUBLIC_CATALOG:-}
  PINLEDGER_OFFLINE: ${PINLEDGER_OFFLINE:-}
  PINLEDGER_ALLOW_LOST_KEYS: ${PINLEDGER_ALLOW_LOST_KEYS:-}

x-pinledger: &pinledger
  build: .
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: *settings
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-timing: &timing
  interval: 5s
  timeout: 5s
  retries: 5
  start_period: 30s

x-heartbeat: &heartbeat
  <<: *timing
  test: [CMD-SHELL, find heartbeat -mmin -2 | grep -q .]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: pinledger
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *timing
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, pinledger]

  # It carries only nudges to look at the database, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      <<: *timing
      test: [CMD-SHELL, 'redis-cli -p "$${REDIS_PORT:-6379}" ping | grep -q PONG']

  migrate:
    <<: *pinledger
    command: [pinledger, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *pinledger
    command: [pinledger, web]
    environment:
      <<: *settings
      PINLEDGER_BIND_HOST: 0.0.0.0
      PINLEDGER_BIND_PORT: "8000"
    ports: ["${WEB_ADDRESS:-127.0.0.1}:${WEB_PORT:-8000}:8000"]
    healthcheck:
      <<: *timing
      test:
        - CMD
        - python
        - -c
        - |
          import http.client, os, sys
          web = http.client.HTTPConnection("127.0.0.1", int(os.environ["PINLEDGER_BIND_PORT"]), timeout=4)
          web.request("GET", "/healthz")
          sys.exit(web.getresponse().status != 200)

  worker:
    <<: *pinledger
    command: [pinledger, worker, --heartbeat, heartbeat]
    healthcheck: *heartbeat

  beat:
    <<: *pinledger
    command: [pinledger, beat, --heartbeat, heartbeat]
    healthcheck: *heartbeat

volumes:
  postgres:
