# A pod that reaches the cluster east through Lanyard's plugin. Apply it on the hub.
# It needs the Secret `east`, with a `token` and a pin, and the ConfigMap `east-ca`, with `ca.crt`.
apiVersion: v1
kind: ServiceAccount
metadata: {name: deployer, namespace: team-a}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: deployer, namespace: team-a}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [east], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: team-a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer}
subjects: [{kind: ServiceAccount, name: deployer, namespace: team-a}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: east-kubeconfig, namespace: team-a}
data:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    current-context: east
    contexts: [{name: east, context: {cluster: east, user: east}}]
    clusters:
      - name: east
        cluster:
          server: https://east.example:6443
          certificate-authority: ca.crt
          extensions:
            - {name: client.authentication.k8s.io/exec, extension: {clusterName: east}}
    users:
      - name: east
        user:
          exec:
            apiVersion: client.authentication.k8s.io/v1
            command: /plugins/secretreader-plugin
            args: [--require-pin]
            provideClusterInfo: true
            interactiveMode: Never
---
apiVersion: v1
kind: Pod
metadata: {name: deployer, namespace: team-a}
spec:
  serviceAccountName: deployer
  restartPolicy: Never
  securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
  initContainers:
    - name: plugin # the binary is static, so it runs in any image
      image: registry.example/lanyard:0.1.0
      command: [cp, /usr/local/bin/secretreader-plugin, /plugins/]
      volumeMounts: [{name: plugins, mountPath: /plugins}]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  containers:
    - name: kubectl
      image: registry.example/kubectl:1
      command: [kubectl, auth, whoami]
      env: [{name: KUBECONFIG, value: /etc/east/kubeconfig}]
      volumeMounts:
        - {name: plugins, mountPath: /plugins, readOnly: true}
        - {name: east, mountPath: /etc/east}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  volumes:
    - {name: plugins, emptyDir: {}}
    - name: east
      projected:
        sources: [{configMap: {name: east-kubeconfig}}, {configMap: {name: east-ca}}]
