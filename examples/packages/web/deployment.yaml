# `lanyard package render` changes the namespace and the tag, and not another byte.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: example
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: "web:1.0" # kpt-set: web:${tag}
