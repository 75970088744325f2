# A static pod: put it in /etc/kubernetes/manifests on every control-plane host.
# It must start while the API server is down, so it refers to no other object.
apiVersion: v1
kind: Pod
metadata:
  name: lanyard-kms
  namespace: kube-system
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  # The kubelet does not look up a static pod's class.
  priority: 2000001000
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    # The socket is open to its owner alone, and kubeadm runs the API server as root.
    runAsUser: 0
    runAsGroup: 0
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: kms
      image: registry.example/lanyard:0.1.0
      args:
        - kms
        - --listen=unix:///run/lanyard-kms/kms.sock
        - --vault-address=https://vault.example:8200
        - --ca-file=/etc/lanyard-kms/ca.pem
        - --token-file=/etc/lanyard-kms/token
        - --key=kubernetes
      resources:
        requests: {cpu: 10m, memory: 32Mi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      # Directories, since the mount of a single file would miss its replacement.
      volumeMounts:
        - {name: socket, mountPath: /run/lanyard-kms}
        - {name: credentials, mountPath: /etc/lanyard-kms, readOnly: true}
  volumes:
    - name: socket
      hostPath: {path: /run/lanyard-kms, type: DirectoryOrCreate}
    - name: credentials
      hostPath: {path: /etc/lanyard-kms, type: Directory}
