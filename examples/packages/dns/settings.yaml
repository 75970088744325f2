apiVersion: v1
kind: ConfigMap
metadata:
  name: dns
  namespace: team-a
data:
  zone: example.internal # kpt-set: ${region}.internal
  forward: 192.0.2.1 # kpt-set: ${resolver}
