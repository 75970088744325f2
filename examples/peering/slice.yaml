# On the consumer: a share of the provider `datacentre`. Once it is accepted, the Secret
# kubeconfig-resourceslice-batch beside it opens the slice's namespace on the provider.
#
#   kubectl get resourceslices.authentication.liqo.io -n liqo-tenant-datacentre
---
apiVersion: authentication.liqo.io/v1beta1
kind: ResourceSlice
metadata:
  # At most 51 characters.
  name: batch
  # The tenant namespace for that provider.
  namespace: liqo-tenant-datacentre
  labels:
    liqo.io/replication: "true"
    liqo.io/remoteID: datacentre
    liqo.io/remote-cluster-id: datacentre
spec:
  # For a resource that is not named, the provider grants its default.
  resources:
    cpu: "2"
    memory: 4Gi
    pods: "20"
