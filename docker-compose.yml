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
  PINLEDGER_PROXY_URL: ${PINLEDGER_PROXY_URL:-}
  PINLEDGER_NO_PROXY: ${PINLEDGER_NO_PROXY:-}
  PINLEDGER_CA_BUNDLE: ${PINLEDGER_CA_BUNDLE:-}
  PINLEDGER_TRUSTED_PROXIES: ${PINLEDGER_TRUSTED_PROXIES:-}
  PINLEDGER_CHECK_INTERVAL: ${PINLEDGER_CHECK_INTERVAL:-}
  PINLEDGER_MAX_UNVERIFIED: ${PINLEDGER_MAX_UNVERIFIED:-}
  PINLEDGER_PUBLIC_CATALOG: ${PINLEDGER_PUBLIC_CATALOG:-}
  PINLEDGER_OFFLINE: ${PINLEDGER_OFFLINE:-}
  PINLEDGER_ADVISORY_URL: ${PINLEDGER_ADVISORY_URL:-}
  PINLEDGER_SIGSTORE_URL: ${PINLEDGER_SIGSTORE_URL:-}
  PINLEDGER_SIGSTORE_ROOT: ${PINLEDGER_SIGSTORE_ROOT:-}
  PINLEDGER_REQUIRE_PROVENANCE: ${PINLEDGER_REQUIRE_PROVENANCE:-}
  PINLEDGER_ALLOW_LOST_KEYS: ${PINLEDGER_ALLOW_LOST_KEYS:-}
  PINLEDGER_LOG_FORMAT: ${PINLEDGER_LOG_FORMAT:-}
  PINLEDGER_METRICS_TOKEN: ${PINLEDGER_METRICS_TOKEN:-}
  PINLEDGER_OIDC_ISSUER: ${PINLEDGER_OIDC_ISSUER:-}
  PINLEDGER_OIDC_CLIENT_ID: ${PINLEDGER_OIDC_CLIENT_ID:-}
  PINLEDGER_OIDC_CLIENT_SECRET: ${PINLEDGER_OIDC_CLIENT_SECRET:-}
  PINLEDGER_OIDC_SCOPES: ${PINLEDGER_OIDC_SCOPES:-}
  PINLEDGER_OIDC_CLAIM: ${PINLEDGER_OIDC_CLAIM:-}
  PINLEDGER_OIDC_ADMINS: ${PINLEDGER_OIDC_ADMINS:-}
  PINLEDGER_OIDC_REVIEWERS: ${PINLEDGER_OIDC_REVIEWERS:-}
  PINLEDGER_OIDC_MEMBERS: ${PINLEDGER_OIDC_MEMBERS:-}
  PINLEDGER_OIDC_TEAMS: ${PINLEDGER_OIDC_TEAMS:-}

# Package indexes, if not the default ones. Unset variables aren't passed on.
x-indexes: &indexes
  NPM_CONFIG_REGISTRY:
  UV_DEFAULT_INDEX:

x-pinledger: &pinledger
  build: .
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp, "/data:uid=10001,mode=700"]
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
    environment:
      <<: [*settings, *indexes]
      PINLEDGER_SANDBOX_SOCKET: /run/sandbox/socket
    volumes: ["sandbox:/run/sandbox"]
    stop_grace_period: 45s # time to finish an OAuth refresh, whose token may rotate
    healthcheck: *heartbeat

  beat:
    <<: *pinledger
    command: [pinledger, beat, --heartbeat, heartbeat]
    healthcheck: *heartbeat

  # Installs and runs submitted packages. It holds no key, and its network has no database or broker.
  # Only this container is less confined, because bubblewrap needs user namespaces and mounts.
  sandbox:
    <<: *pinledger
    command: [pinledger, sandbox, --socket, socket]
    working_dir: /run/sandbox
    environment:
      <<: *indexes
      PINLEDGER_ALLOWED_NETWORKS: ${PINLEDGER_ALLOWED_NETWORKS:-}
      XDG_CACHE_HOME: /cache
    depends_on: {}
    networks: [sandbox]
    volumes: ["sandbox:/run/sandbox", "packages:/cache"]
    security_opt: ["no-new-privileges:true", "seccomp:unconfined", "apparmor:unconfined"]
    mem_limit: 4g
    pids_limit: 1024
    healthcheck:
      <<: *timing
      timeout: 15s
      test: [CMD, pinledger, sandbox, --socket, socket, --check]

networks:
  sandbox:

volumes:
  sandbox:
  packages:
  postgres:
