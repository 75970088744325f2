apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources:
  - secrets
  providers:
  - secretbox:
      keys:
      - name: lanyard-20261230-1bdd6ca0
        secret: J5tDRZWibvOVOc7agM9aZwOQVLLaUQO6T3gxF8Pxtl4=
      - name: lanyard-20261230-52bc7f0c
        secret: "8g68iHu0BsArtD0f9KzfEmmYMvF22o7zDor4ORjq1YE="
  - identity: {}
