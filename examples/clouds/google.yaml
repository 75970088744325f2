# Team A's way into Google Secret Manager. Apply it on the hub, with delegate.yaml.
apiVersion: lanyard.dev/v1alpha1
kind: SecretSource
metadata: {name: google, namespace: team-a}
spec:
  gcp:
    project: shop
    namePrefix: team-a-
    auth:
      serviceAccount:
        name: lanyard-delegate
        stsAudience: //iam.googleapis.com/projects/123456/locations/global/workloadIdentityPools/fleet/providers/hub
