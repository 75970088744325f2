apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources:
  - secrets
  providers:
  - identity: {}
  - secretbox:
      keys:
      - name: lanyard-20261230-1bdd6ca0
        secret: J5tDRZWibvOVOc7agM9aZwOQVLLaUQO6T3gxF8Pxtl4=
