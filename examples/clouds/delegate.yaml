# The ServiceAccount that a cloud trusts. Its name must be one of the operator's --delegate-accounts.
apiVersion: v1
kind: ServiceAccount
metadata: {name: lanyard-delegate, namespace: team-a}
automountServiceAccountToken: false
