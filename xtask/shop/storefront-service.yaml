apiVersion: v1
kind: Service
metadata:
  name: storefront
  namespace: example
spec:
  selector:
    app: storefront
  ports:
    - name: http
      port: 80
      targetPort: http
