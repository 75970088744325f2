# A database user and a certificate that Vault issues. The source must list both paths in issuePaths.
apiVersion: lanyard.dev/v1alpha1
kind: SyncedSecret
metadata: {name: orders-db, namespace: team-a}
spec:
  from:
  - sourceRef: {name: vault}
    issue: {path: database/creds/orders}
  target:
    template:
      url: "postgres://{{ username | urlencode }}:{{ password | urlencode }}@db/orders"
  clusters: {namespace: fleet}
---
apiVersion: lanyard.dev/v1alpha1
kind: SyncedSecret
metadata: {name: web-tls, namespace: team-a}
spec:
  from:
  - sourceRef: {name: vault}
    issue:
      path: pki/issue/web
      parameters: {common_name: web.example, alt_names: www.example, ttl: 72h}
  target: {type: kubernetes.io/tls}
  clusters: {namespace: fleet}
