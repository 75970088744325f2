# Encrypts Secrets and ConfigMaps, for `lanyard encryption apply custom.yaml`.
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets, configmaps]
    providers:
      - secretbox: # the first key of the first provider writes
          keys:
            - name: example
              # This key is public. Make your own: head -c 32 /dev/urandom | base64
              secret: EXAMPLE/ONLY/REPLACE/THIS/KEY/AAAAAAAAAAAAA=
      - identity: {} # reads values that are not encrypted
