apiVersion: apps/v1
kind: Deployment
metadata: {name: orchestrator}
spec:
  # One, since the artifacts are on a volume. With a bucket there may be several.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: orchestrator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: orchestrator}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: orchestrator
          image: waybill
          args: [orchestrator, --team, plan.yaml]
          env:
            - {name: WAYBILL_SECRETS_DIR, value: /secrets}
            - {name: WAYBILL_ADVERTISE_URL, value: "http://orchestrator:7600"}
          ports:
            - {name: http, containerPort: 7600}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: home, mountPath: /var/lib/waybill}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: secrets, secret: {secretName: waybill-orchestrator}}
        - {name: home, persistentVolumeClaim: {claimName: artifacts}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: artifacts}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata: {name: orchestrator}
spec:
  # While the broker is away it is not ready, but still takes plans and moves artifacts.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: orchestrator}
  ports:
    - {name: http, port: 7600}
