# docker compose up -d                       one service on SQLite, at 127.0.0.1:8000
# docker compose exec larkface cat api-key   the key, made on the first start
# docker compose up -d replica-1 replica-2   two replicas on PostgreSQL, at ports 8001 and 8002

x-service: &service
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than the service takes to finish the requests in flight.
  stop_grace_period: 30s

x-replica: &replica
  <<: *service
  profiles: [replicas]
  environment:
    LARKFACE_DATABASE_URL: postgresql://larkface@/larkface?host=/run/postgresql
    LARKFACE_WORKERS: "1"
  volumes:
    - data:/data
    - postgres-socket:/run/postgresql
  depends_on:
    postgres:
      condition: service_healthy

services:
  larkface:
    <<: *service
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - data:/data

  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8002:8000"]

  postgres:
    # Another major version cannot open this volume: move the gallery with `export` and `import`.
    image: postgres:17-bookworm
    profiles: [replicas]
    restart: unless-stopped
    # It has no network, so it needs no password: only the replicas share its socket.
    network_mode: none
    environment:
      POSTGRES_USER: larkface
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      # The data path of images up to 17. From 18 it is /var/lib/postgresql.
      - postgres-data:/var/lib/postgresql/data
      - postgres-socket:/run/postgresql
    healthcheck:
      # Over TCP, which the temporary server of a first start does not answer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=larkface]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres-data:
  postgres-socket:
