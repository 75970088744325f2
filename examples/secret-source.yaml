# Team A's way into Vault. Apply it on the hub.
#
# No Vault token is stored. The operator logs in with a ten-minute token of the team's delegate,
# so it can read what Vault lets that ServiceAccount read, and no more.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lanyard-delegate # must be one of the operator's --delegate-accounts
  namespace: team-a
automountServiceAccountToken: false
---
# Whoever writes this needs the verb `use` on the ServiceAccount above.
apiVersion: lanyard.dev/v1alpha1
kind: SecretSource
metadata:
  name: vault
  namespace: team-a
spec:
  refreshInterval: 5s # how often Vault is read; the default is 60s
  vault:
    address: https://vault.example:8200
    mount: secret
    kvVersion: 2
    pathPrefix: team-a # put before every path, which cannot leave it
    auth:
      serviceAccount:
        name: lanyard-delegate
        mount: jwt # a `jwt` or `kubernetes` auth method that trusts the hub
        role: team-a # bound to that ServiceAccount, with the audience `vault`
