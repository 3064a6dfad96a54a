# docs/running.md explains this file. Put changes in docker-compose.override.yml.
name: spanscore

x-service: &service
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # which rotates its files

services:
  spanscore:
    <<: *service
    build: .
    command: [serve]
    user: "10001:10001"
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - "127.0.0.1:4318:4318" # OTLP/HTTP and the pages
      - "127.0.0.1:4317:4317" # OTLP/gRPC
    volumes:
      - data:/data
    env_file:
      - {path: .env, required: false}
    environment:
      SPANSCORE_TOKEN: >-
        ${SPANSCORE_TOKEN:?spanscore needs an admin token. Make one, and try again:
        echo "SPANSCORE_TOKEN=$$(openssl rand -hex 32)" >> .env}
      # These come from the shell too. Any other setting or key comes from .env.
      SPANSCORE_MEMBER_TOKEN:
      SPANSCORE_INGEST_TOKEN:
      SPANSCORE_PACK:
      JUDGE_MODEL:
      OLLAMA_API_BASE: ${OLLAMA_API_BASE:-http://ollama:11434}
      # The ports and the volume depend on these, whatever .env says for use outside Docker.
      SPANSCORE_HOST: 0.0.0.0
      SPANSCORE_PORT: "4318"
      SPANSCORE_GRPC_PORT: "4317"
      SPANSCORE_DB: /data/spanscore.duckdb
    healthcheck:
      test: >-
        curl --fail --silent --noproxy '*' http://127.0.0.1:4318/healthz ||
        curl --fail --silent --noproxy '*' --insecure https://127.0.0.1:4318/healthz
      interval: 10s
      timeout: 5s
      start_period: 60s

  demo:
    <<: *service
    profiles: [demo]
    build: .
    command: [demo, --to, "http://spanscore:4318"]
    environment:
      SPANSCORE_INGEST_TOKEN: ${SPANSCORE_INGEST_TOKEN:-${SPANSCORE_TOKEN:-}}
    depends_on:
      spanscore: {condition: service_healthy}

  ollama:
    <<: *service
    profiles: [ollama]
    image: ollama/ollama
    restart: unless-stopped
    volumes:
      - models:/root/.ollama
    healthcheck:
      test: [CMD, ollama, list]
      interval: 10s
      timeout: 5s
      start_period: 60s

  ollama-pull:
    <<: *service
    profiles: [ollama]
    image: ollama/ollama
    command: [pull, "${OLLAMA_MODEL:-llama3.2}"]
    environment:
      OLLAMA_HOST: http://ollama:11434
    depends_on:
      ollama: {condition: service_healthy}

volumes:
  data:
  models:
