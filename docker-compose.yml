# export ISLANDS_TOKEN=$(openssl rand -hex 32)
# docker compose up --build --detach --scale worker=4
x-islands: &islands
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 11m  # running calls have ten minutes to finish
  shm_size: 512m  # Ray's object store
  environment:
    ISLANDS_TOKEN: ${ISLANDS_TOKEN:?set ISLANDS_TOKEN to a long random secret}

services:
  controller:
    <<: *islands
    command: [islands, serve, --host, 0.0.0.0, --port, "8000", --data, /data, --workers, "0"]
    ports:
      - ${ISLANDS_PUBLISH:-127.0.0.1:8000}:8000
    volumes:
      - data:/data
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *islands
    command: [islands, worker, "http://controller:8000", --workers, "${ISLANDS_WORKERS:-1}"]
    depends_on:
      controller:
        condition: service_healthy

volumes:
  data:
