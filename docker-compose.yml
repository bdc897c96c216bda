# A schedule with a Prefect server and a Dask cluster of its own. docs/schedules.md says how to start it.
name: ifsce

x-ifsce: &ifsce
  build: .
  user: ${IFSCE_UID:-1000}:${IFSCE_GID:-1000}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# The flow and the workers see the files at the same paths. A folder that Docker made would belong to root.
x-files: &files
  - type: bind
    source: ${IFSCE_INPUT:-./photos}
    target: /data/input
    read_only: true
    bind: {create_host_path: false}
  - type: bind
    source: ${IFSCE_OUT:-./results}
    target: /data/out
    bind: {create_host_path: false}

x-checks: &checks
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 3m

services:
  postgres:
    image: postgres:17-bookworm
    user: postgres
    restart: unless-stopped
    command: [postgres]
    environment:
      POSTGRES_USER: prefect
      POSTGRES_DB: prefect
      POSTGRES_PASSWORD: &database-password ${IFSCE_DATABASE_PASSWORD:?put it in .env, as docs/schedules.md shows}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      <<: *checks
      # Over TCP, since the server that first makes the database listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, prefect]

  prefect:
    <<: *ifsce
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PREFECT_SERVER_API_AUTH_STRING: &prefect-password ifsce:${IFSCE_PASSWORD:?put it in .env, as docs/schedules.md shows}
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: none
      PREFECT_SERVER_DATABASE_DRIVER: postgresql+asyncpg
      PREFECT_SERVER_DATABASE_HOST: postgres
      PREFECT_SERVER_DATABASE_PORT: "5432"
      PREFECT_SERVER_DATABASE_NAME: prefect
      PREFECT_SERVER_DATABASE_USER: prefect
      PREFECT_SERVER_DATABASE_PASSWORD: *database-password
      PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED: events,flow_runs
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /home/ifsce/ui
    ports: ["127.0.0.1:${IFSCE_PORT:-4200}:4200"]
    networks: [database, prefect]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/ready')"]

  # Dask runs any code that it is sent, so no port of it is published.
  scheduler:
    <<: *ifsce
    command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    networks: [dask]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]

  # Batches are sized to fit, and no result stays on a worker, so Dask's memory limit could only pause it.
  worker:
    <<: *ifsce
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --memory-limit, "0", --no-dashboard, --dashboard-address, "127.0.0.1:8790"]
    volumes: *files
    networks: [dask]
    deploy:
      replicas: ${IFSCE_WORKERS:-2}
    depends_on:
      scheduler: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8790/health')"]

  flow:
    <<: *ifsce
    command: >-
      ifsce serve /data/input --out /data/out --scheduler tcp://scheduler:8786
      ${IFSCE_SCHEDULE:---every 600} ${IFSCE_SETTINGS:-}
    environment:
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: *prefect-password
      PREFECT_UI_URL: http://127.0.0.1:${IFSCE_PORT:-4200}
      TZ: ${TZ:-UTC}
    volumes: *files
    networks: [prefect, dask]
    stop_grace_period: 30s
    depends_on:
      prefect: {condition: service_healthy}
      worker: {condition: service_healthy}
    healthcheck:
      <<: *checks
      # Prefect calls a deployment ready for as long as `serve` keeps asking for its runs.
      test:
        - CMD
        - python
        - -c
        - |
          import os, httpx
          login = tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":", 1))
          answer = httpx.post(os.environ["PREFECT_API_URL"] + "/deployments/filter", auth=login)
          assert any(each["status"] == "READY" and not each["paused"] for each in answer.json())

volumes:
  database:

networks:
  database: {internal: true}
  prefect:
  dask:
