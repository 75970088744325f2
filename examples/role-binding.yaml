# Opens team-a on an added cluster without running `lanyard cluster add` again. Apply it on that
# cluster, from Git for instance. Lanyard never changes or deletes it.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lanyard-delivery
  namespace: team-a
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lanyard-delivery # made by `lanyard cluster add`, under this name on every cluster
subjects:
  - kind: ServiceAccount
    namespace: lanyard-access
    name: lanyard.hub # <instance>.<hub ID>, here after `lanyard install --hub-id hub`
