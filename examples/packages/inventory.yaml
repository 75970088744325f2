# What the inventory's administrator keeps once for all teams: the blueprints, and for each cluster
# its Repository and its description. The Secret `git` has `username` and `password`.
apiVersion: config.porch.kpt.dev/v1alpha1
kind: Repository
metadata: {name: blueprints, namespace: fleet}
spec:
  type: git
  git:
    repo: https://git.example/blueprints.git
    secretRef: {name: git}
---
apiVersion: config.porch.kpt.dev/v1alpha1
kind: Repository
metadata:
  name: east
  namespace: fleet
  labels: {env: prod}
spec:
  type: git
  deployment: true
  writableFrom: [team-a]
  git:
    repo: https://git.example/east.git
    secretRef: {name: git}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: east, namespace: fleet}
data: {region: eu-east, resolver: 10.1.0.53}
---
apiVersion: config.porch.kpt.dev/v1alpha1
kind: Repository
metadata:
  name: west
  namespace: fleet
  labels: {env: prod}
spec:
  type: git
  deployment: true
  writableFrom: [team-a]
  git:
    repo: https://git.example/west.git
    secretRef: {name: git}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: west, namespace: fleet}
data: {region: eu-west, resolver: 10.2.0.53}
