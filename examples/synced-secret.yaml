# The Secret team-a/db, on the hub and on every production cluster. Apply it on the hub.
#
# With the mount and prefix of secret-source.yaml, the item is secret/team-a/apps/db. Leave `keys` out
# to take every key. Each copy goes into the namespace of the same name, team-a. Until the inventory
# grants that (see reference-grant.yaml), only the hub has the Secret and Ready is RefNotPermitted.
apiVersion: lanyard.dev/v1alpha1
kind: SyncedSecret
metadata: {name: db, namespace: team-a}
spec:
  from:
  - sourceRef: {name: vault}
    path: apps/db
    keys: {password: DB_PASSWORD}
  clusters:
    namespace: fleet
    selector: {matchLabels: {env: prod}}
