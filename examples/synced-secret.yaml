# The Secret team-a/db, on the hub and on every production cluster. Apply it on the hub.
apiVersion: lanyard.dev/v1alpha1
kind: SyncedSecret
metadata:
  name: db
  namespace: team-a
spec:
  from:
    - sourceRef:
        name: vault # see secret-source.yaml
      path: apps/db # with the source's mount and prefix: secret/team-a/apps/db
      keys: # select and rename; leave this out to take every key
        username: DB_USER
        password: DB_PASSWORD
  # Each copy goes into the namespace of the same name, team-a. Until the inventory grants it
  # (see reference-grant.yaml), only the hub has the Secret and Ready is RefNotPermitted.
  clusters:
    namespace: fleet
    selector:
      matchLabels:
        env: prod # from `lanyard cluster add --label env=prod`
