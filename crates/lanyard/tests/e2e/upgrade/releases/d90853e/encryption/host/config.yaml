apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources:
  - secrets
  providers:
  - secretbox:
      keys:
      - name: lanyard-20261230-52bc7f0c
        secret: "8g68iHu0BsArtD0f9KzfEmmYMvF22o7zDor4ORjq1YE="
