# The operator's namespace and the inventory. The chart creates neither.
apiVersion: v1
kind: Namespace
metadata: {name: lanyard-system}
---
apiVersion: v1
kind: Namespace
metadata: {name: fleet}
