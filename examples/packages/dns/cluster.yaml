apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster
  annotations:
    config.kubernetes.io/local-config: "true"
    kpt.dev/config-injection: required
data:
  region: example
  resolver: 192.0.2.1
