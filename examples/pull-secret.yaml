# The pull Secret `registry` in every namespace that is labelled registry=true, on every cluster, also
# in namespaces that are created later. The platform team applies it on the hub.
#
# `platform` must be one of the operator's --platform-namespaces, and have a SecretSource like that of
# secret-source.yaml. Each cluster must have been added with --all-namespaces.
apiVersion: lanyard.dev/v1alpha1
kind: ClusterGrant
metadata: {name: platform, namespace: fleet}
spec:
  namespaces: [platform]
  clusterSelector: {} # every cluster of the inventory
---
apiVersion: lanyard.dev/v1alpha1
kind: SyncedSecret
metadata: {name: registry, namespace: platform}
spec:
  from:
  - sourceRef: {name: vault}
    path: registry # has the keys username and password
  target:
    registries: [{server: registry.example}]
  clusters: {namespace: fleet}
  namespaces:
    selector: {matchLabels: {registry: "true"}}
