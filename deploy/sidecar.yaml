# calibrev beside your service, which reaches it at http://127.0.0.1:8765. Needs Kubernetes 1.29.
#
#   kubectl create secret generic calibrev --from-literal=key="$(openssl rand -hex 24)"
#   kubectl apply -f sidecar.yaml
#
# A StatefulSet, so that each pod keeps its own model cache, store and calibrators.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: repair-service
spec:
  serviceName: repair-service
  selector:
    matchLabels: {app: repair-service}
  template:
    metadata:
      labels: {app: repair-service}
    spec:
      # A Service named calibrev would otherwise set CALIBREV_PORT.
      enableServiceLinks: false
      # Longer than --request-timeout, so that a drain can finish.
      terminationGracePeriodSeconds: 150
      securityContext: {fsGroup: 10001}
      initContainers:
        # With this restart policy it is a sidecar: ready before your container starts, and stopped after it.
        - name: calibrev
          restartPolicy: Always
          image: calibrev
          imagePullPolicy: IfNotPresent
          # Probes and Prometheus come to the pod's address. The key guards the rest.
          args: [serve, --host=0.0.0.0, --threads=4, --parallel=2, --request-timeout=120, --store=/data/store.db, --calibrators=/data]
          env:
            - name: CALIBREV_API_KEY
              valueFrom:
                secretKeyRef: {name: calibrev, key: key}
          ports:
            - {name: calibrev, containerPort: 8765}
          # The first start downloads the model.
          startupProbe:
            httpGet: {path: /ready, port: 8765}
            periodSeconds: 5
            failureThreshold: 240
          readinessProbe:
            httpGet: {path: /ready, port: 8765}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: 8765}
            timeoutSeconds: 5
          # Enough for two revisions of the longest files, beside the weights and the cached prompts.
          resources:
            requests: {cpu: "4", memory: 14Gi}
            limits: {memory: 14Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: calibrev, mountPath: /data}
      containers:
        - name: service
          image: your-service
          env:
            - name: CALIBREV_API_KEY
              valueFrom:
                secretKeyRef: {name: calibrev, key: key}
  volumeClaimTemplates:
    - metadata: {name: calibrev}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
