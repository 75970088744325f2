# Binds the operator in a namespace that was on its watch list before it existed.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: lanyard, namespace: team-c}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "lanyard:watched"}
subjects: [{kind: ServiceAccount, name: lanyard, namespace: lanyard-system}]
