# A whole installation on one machine. docs/how-to/deployment.md says how to write the .env file that it needs.
name: turnkeep

x-turnkeep: &turnkeep
  image: turnkeep
  pull_policy: never
  build: { context: .., dockerfile: docker/Dockerfile }
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgresql://turnkeep:${POSTGRES_PASSWORD:?set it in docker/.env}@postgres:5432/turnkeep
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in docker/.env}@redis:6379/0
    TURNKEEP_SECRET_KEY: ${TURNKEEP_SECRET_KEY:?set it in docker/.env}
    TURNKEEP_FLOWER_PASSWORD: ${TURNKEEP_FLOWER_PASSWORD:?set it in docker/.env}
  ulimits:
    nofile: 65536
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-check: &check
  interval: 30s
  timeout: 10s
  retries: 3
  start_period: 60s
  start_interval: 2s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    stop_grace_period: 60s
    environment:
      POSTGRES_USER: turnkeep
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      <<: *check
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, turnkeep]

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?set it in docker/.env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in docker/.env}
    volumes: [redis:/data]
    healthcheck:
      <<: *check
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  migrate:
    <<: *turnkeep
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: *turnkeep
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]
    stop_grace_period: 20s # the API gives requests 15 s
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

  worker:
    <<: *turnkeep
    command: [worker]
    stop_grace_period: 135s # more than TURNKEEP_DRAIN_SECONDS
    healthcheck:
      <<: *check
      test: [CMD, turnkeep, status, --here, worker]

  beat:
    <<: *turnkeep
    command: [beat]
    healthcheck:
      <<: *check
      test: [CMD, turnkeep, status, --here, beat]

  flower:
    <<: *turnkeep
    command: [flower, --host, 0.0.0.0, --port, "5555"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]

volumes:
  postgres:
  redis:
