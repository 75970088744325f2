apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: example
data:
  DOMAIN: example.com
  ORDERS_URL: http://orders
  CURRENCY: EUR
  LOG_LEVEL: info
