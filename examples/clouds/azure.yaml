# Team A's way into an Azure Key Vault. Apply it on the hub, with delegate.yaml.
apiVersion: lanyard.dev/v1alpha1
kind: SecretSource
metadata: {name: azure, namespace: team-a}
spec:
  azure:
    vaultName: shop
    tenantId: 00000000-0000-0000-0000-000000000000
    namePrefix: team-a-
    auth:
      serviceAccount:
        name: lanyard-delegate
        clientId: 11111111-1111-1111-1111-111111111111
