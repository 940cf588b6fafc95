apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis}
spec:
  serviceName: redis
  selector:
    matchLabels: {app.kubernetes.io/name: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: redis}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: redis
          image: redis:8
          args: [redis-server, /secrets/redis.conf]
          readinessProbe: {tcpSocket: {port: 6379}}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: secrets, secret: {secretName: waybill-redis}}
        - {name: data, emptyDir: {}}  # it holds only heartbeats
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec:
  selector: {app.kubernetes.io/name: redis}
  ports:
    - {port: 6379}
