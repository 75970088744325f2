# ===== For the consumer laptop =====
# The credential is missing. Once the provider's side is applied, make one, with your context
# for PROVIDER and the address and CA file by which the consumer reaches it. Nothing renews it.
#
#   kubectl --kubeconfig peer.kubeconfig config set-cluster provider \
#     --server ADDRESS --certificate-authority CA --embed-certs
#   kubectl --kubeconfig peer.kubeconfig config set-credentials peer --token \
#     "$(kubectl --context PROVIDER create token lanyard-peer -n liqo-tenant-laptop --duration 720h)"
#   kubectl --kubeconfig peer.kubeconfig config set-context peer --cluster provider --user peer
#   kubectl --kubeconfig peer.kubeconfig config use-context peer
#
# Then run the same `lanyard peering prepare` with --credential peer.kubeconfig.
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    liqo.io/remote-cluster-id: datacentre
    liqo.io/tenant-namespace: "true"
  name: liqo-tenant-datacentre
---
apiVersion: authentication.liqo.io/v1beta1
kind: ResourceSlice
metadata:
  labels:
    liqo.io/remote-cluster-id: datacentre
    liqo.io/remoteID: datacentre
    liqo.io/replication: "true"
  name: batch
  namespace: liqo-tenant-datacentre
spec:
  resources:
    cpu: "2"
    memory: 4Gi
    pods: "20"
