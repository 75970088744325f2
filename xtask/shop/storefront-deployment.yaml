apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  namespace: example
spec:
  replicas: 3
  selector:
    matchLabels:
      app: storefront
  template:
    metadata:
      labels:
        app: storefront
    spec:
      serviceAccountName: shop
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: storefront
          image: registry.example/storefront:0.0.0 # kpt-set: registry.example/storefront:${release}
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: REGION
              value: example
          envFrom:
            - configMapRef:
                name: settings
          readinessProbe:
            httpGet:
              path: /ready
              port: http
          resources:
            requests:
              cpu: 200m
              memory: 256Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
