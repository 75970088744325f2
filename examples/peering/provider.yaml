# ===== For the provider datacentre =====
# The operator binds the Tenant's user. Keep tenantCondition out of Git, which would
# otherwise undo a cordon or a drain.
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    liqo.io/remote-cluster-id: laptop
    liqo.io/tenant-namespace: "true"
  name: liqo-tenant-laptop
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    liqo.io/remote-cluster-id: laptop
  name: lanyard-peer
  namespace: liqo-tenant-laptop
---
apiVersion: authentication.liqo.io/v1beta1
kind: Tenant
metadata:
  annotations:
    lanyard.dev/ceiling: cpu=8,memory=32Gi
    lanyard.dev/peer-user: system:serviceaccount:liqo-tenant-laptop:lanyard-peer
  labels:
    liqo.io/remote-cluster-id: laptop
  name: laptop
  namespace: liqo-tenant-laptop
spec:
  authzPolicy: TolerateNoHandshake
  clusterID: laptop
