# A cluster's credential, from which the operator publishes its ClusterProfile. Apply it on the hub.
apiVersion: v1
kind: Secret
metadata:
  name: east
  namespace: lanyard-system
  labels:
    lanyard.dev/cluster: east      # the profile's name
    lanyard.dev/inventory: fleet   # needed if the instance has several inventories
    env: prod                      # other labels go on the profile
  annotations:
    lanyard.dev/server: https://east.example:6443
stringData:
  ca.crt: CA-PEM
  token: TOKEN
