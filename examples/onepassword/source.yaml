# Team A's own Connect token. The name `onepassword` makes it serve the namespace's OnePasswordItems.
apiVersion: lanyard.dev/v1alpha1
kind: SecretSource
metadata: {name: onepassword, namespace: team-a}
spec:
  refreshInterval: 60s
  onePasswordConnect:
    address: http://onepassword-connect.onepassword:8080
    tokenSecretRef: {name: connect-token}
    vaults: [Team A]
