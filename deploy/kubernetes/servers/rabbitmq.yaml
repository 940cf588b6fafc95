apiVersion: apps/v1
kind: StatefulSet
metadata: {name: rabbitmq}
spec:
  serviceName: rabbitmq
  selector:
    matchLabels: {app.kubernetes.io/name: rabbitmq}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rabbitmq}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: rabbitmq
          image: rabbitmq:4-management
          env:
            - {name: RABBITMQ_CONFIG_FILE, value: /secrets/rabbitmq.conf}
          readinessProbe: {tcpSocket: {port: 5672}}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: data, mountPath: /var/lib/rabbitmq}
      volumes:
        - {name: secrets, secret: {secretName: waybill-rabbitmq}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata: {name: rabbitmq}
spec:
  selector: {app.kubernetes.io/name: rabbitmq}
  ports:
    - {port: 5672}
