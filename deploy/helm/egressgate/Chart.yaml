apiVersion: v2
name: egressgate
description: A security-first egress proxy and fetch gateway for AI agents
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.28.0-0" # for the pod-index label
