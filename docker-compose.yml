# A fleet that serves the demo's team, examples/audit/plan.yaml. docs/operations.md has the rest.
#
#   docker compose up --detach --wait
#   docker compose exec orchestrator waybill console     # prints a link that signs in
#   docker compose exec orchestrator sh -c 'waybill wait "$(waybill submit plan.yaml)"'
#   docker compose up --detach --wait --scale complexity=3

name: waybill

x-waybill: &waybill
  image: waybill:local
  pull_policy: never  # it is built here, and the name is not ours in any registry
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

x-checks: &checks
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 2m

x-ready: &ready
  <<: *checks
  test:
    - CMD-SHELL
    - >-
      python -IS -c "import http.client as http; to = http.HTTPConnection('127.0.0.1:7600'); to.request('GET', '/readyz');
      answer = to.getresponse(); print(answer.read().decode()); raise SystemExit(answer.status != 200)"

x-service: &service
  restart: unless-stopped
  logging: {options: {max-size: 20m, max-file: "5"}}
  depends_on:
    secrets: {condition: service_completed_successfully}

x-worker: &worker
  <<: [*waybill, *service]
  environment:
    WAYBILL_SECRETS_DIR: /secrets
    WAYBILL_WORKER_LISTEN: 0.0.0.0:7600
  healthcheck: *ready
  # A stopped worker finishes its steps, and an attempt may take 6 hours. An idle one exits at once.
  stop_grace_period: 6h5m
  networks:
    default: {aliases: [workers]}
  # A worker needs these to settle its last steps. With `restart`, it is stopped before any of them is replaced;
  # otherwise an upgrade would wait for a drain that waits for the upgrade.
  depends_on:
    secrets: {condition: service_completed_successfully, restart: true}
    postgres: {condition: service_healthy, restart: true}
    rabbitmq: {condition: service_healthy, restart: true}
    orchestrator: {condition: service_healthy, restart: true}

services:
  # Makes what is missing, and exits. Each volume is mounted by one service besides.
  secrets:
    <<: *waybill
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [secrets, /secrets, --team, plan.yaml]
    user: "0"  # new volumes are root's
    network_mode: none
    volumes:
      - postgres-secrets:/secrets/postgres
      - rabbitmq-secrets:/secrets/rabbitmq
      - redis-secrets:/secrets/redis
      - orchestrator-secrets:/secrets/orchestrator
      - metrics-secrets:/secrets/metrics
      - lister-secrets:/secrets/agents/lister
      - complexity-secrets:/secrets/agents/complexity
      - cycles-secrets:/secrets/agents/cycles
      - risks-secrets:/secrets/agents/risks
      - docstrings-secrets:/secrets/agents/docstrings
      - comments-secrets:/secrets/agents/comments
      - writer-secrets:/secrets/agents/writer
      - checker-secrets:/secrets/agents/checker

  postgres:
    <<: *service
    image: postgres:17
    entrypoint: [sh, -c, 'POSTGRES_PASSWORD=$$(cat /secrets/password) exec docker-entrypoint.sh postgres']
    environment: {POSTGRES_USER: waybill}
    volumes: [postgres-secrets:/secrets:ro, ledger:/var/lib/postgresql/data]
    networks: [ledger]
    shm_size: 256m
    stop_grace_period: 1m
    # Over TCP, since the server that a first start sets up with answers only on its socket.
    healthcheck: {<<: *checks, test: [CMD, pg_isready, --host=127.0.0.1, --username=waybill]}

  rabbitmq:
    <<: *service
    image: rabbitmq:4-management
    hostname: rabbitmq  # its data is kept under this name
    environment: {RABBITMQ_CONFIG_FILE: /secrets/rabbitmq.conf}
    # In a line, so that Compose replaces one at a time. Of two at once, only one may wait for the workers' drain.
    depends_on:
      secrets: {condition: service_completed_successfully}
      postgres: {condition: service_started}
    volumes: [rabbitmq-secrets:/secrets:ro, mailboxes:/var/lib/rabbitmq]
    stop_grace_period: 1m
    # It opens this port last. Its own tools would each start an Erlang node, and could leave a cookie of root's.
    healthcheck: {<<: *checks, test: [CMD-SHELL, "bash -c ': < /dev/tcp/127.0.0.1/5672'"]}

  redis:
    <<: *service
    image: redis:8
    command: [redis-server, /secrets/redis.conf]
    volumes: [redis-secrets:/secrets:ro]
    tmpfs: [/data]  # it holds only heartbeats
    healthcheck: {<<: *checks, test: [CMD-SHELL, "redis-cli ping | grep PONG"]}

  orchestrator:
    <<: [*waybill, *service]
    command: [orchestrator, --team, plan.yaml]
    environment:
      WAYBILL_SECRETS_DIR: /secrets
      WAYBILL_ADVERTISE_URL: http://orchestrator:7600
    volumes: [orchestrator-secrets:/secrets:ro, artifacts:/var/lib/waybill]
    networks: [default, ledger]
    ports: ["127.0.0.1:${CONSOLE_PORT:-7600}:7600"]
    healthcheck: *ready
    stop_grace_period: 30s
    depends_on:
      postgres: {condition: service_healthy}
      rabbitmq: {condition: service_healthy}
      redis: {condition: service_healthy}

  lister:
    <<: *worker
    command: [worker, --team, plan.yaml, --agent, lister]
    volumes: [lister-secrets:/secrets:ro]

  complexity:
    <<: *worker
    command: [worker, --team, plan.yaml, --agent, complexity]
    volumes: [complexity-secrets:/secrets:ro]

  cycles:
    <<: *worker
    command: [worker, --team, plan.yaml, --agent, cycles]
    volumes: [cycles-secrets:/secrets:ro]

  risks:
    <<: *worker
    command: [worker, --team, plan.yaml, --agent, risks]
    volumes: [risks-secrets:/secrets:ro]

  docstrings:
    <<: *worker
    command: [worker, --team, plan.yaml, --agent, docstrings]
    volumes: [docstrings-secrets:/secrets:ro]

  comments:
    <<: *worker
    command: [worker, --team, plan.yaml, --agent, comments]
    volumes: [comments-secrets:/secrets:ro]

  writer:
    <<: *worker
    command: [worker, --team, plan.yaml, --agent, writer]
    volumes: [writer-secrets:/secrets:ro]

  checker:
    <<: *worker
    command: [worker, --team, plan.yaml, --agent, checker]
    volumes: [checker-secrets:/secrets:ro]

  prometheus:
    <<: *service
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    volumes: [metrics-secrets:/secrets:ro, ./deploy/prometheus:/etc/prometheus:ro, metrics:/prometheus]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    healthcheck: {<<: *checks, test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]}

networks:
  default:
  ledger: {internal: true}  # no worker is on it

volumes:
  ledger:
  artifacts:
  mailboxes:
  metrics:
  postgres-secrets:
  rabbitmq-secrets:
  redis-secrets:
  orchestrator-secrets:
  metrics-secrets:
  lister-secrets:
  complexity-secrets:
  cycles-secrets:
  risks-secrets:
  docstrings-secrets:
  comments-secrets:
  writer-secrets:
  checker-secrets:
