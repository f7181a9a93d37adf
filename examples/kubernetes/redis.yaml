apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: regraft-redis
spec:
  serviceName: regraft-redis
  replicas: 1 # a second would be another, empty store
  selector:
    matchLabels: { app: regraft-redis }
  template:
    metadata:
      labels: { app: regraft-redis }
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999 # the image's `redis`
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: redis
          image: redis:7.4
          args: [
            redis-server, --port, "6379", --dir, /data, --requirepass, $(REDISCLI_AUTH),
            --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction,
          ]
          env:
            - name: REDISCLI_AUTH # where the probe's redis-cli looks for the password
              valueFrom: { secretKeyRef: { name: regraft, key: redis-password } }
          ports:
            - { name: redis, containerPort: 6379 }
          readinessProbe:
            exec:
              command: [redis-cli, -e, -p, "6379", ping]
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 5Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: regraft-redis
spec:
  clusterIP: None
  selector: { app: regraft-redis }
  ports:
    - { name: redis, port: 6379, targetPort: redis }
