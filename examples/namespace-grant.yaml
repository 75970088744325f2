# The namespace shop lets team-a deliver the Secret db to it. Apply it on the hub.
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata:
  name: team-a
  namespace: shop
  annotations: {lanyard.dev/allow: write} # without this, a grant with a name allows only reading
spec:
  from:
  - {group: lanyard.dev, kind: SyncedSecret, namespace: team-a}
  to:
  - {group: "", kind: Secret, name: db} # with no name, team-a may choose any
