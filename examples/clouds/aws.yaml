# Team A's way into AWS Secrets Manager. Apply it on the hub, with delegate.yaml.
apiVersion: lanyard.dev/v1alpha1
kind: SecretSource
metadata: {name: aws, namespace: team-a}
spec:
  aws:
    region: eu-west-1
    service: SecretsManager # the default; or ParameterStore
    pathPrefix: team-a
    auth:
      serviceAccount:
        name: lanyard-delegate
        roleArn: arn:aws:iam::123456789012:role/team-a
