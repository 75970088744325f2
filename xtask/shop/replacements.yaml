apiVersion: fn.kpt.dev/v1alpha1
kind: ApplyReplacements
metadata:
  name: from-cluster
  annotations:
    config.kubernetes.io/local-config: "true"
replacements:
  - source: {kind: ConfigMap, name: cluster, fieldPath: data.region}
    targets:
      - select: {kind: Deployment}
        fieldPaths:
          - spec.template.spec.containers.0.env.[name=REGION].value
  - source: {kind: ConfigMap, name: cluster, fieldPath: data.domain}
    targets:
      - select: {kind: ConfigMap, name: settings}
        fieldPaths:
          - data.DOMAIN
