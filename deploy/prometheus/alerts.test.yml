# promtool test rules alerts.test.yml

rule_files: [alerts.yml]

tests:
  - name: WaybillDown fires
    interval: 1m
    input_series:
      - {series: 'waybill_orchestrator_ready{project="shop",instance="a"}', values: 0x60}
    alert_rule_test:
      - alertname: WaybillDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 'No orchestrator is ready'}

  - name: WaybillDown is quiet when one of two is ready
    interval: 1m
    input_series:
      - {series: 'waybill_orchestrator_ready{project="shop",instance="a"}', values: 0x60}
      - {series: 'waybill_orchestrator_ready{project="shop",instance="b"}', values: 1x60}
    alert_rule_test:
      - {alertname: WaybillDown, eval_time: 40m, exp_alerts: []}

  - name: WaybillDown fires when none is scraped
    interval: 1m
    input_series:
      - {series: 'up{job="waybill-orchestrator"}', values: 0x60}
    alert_rule_test:
      - alertname: WaybillDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 'No orchestrator is ready'}

  - name: WaybillOutboxStuck fires
    interval: 1m
    input_series:
      - {series: 'waybill_outbox_lag_seconds{project="shop"}', values: 0+60x60}
    alert_rule_test:
      - alertname: WaybillOutboxStuck
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, project: shop}
            exp_annotations: {summary: 'Messages of shop do not reach the broker'}

  - name: WaybillOutboxStuck is quiet when the lag is short
    interval: 1m
    input_series:
      - {series: 'waybill_outbox_lag_seconds{project="shop"}', values: 2x60}
    alert_rule_test:
      - {alertname: WaybillOutboxStuck, eval_time: 40m, exp_alerts: []}

  - name: WaybillNoWorker fires
    interval: 1m
    input_series:
      - {series: 'waybill_ready_steps{project="shop",agent="coder"}', values: 3x60}
      - {series: 'waybill_workers{project="shop",agent="coder"}', values: 0x60}
    alert_rule_test:
      - alertname: WaybillNoWorker
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, project: shop, agent: coder}
            exp_annotations: {summary: 'Steps wait for coder, which has no worker'}

  - name: WaybillNoWorker is quiet when an idle agent is scaled to zero
    interval: 1m
    input_series:
      - {series: 'waybill_ready_steps{project="shop",agent="coder"}', values: 0x60}
      - {series: 'waybill_workers{project="shop",agent="coder"}', values: 0x60}
    alert_rule_test:
      - {alertname: WaybillNoWorker, eval_time: 40m, exp_alerts: []}

  - name: WaybillMailboxSlow fires
    interval: 1m
    input_series:
      - {series: 'waybill_mailbox_age_seconds{project="shop",agent="coder"}', values: 0+60x60}
      - {series: 'waybill_workers{project="shop",agent="coder"}', values: 2x60}
    alert_rule_test:
      - alertname: WaybillMailboxSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, project: shop, agent: coder}
            exp_annotations: {summary: 'A step has waited over ten minutes for a worker of coder'}

  - name: WaybillMailboxSlow is quiet when the lack of a worker has its own alert
    interval: 1m
    input_series:
      - {series: 'waybill_mailbox_age_seconds{project="shop",agent="coder"}', values: 0+60x60}
      - {series: 'waybill_workers{project="shop",agent="coder"}', values: 0x60}
    alert_rule_test:
      - {alertname: WaybillMailboxSlow, eval_time: 40m, exp_alerts: []}

  - name: WaybillWorkersLost fires
    interval: 1m
    input_series:
      - {series: 'waybill_lease_expiries_total{project="shop",agent="coder"}', values: 0+1x60}
    alert_rule_test:
      - alertname: WaybillWorkersLost
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, project: shop, agent: coder}
            exp_annotations: {summary: 'Workers of coder keep falling silent'}

  - name: WaybillWorkersLost is quiet when one worker dies with four steps
    interval: 1m
    input_series:
      - {series: 'waybill_lease_expiries_total{project="shop",agent="coder"}', values: 0x25 4x35}
    alert_rule_test:
      - {alertname: WaybillWorkersLost, eval_time: 40m, exp_alerts: []}

  - name: WaybillStepsFailing fires
    interval: 1m
    input_series:
      - {series: 'waybill_transitions_total{project="shop",agent="coder",state="FAILED"}', values: 0+2x60}
      - {series: 'waybill_transitions_total{project="shop",agent="coder",state="DONE"}', values: 0+2x60}
    alert_rule_test:
      - alertname: WaybillStepsFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, project: shop, agent: coder}
            exp_annotations: {summary: 'Over a quarter of the steps of coder fail'}

  - name: WaybillStepsFailing is quiet when few of many fail
    interval: 1m
    input_series:
      - {series: 'waybill_transitions_total{project="shop",agent="coder",state="FAILED"}', values: 0+2x60}
      - {series: 'waybill_transitions_total{project="shop",agent="coder",state="DONE"}', values: 0+50x60}
    alert_rule_test:
      - {alertname: WaybillStepsFailing, eval_time: 40m, exp_alerts: []}

  - name: WaybillDeadLetters fires
    interval: 1m
    input_series:
      - {series: 'waybill_dead_letters{project="shop"}', values: 1x60}
    alert_rule_test:
      - alertname: WaybillDeadLetters
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, project: shop}
            exp_annotations: {summary: 'Project shop has dead letters'}

  - name: WaybillDeadLetters is quiet when they were retried
    interval: 1m
    input_series:
      - {series: 'waybill_dead_letters{project="shop"}', values: 1x20 0x40}
    alert_rule_test:
      - {alertname: WaybillDeadLetters, eval_time: 40m, exp_alerts: []}

  - name: WaybillSpendHigh fires
    interval: 1m
    input_series:
      - {series: 'waybill_cost_usd_total{project="shop",agent="coder"}', values: 0+2x60}
    alert_rule_test:
      - alertname: WaybillSpendHigh
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, project: shop}
            exp_annotations: {summary: 'Project shop spent over 50 USD in an hour'}

  - name: WaybillSpendHigh is quiet when a restart resets the counter
    interval: 1m
    input_series:
      - {series: 'waybill_cost_usd_total{project="shop",agent="coder"}', values: 900x15 0+0.5x45}
    alert_rule_test:
      - {alertname: WaybillSpendHigh, eval_time: 40m, exp_alerts: []}
