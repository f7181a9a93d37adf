apiVersion: apps/v1
kind: Deployment
metadata:
  name: regraft-worker
spec:
  replicas: 1
  selector:
    matchLabels: { app: regraft-worker }
  template:
    metadata:
      labels: { app: regraft-worker }
    spec:
      # Or the Service `regraft` would set REGRAFT_PORT=tcp://..., which is a setting of ours.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40 # above REGRAFT_DRAIN
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: tmp, emptyDir: {} }
      containers:
        - name: worker
          image: regraft:cpu # replace with the name that you pushed it under
          args: [worker]
          envFrom:
            - configMapRef: { name: regraft }
          env:
            - name: REDIS_PASSWORD
              valueFrom: { secretKeyRef: { name: regraft, key: redis-password } }
            - name: REGRAFT_STORE
              value: redis://:$(REDIS_PASSWORD)@regraft-redis:6379
            - name: AWS_ACCESS_KEY_ID
              valueFrom: { secretKeyRef: { name: regraft, key: aws-access-key-id } }
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: { secretKeyRef: { name: regraft, key: aws-secret-access-key } }
            - name: REGRAFT_HEARTBEAT
              value: /tmp/heartbeat
          # Not a liveness probe: the heartbeat stops with the store, which a restart cannot mend.
          readinessProbe:
            exec:
              command: [sh, -c, "find /tmp/heartbeat -mmin -1 | grep -q ."]
            timeoutSeconds: 5
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
