apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres}
spec:
  serviceName: postgres
  selector:
    matchLabels: {app.kubernetes.io/name: postgres}
  template:
    metadata:
      labels: {app.kubernetes.io/name: postgres}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: postgres
          image: postgres:17
          env:
            - {name: POSTGRES_USER, value: waybill}
            - {name: POSTGRES_PASSWORD_FILE, value: /secrets/password}
            - {name: PGDATA, value: /var/lib/postgresql/data/ledger}  # a new volume may hold lost+found
          readinessProbe: {exec: {command: [pg_isready, --host=127.0.0.1, --username=waybill]}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: data, mountPath: /var/lib/postgresql/data}
      volumes:
        - {name: secrets, secret: {secretName: waybill-postgres}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata: {name: postgres}
spec:
  selector: {app.kubernetes.io/name: postgres}
  ports:
    - {port: 5432}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: postgres}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: postgres}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: orchestrator}
