{{- $name := include "egressgate.name" . }}
{{- $gateway := include "egressgate.labels" (list . "gateway") }}
{{- $namespaces := prepend .Values.agents.namespaces .Release.Namespace | uniq }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- $gateway | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- $gateway | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}, {port: 8090}]
      from:
        {{- range $namespaces }}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}
          podSelector:
            matchLabels: {egressgate/client-of: {{ $name }}}
        {{- end }}
    {{- range $listener, $port := dict "api" 8080 "proxy" 8090 "admin" 8091 }}
    {{- /* A rule with an empty `from` would let everyone in. */}}
    {{- with get $.Values.allowFrom $listener }}
    - ports: [{port: {{ $port }}}]
      from: {{ toJson . }}
    {{- end }}
    {{- end }}
    {{- if .Values.chrome.enabled }}
    - ports: [{port: 8092}]
      from:
        - podSelector:
            matchLabels: {{- include "egressgate.labels" (list . "chrome") | nindent 14 }}
    {{- end }}
{{- range $namespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-agents
  namespace: {{ quote . }}
  labels: {{- $gateway | nindent 4 }}
spec:
  podSelector:
    matchLabels: {egressgate/client-of: {{ $name }}}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 8080}, {port: 8090}]
      to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}
          podSelector:
            matchLabels: {{- $gateway | nindent 14 }}
    {{- if $.Values.agents.allowDns }}
    {{- include "egressgate.toDns" $ | nindent 4 }}
    {{- end }}
{{- end }}
