# Required: the image that you built from deploy/Dockerfile and pushed. It has no default, since
# a cluster would pull a bare name from whoever holds it.
image: ""
imagePullSecrets: []

# Required: a Secret of yours with audit-key, master-key, and whatever `settings` refers to. With
# SearXNG, also searxng-secret. Its keys are files in /etc/egressgate-secrets.
secretName: ""

# A Secret that holds a postgresql:// URL. Without one, SQLite is used and `replicas` must be 1.
database:
  secretName: ""
  key: url

# A kubernetes.io/tls Secret, to put the API and admin listeners on TLS.
tlsSecretName: ""

replicas: 1
workers: 1 # processes in each replica; 1 with Chrome
drainSeconds: 10

# The settings file. The chart's own variables win over it.
settings: |
  [policies.default]
  allow = ["*"]

  [clients.agent]
  key = "file:/etc/egressgate-secrets/agent-key"

# Entries of a container's `env` and `envFrom`, and of a pod's volumes. `extraEnv` wins over all.
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []

# One volume for each replica. It outlives the release.
journal:
  size: 20Gi
  storageClassName: ""

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 4Gi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# Pods with the label `egressgate/client-of: NAME`, where NAME is the API Service's, reach the
# gateway and nothing else.
agents:
  namespaces: [] # besides the release's own
  allowDns: false # a cluster's DNS forwards any name, so lookups can carry data out unrecorded

# NetworkPolicy peers that may reach each listener, besides agents. With none for `admin`, that
# listener stays on loopback.
allowFrom:
  api: []
  proxy: []
  admin: []

# The cluster's DNS servers, as NetworkPolicy peers.
dnsPeers:
  - namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kube-system}
    podSelector:
      matchLabels: {k8s-app: kube-dns}

searxng:
  enabled: false
  image: searxng/searxng:2025.12.7-9d3ec9a2a
  engines: [google, bing, duckduckgo, brave, yandex]
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# One for each replica.
chrome:
  enabled: false
  image: "" # required with Chrome: built from deploy/chrome
  # A seccomp profile on the nodes that permits user namespaces and chroot. It turns Chromium's
  # own sandbox on, which cannot start under the runtime's default profile.
  seccompProfile: ""
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
