apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: waybill-agent}
spec:
  scaleTargetRef: {name: waybill-agent-AGENT}
  minReplicaCount: 0
  maxReplicaCount: 10
  pollingInterval: 5
  cooldownPeriod: 120
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Kubernetes cannot tell an idle pod from a busy one, so it only adds. KEDA itself removes them all, once no
        # step has been ready or running for the cooldown.
        scaleDown: {selectPolicy: Disabled}
  triggers:
    # From the ledger. A queue's length would not do: a request leaves its mailbox as soon as a worker takes it.
    - type: metrics-api
      authenticationRef: {name: waybill-backlog}
      metadata:
        url: http://orchestrator.NAMESPACE.svc:7600/v1/backlog
        valueLocation: agents.AGENT.backlog
        targetValue: "4"  # for each pod: the agent's `concurrency`
        authMode: bearer
