# UNTRIED: no Kubernetes cluster has run this file.
#
# Three instances of apps/parentchild, with one standby for each task. Set the
# image, the addresses and the sizes. docs/production.md gives the reasons.

apiVersion: v1
kind: Service
metadata:
  name: parentchild
spec:
  clusterIP: None
  # An instance that restores one task still runs others, and must stay reachable.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: parentchild
  ports:
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: parentchild
spec:
  serviceName: parentchild
  replicas: 3
  # Start together, so that the first does not restore every task.
  podManagementPolicy: Parallel
  # Time for the other instances to rebuild their standbys before the next one stops.
  minReadySeconds: 30
  selector:
    matchLabels:
      app.kubernetes.io/name: parentchild
  template:
    metadata:
      labels:
        app.kubernetes.io/name: parentchild
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      # A clean stop gives its last commit up to 10 s, and then saves the stores.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: parentchild
      containers:
        - name: parentchild
          image: parentchild:1
          args:
            - --brokers=kafka:9092
            - --registry=http://schema-registry:8081
            - --instance-id=$(POD_NAME)
            - --standbys=1
            - --replication-factor=3
            - --topic-config=min.insync.replicas=2
            - --memory=1024
            - --http=:8080
            - --address=http://$(POD_NAME).parentchild:8080
            # For TLS and SASL; see docs/security.md.
            # - --client-properties=/etc/weir/client.properties
            # To answer queries; see docs/queries.md.
            # - --serve-tables
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: http, containerPort: 8080}
          # /healthz stays well through a restore, so no startup probe is needed.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 1536Mi}
            # Go takes its number of threads from the CPU limit, and weir its workers.
            limits: {cpu: "2", memory: 1536Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/weir}
            - {name: client, mountPath: /etc/weir, readOnly: true}
      volumes:
        - name: client
          secret: {secretName: parentchild-client, optional: true}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: parentchild
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: parentchild
