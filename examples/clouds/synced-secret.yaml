# A Secret from the source in aws.yaml. For another cloud, change only sourceRef.
apiVersion: lanyard.dev/v1alpha1
kind: SyncedSecret
metadata: {name: web, namespace: team-a}
spec:
  from:
  - sourceRef: {name: aws}
    path: api-key
    keys: {value: API_KEY}
  - sourceRef: {name: aws}
    path: db # holds {"username": "...", "password": "..."}
    extract: true
    keys: {password: DB_PASSWORD}
