# This token reads the backlog and the metrics, and nothing else.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: waybill-backlog}
spec:
  secretTargetRef:
    - {parameter: token, name: waybill-metrics, key: orchestrator}
