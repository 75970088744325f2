# What the hub's administrator keeps for a team: its namespace, and the account as which the GitOps
# tool applies the team's folder. `edit` covers Lanyard's kinds and the team's own credentials.
apiVersion: v1
kind: Namespace
metadata: {name: team-a}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gitops, namespace: team-a}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gitops, namespace: team-a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: gitops, namespace: team-a}]
