# docs/operations.md says what to do for each. To test them: promtool test rules alerts.test.yml

groups:
  - name: waybill
    rules:
      # Also when none can be scraped.
      - alert: WaybillDown
        expr: absent(waybill_orchestrator_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No orchestrator is ready"}

      # Every orchestrator reports the ledger's gauges, so they are never summed.
      - alert: WaybillOutboxStuck
        expr: max by (project) (waybill_outbox_lag_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Messages of {{ $labels.project }} do not reach the broker"}

      - alert: WaybillNoWorker
        expr: max by (project, agent) (waybill_ready_steps) > 0 and max by (project, agent) (waybill_workers) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Steps wait for {{ $labels.agent }}, which has no worker"}

      - alert: WaybillMailboxSlow
        expr: |-
          max by (project, agent) (waybill_mailbox_age_seconds) > 600
          and max by (project, agent) (waybill_workers) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A step has waited over ten minutes for a worker of {{ $labels.agent }}"}

      # It counts occasions, since one lost worker may hold many attempts.
      - alert: WaybillWorkersLost
        expr: sum by (project, agent) (changes(waybill_lease_expiries_total[30m])) >= 4
        labels: {severity: warning}
        annotations: {summary: "Workers of {{ $labels.agent }} keep falling silent"}

      - alert: WaybillStepsFailing
        expr: |-
          sum by (project, agent) (increase(waybill_transitions_total{state="FAILED"}[15m])) > 4
          and sum by (project, agent) (increase(waybill_transitions_total{state="FAILED"}[15m]))
            > sum by (project, agent) (increase(waybill_transitions_total{state=~"DONE|FAILED"}[15m])) / 4
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Over a quarter of the steps of {{ $labels.agent }} fail"}

      - alert: WaybillDeadLetters
        expr: max by (project) (waybill_dead_letters) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Project {{ $labels.project }} has dead letters"}

      - alert: WaybillSpendHigh
        expr: sum by (project) (increase(waybill_cost_usd_total[1h])) > 50
        labels: {severity: warning}
        annotations: {summary: "Project {{ $labels.project }} spent over 50 USD in an hour"}
