# The operator's namespace and the inventory. The chart creates neither. They hold credentials that
# Git does not, so no tool may prune them.
apiVersion: v1
kind: Namespace
metadata:
  name: lanyard-system
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
---
apiVersion: v1
kind: Namespace
metadata:
  name: fleet
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
