{{/* Short enough for a suffix and a StatefulSet's revision label. */}}
{{- define "egressgate.name" -}}
{{- $name := ternary .Release.Name (printf "%s-egressgate" .Release.Name) (contains "egressgate" .Release.Name) -}}
{{- if gt (len $name) 44 }}{{ fail (printf "the name %s is over 44 characters; use a shorter release name" $name) }}{{ end -}}
{{- $name -}}
{{- end }}

{{/* Takes the root context and a component. */}}
{{- define "egressgate.labels" -}}
app.kubernetes.io/name: egressgate
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes the root context and a user id. */}}
{{- define "egressgate.pod" -}}
automountServiceAccountToken: false
{{- /* SearXNG would read a Service's SEARXNG_PORT as a setting. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- range $field, $value := pick (first .).Values "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "egressgate.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "egressgate.toDns" -}}
- to: {{ toJson .Values.dnsPeers }}
  ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- end }}
