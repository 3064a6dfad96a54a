# docs/running.md explains this file. Put changes in docker-compose.override.yml.
name: spanscore

x-service: &service
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # which rotates its files

x-in-cluster: &in-cluster
  <<: *service
  profiles: [cluster]
  build: {context: ., args: {EXTRAS: "[cluster]"}}
  user: "10001:10001"
  restart: unless-stopped
  stop_grace_period: 30s

x-s3: &s3
  AWS_ENDPOINT_URL_S3: http://s3:8333
  AWS_ACCESS_KEY_ID: spanscore
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:-only-for-this-network}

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
    environment: &settings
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
    healthcheck: &listens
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

  # The profile `cluster`, which docs/scale.md explains. Dask and S3 have no published port.
  coordinator:
    <<: *in-cluster
    command: [serve, --coordinator, --cluster, "tcp://scheduler:8786", --allow-host, "localhost:4328"]
    ports: ["127.0.0.1:4328:4318", "127.0.0.1:4327:4317"]
    volumes:
      - uploads:/data
    env_file:
      - {path: .env, required: false}
    environment: &lake-settings
      <<: [*settings, *s3]
      SPANSCORE_DB: s3://traces/spanscore
    healthcheck: *listens
    depends_on:
      s3: {condition: service_healthy}
      worker: {condition: service_started}

  collector:
    <<: *in-cluster
    command: [serve]
    ports: ["127.0.0.1:4338:4318", "127.0.0.1:4337:4317"]
    env_file:
      - {path: .env, required: false}
    environment: *lake-settings
    healthcheck: *listens
    depends_on:
      s3: {condition: service_healthy}

  scheduler:
    <<: *in-cluster
    entrypoint: [dask]
    command: >-
      scheduler --host scheduler --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0

  worker:
    <<: *in-cluster
    entrypoint: [dask]
    command: >-
      worker tcp://scheduler:8786 --nthreads 1 --local-directory /tmp
      --no-dashboard --dashboard-address 127.0.0.1:0
    deploy: {replicas: 2}
    environment: *s3
    depends_on: [scheduler]

  s3:
    <<: *service
    profiles: [cluster]
    image: chrislusf/seaweedfs:4.18
    user: "1000:1000"
    restart: unless-stopped
    entrypoint: [weed]
    # Only its S3 port asks for a key, so the others stay on the container's loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0
      -master.peers=none -master.volumeSizeLimitMB=1024 -volume.max=0
    environment: *s3
    volumes:
      - lake:/data
    healthcheck: # which makes the bucket, if it is not there
      test: >-
        ask() { curl --fail --silent --noproxy '*' --aws-sigv4 aws:amz:us-east-1:s3
        --user "$$AWS_ACCESS_KEY_ID:$$AWS_SECRET_ACCESS_KEY" "$$@" http://127.0.0.1:8333/traces; };
        ask --head || ask --request PUT
      interval: 5s
      timeout: 5s
      start_period: 60s

volumes:
  data:
  models:
  uploads:
  lake:
