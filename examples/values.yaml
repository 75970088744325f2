# Chart values for an operator that reaches clusters through a cloud's credential plugin.
image: {repository: registry.example/lanyard}
hubId: hub-1
watchNamespaces: [team-a]
inventoryNamespaces: [fleet]

providerFile:
  providers:
    - name: cloud
      execConfig:
        apiVersion: client.authentication.k8s.io/v1
        command: /plugins/cloud-auth-plugin
        provideClusterInfo: true
serviceAccount:
  annotations: {cloud.example/role: fleet-reader}
podLabels: {cloud.example/use-identity: "true"}
env:
  - {name: CLOUD_REGION, value: north}
initContainers:
  - name: plugin
    image: registry.example/cloud-auth-plugin:1
    command: [cp, /cloud-auth-plugin, /plugins/]
    volumeMounts: [{name: plugins, mountPath: /plugins}]
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
volumes: [{name: plugins, emptyDir: {}}]
volumeMounts: [{name: plugins, mountPath: /plugins, readOnly: true}]

networkPolicy:
  enabled: true
  metricsFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
monitoring:
  serviceMonitor: true
  alerts: true
  labels: {release: prometheus}
