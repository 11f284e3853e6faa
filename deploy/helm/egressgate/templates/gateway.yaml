{{- $name := include "egressgate.name" . }}
{{- $labels := include "egressgate.labels" (list . "gateway") }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tlsSecretName) }}
{{- if and (gt (int .Values.replicas) 1) (not .Values.database.secretName) }}
{{- fail "replicas above 1 need database.secretName, or each would have its own keys and wallets" }}
{{- end }}
{{- if and (gt (int .Values.workers) 1) .Values.chrome.enabled }}
{{- fail "workers cannot share the listener for Chrome; raise replicas instead" }}
{{- end }}

{{- $namespaced := printf "%s.%s" $name .Release.Namespace }}
{{- $env := dict
  "EGRESSGATE_CONFIG" "/etc/egressgate/egressgate.toml"
  "EGRESSGATE_SERVER__API_NAMES" (printf "%s,%s,%s.svc,%s.svc.cluster.local" $name $namespaced $namespaced $namespaced)
  "EGRESSGATE_SERVER__WORKERS" (int .Values.workers)
  "EGRESSGATE_SERVER__DRAIN_SECONDS" (int .Values.drainSeconds)
  "EGRESSGATE_AUDIT__KEY" "file:/etc/egressgate-secrets/audit-key"
  "EGRESSGATE_SECRETS__MASTER_KEY" "file:/etc/egressgate-secrets/master-key"
}}
{{- if .Values.database.secretName }}
{{- $_ := set $env "EGRESSGATE_SERVER__DATABASE_URL" "env:DATABASE_URL" }}
{{- end }}
{{- if .Values.tlsSecretName }}
{{- $_ := set $env "EGRESSGATE_SERVER__TLS_CERT" "/etc/egressgate-tls/tls.crt" }}
{{- $_ := set $env "EGRESSGATE_SERVER__TLS_KEY" "/etc/egressgate-tls/tls.key" }}
{{- end }}
{{- if .Values.allowFrom.admin }}
{{- $_ := set $env "EGRESSGATE_SERVER__ADMIN" "0.0.0.0:8091" }}
{{- end }}
{{- if .Values.searxng.enabled }}
{{- $_ := set $env "EGRESSGATE_PROVIDERS__SEARXNG__ENDPOINT" (printf "http://%s-searxng:8080" $name) }}
{{- $_ := set $env "EGRESSGATE_PROVIDERS__SEARXNG__ENGINES" (join "," .Values.searxng.engines) }}
{{- if not (dig "roles" "search" nil (fromToml .Values.settings)) }}
{{- $_ := set $env "EGRESSGATE_ROLES__SEARCH" "searxng" }}
{{- end }}
{{- end }}
{{- if .Values.chrome.enabled }}
{{- $_ := set $env "EGRESSGATE_BROWSER__CDP_URL" (printf "http://%s-chrome-$(POD_INDEX).%s-chrome:9222" $name $name) }}
{{- $_ := set $env "EGRESSGATE_BROWSER__PROXY_LISTEN" "$(POD_IP):8092" }}
{{- /* Not the Service: a render's ticket is known only to the process that made it. */}}
{{- $_ := set $env "EGRESSGATE_BROWSER__PROXY_URL" "http://$(POD_IP):8092" }}
{{- end }}
{{- range .Values.extraEnv }}
{{- $_ := unset $env .name }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
data:
  egressgate.toml: {{ toJson .Values.settings }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations: {{ merge (dict "checksum/settings" (sha256sum .Values.settings)) .Values.podAnnotations | toJson }}
    spec:
      {{- include "egressgate.pod" (list . 10001) | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 20 }}
      containers:
        - name: gateway
          image: {{ required "image is required: build deploy/Dockerfile and push it" .Values.image | quote }}
          securityContext: {{- include "egressgate.confined" . | nindent 12 }}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: POD_INDEX
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
            {{- with .Values.database.secretName }}
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.database.key }}}
            {{- end }}
            {{- range $variable, $value := $env }}
            - {name: {{ $variable }}, value: {{ quote $value }}}
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          {{- with .Values.extraEnvFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - {name: api, containerPort: 8080}
            - {name: proxy, containerPort: 8090}
            {{- if .Values.allowFrom.admin }}
            - {name: admin, containerPort: 8091}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # New connections still come until every node has heard that the pod is going.
            preStop: {exec: {command: [sleep, "5"]}}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: journal, mountPath: /var/lib/egressgate}
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /etc/egressgate, readOnly: true}
            - {name: secrets, mountPath: /etc/egressgate-secrets, readOnly: true}
            {{- if .Values.tlsSecretName }}
            - {name: tls, mountPath: /etc/egressgate-tls, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: settings, configMap: {name: {{ $name }}}}
        - name: secrets
          secret:
            secretName: {{ required "secretName is required: a Secret with audit-key and master-key" .Values.secretName | quote }}
            defaultMode: 288 # 0440
        {{- with .Values.tlsSecretName }}
        - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 288}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: journal}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.journal.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ quote .Values.journal.size }}}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  type: ClusterIP
  selector: {{- $labels | nindent 4 }}
  ports: [{name: api, port: 8080, targetPort: api}]
---
# Apart from the API's, so that publishing that one never publishes the proxy.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-proxy
  labels: {{- $labels | nindent 4 }}
spec:
  type: ClusterIP
  selector: {{- $labels | nindent 4 }}
  ports: [{name: proxy, port: 8090, targetPort: proxy}]
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- end }}
