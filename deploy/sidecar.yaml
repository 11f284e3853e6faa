# The gateway beside an agent, in one pod (Kubernetes 1.29 or later).
#
# The two share a network, so nothing here MAKES the agent use the proxy: this judges and records
# an agent that honours HTTPS_PROXY. For one that you do not trust, use the chart.
#
# Put in your two images, and make a Secret `egressgate` with audit-key, master-key and agent-key.
apiVersion: v1
kind: ConfigMap
metadata:
  name: agent-egressgate
data:
  egressgate.toml: |
    [policies.default]
    allow = ["example.com"]

    [clients.agent]
    key = "file:/etc/egressgate-secrets/agent-key"

    [audit]
    key = "file:/etc/egressgate-secrets/audit-key"

    [secrets]
    master_key = "file:/etc/egressgate-secrets/master-key"
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent
spec:
  serviceName: agent
  selector:
    matchLabels: {app.kubernetes.io/name: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agent}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: gateway
          image: YOUR_GATEWAY_IMAGE
          restartPolicy: Always # starts before the agent, and stops after it
          securityContext:
            runAsUser: 10001
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - {name: EGRESSGATE_CONFIG, value: /etc/egressgate/egressgate.toml}
            - {name: EGRESSGATE_SERVER__API, value: "127.0.0.1:8080"}
            - {name: EGRESSGATE_SERVER__PROXY, value: "127.0.0.1:8090"}
          # The kubelet's own HTTP probes cannot reach loopback.
          startupProbe:
            exec: {command: [curl, -fsS, "http://127.0.0.1:8080/readyz"]}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            exec: {command: [curl, -fsS, "http://127.0.0.1:8080/healthz"]}
            timeoutSeconds: 5
          volumeMounts:
            - {name: journal, mountPath: /var/lib/egressgate}
            - {name: gateway-tmp, mountPath: /tmp}
            - {name: settings, mountPath: /etc/egressgate, readOnly: true}
            - {name: secrets, mountPath: /etc/egressgate-secrets, readOnly: true}
      containers:
        - name: agent
          image: YOUR_AGENT_IMAGE
          securityContext:
            runAsUser: 10003
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - name: EGRESSGATE_API_KEY
              valueFrom:
                secretKeyRef: {name: egressgate, key: agent-key}
            - {name: EGRESSGATE_URL, value: "http://127.0.0.1:8080"}
            - {name: HTTPS_PROXY, value: "http://agent:$(EGRESSGATE_API_KEY)@127.0.0.1:8090"}
            - {name: HTTP_PROXY, value: $(HTTPS_PROXY)}
            - {name: https_proxy, value: $(HTTPS_PROXY)}
            - {name: http_proxy, value: $(HTTPS_PROXY)}
          volumeMounts:
            - {name: agent-tmp, mountPath: /tmp}
      volumes:
        - {name: gateway-tmp, emptyDir: {}}
        - {name: agent-tmp, emptyDir: {}}
        - {name: settings, configMap: {name: agent-egressgate}}
        - {name: secrets, secret: {secretName: egressgate, defaultMode: 288}} # 0440
  volumeClaimTemplates:
    - metadata: {name: journal}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 5Gi}}
