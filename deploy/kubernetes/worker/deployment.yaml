# One agent's workers. naming/ fills in AGENT. There is no `replicas`, so that applying this undoes no scaling.
apiVersion: apps/v1
kind: Deployment
metadata: {name: waybill-agent}
spec:
  # All old pods drain at once, since they would reject the steps of an agent that has changed. Recreate would start
  # no new pod until the last of them had finished.
  strategy:
    rollingUpdate: {maxUnavailable: 100%}
  selector:
    matchLabels: {app.kubernetes.io/name: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: worker}
      annotations:
        # Node autoscalers cut a grace period short. These leave the node until KEDA has removed the pod.
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        karpenter.sh/do-not-disrupt: "true"
    spec:
      # A rollout or an eviction may pick a busy pod. On SIGTERM it takes nothing new and finishes its steps, and an
      # attempt may take 6 hours. An idle pod exits at once.
      terminationGracePeriodSeconds: 21900
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: waybill
          args: [worker, --team, plan.yaml, --agent, AGENT]
          env:
            - {name: WAYBILL_SECRETS_DIR, value: /secrets}
            - {name: WAYBILL_WORKER_LISTEN, value: "0.0.0.0:7600"}
          ports:
            - {name: http, containerPort: 7600}
          # /healthz passes during a drain and during a broker's outage, when a restart would only lose work.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: home, mountPath: /var/lib/waybill}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: secrets, secret: {secretName: waybill-agent-AGENT}}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
