# Secrets under the plugin of kms-pod.yaml. `identity` reads those that are not yet rewritten.
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - kms:
          apiVersion: v2
          name: vault
          endpoint: unix:///run/lanyard-kms/kms.sock
          timeout: 3s
      - identity: {}
