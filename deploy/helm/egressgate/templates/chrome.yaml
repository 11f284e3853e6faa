{{- if .Values.chrome.enabled }}
{{- $name := printf "%s-chrome" (include "egressgate.name" .) }}
{{- $labels := include "egressgate.labels" (list . "chrome") }}
{{- $gateway := include "egressgate.labels" (list . "gateway") }}
# Not in the gateway's pod, where it would share the gateway's way out.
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
    spec:
      {{- include "egressgate.pod" (list . 10002) | nindent 6 }}
      containers:
        - name: chrome
          image: {{ required "chrome.image is required: build deploy/chrome and push it" .Values.chrome.image | quote }}
          {{- if not .Values.chrome.seccompProfile }}
          args: [--no-sandbox]
          {{- end }}
          securityContext:
            {{- include "egressgate.confined" . | nindent 12 }}
            {{- with .Values.chrome.seccompProfile }}
            seccompProfile: {type: Localhost, localhostProfile: {{ quote . }}}
            {{- end }}
          ports: [{name: control, containerPort: 9222}]
          readinessProbe:
            httpGet: {path: /json/version, port: control}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /json/version, port: control}
            initialDelaySeconds: 20
            timeoutSeconds: 5
          resources: {{ toJson .Values.chrome.resources }}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {sizeLimit: 2Gi}}]
---
# Headless, so that the address which the gateway learns, and keeps clients from, is the pod's.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  type: ClusterIP
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- $labels | nindent 4 }}
  ports: [{name: control, port: 9222}]
---
# Nothing in or out, not even DNS, but what the policies below add.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- $labels | nindent 6 }}
  policyTypes: [Ingress, Egress]
{{- range until (int .Values.replicas) }}
{{- $index := printf "apps.kubernetes.io/pod-index: \"%d\"" . }}
---
# In pairs, since a replica keeps its clients from its own Chrome and knows of no other.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-{{ . }}
  labels: {{- $labels | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- $labels | nindent 6 }}
      {{ $index }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 9222}]
      from:
        - podSelector:
            matchLabels: {{- $gateway | nindent 14 }}
              {{ $index }}
  egress:
    - ports: [{port: 8092}]
      to:
        - podSelector:
            matchLabels: {{- $gateway | nindent 14 }}
              {{ $index }}
{{- end }}
{{- end }}
