global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: waybill-orchestrator
    authorization: {credentials_file: /secrets/orchestrator}
    static_configs:
      - targets: ["orchestrator:7600"]

  # Every worker has the alias `workers`, so those that `--scale` adds are found too.
  - job_name: waybill-worker
    authorization: {credentials_file: /secrets/workers}
    dns_sd_configs:
      - {names: [workers], type: A, port: 7600}
