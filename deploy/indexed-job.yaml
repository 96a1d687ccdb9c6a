# `run` in eight shards. The claim calibrev-job must be ReadWriteMany, and hold cases.jsonl and the model's folder.
# A pod that is replaced resumes its shard's file. At the end: calibrev fit /job/traces-*.jsonl -o calibrator.json
apiVersion: batch/v1
kind: Job
metadata:
  name: calibrev-run
spec:
  completionMode: Indexed
  # Change this and the 8 in --shard together.
  completions: 8
  parallelism: 4
  backoffLimitPerIndex: 6
  podFailurePolicy:
    rules:
      # An eviction, a preemption or a drained node is no fault of the shard's.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # A retry may cure this, such as a full disk. The pause before each one doubles.
      - action: Count
        onExitCodes: {containerName: run, operator: In, values: [3]}
      # Bad input fails the same way each time.
      - action: FailJob
        onExitCodes: {containerName: run, operator: In, values: [2]}
  template:
    metadata:
      labels: {app: calibrev-run}
    spec:
      restartPolicy: Never
      enableServiceLinks: false
      # The tests execute model-written code, so the pod gets no credentials and no network.
      automountServiceAccountToken: false
      securityContext: {fsGroup: 10001}
      containers:
        - name: run
          image: calibrev
          imagePullPolicy: IfNotPresent
          env:
            - name: SHARD
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
          args:
            - run
            - /job/cases.jsonl
            - --output=/job/traces-$(SHARD).jsonl
            - --shard=$(SHARD)/8
            - --model=/job/model
            - --threads=4
            - --no-text
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {memory: 8Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /job}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: job
          persistentVolumeClaim: {claimName: calibrev-job}
        - name: scratch
          emptyDir: {}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: calibrev-run
spec:
  podSelector:
    matchLabels: {app: calibrev-run}
  policyTypes: [Ingress, Egress]
