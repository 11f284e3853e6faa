{{- if .Values.searxng.enabled }}
{{- $name := printf "%s-searxng" (include "egressgate.name" .) }}
{{- $labels := include "egressgate.labels" (list . "searxng") }}
{{- $settings := .Files.Get "files/searxng.yml" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
data:
  settings.yml: {{ toJson $settings }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations: {checksum/settings: {{ sha256sum $settings | quote }}}
    spec:
      {{- include "egressgate.pod" (list . 977) | nindent 6 }}
      containers:
        - name: searxng
          image: {{ quote .Values.searxng.image }}
          securityContext: {{- include "egressgate.confined" . | nindent 12 }}
          env:
            - name: SEARXNG_SECRET
              valueFrom:
                secretKeyRef: {name: {{ quote .Values.secretName }}, key: searxng-secret}
          ports: [{name: http, containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 30
            timeoutSeconds: 5
          resources: {{ toJson .Values.searxng.resources }}
          volumeMounts:
            - {name: settings, mountPath: /etc/searxng, readOnly: true}
            - {name: cache, mountPath: /var/cache/searxng}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: {{ $name }}}}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  type: ClusterIP
  selector: {{- $labels | nindent 4 }}
  ports: [{name: http, port: 8080, targetPort: http}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- $labels | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8080}]
      from:
        - podSelector:
            matchLabels: {{- include "egressgate.labels" (list . "gateway") | nindent 14 }}
  egress:
    {{- include "egressgate.toDns" . | nindent 4 }}
    - ports: [{port: 443}]
      to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
{{- end }}
