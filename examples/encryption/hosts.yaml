# Every API server of one cluster, for `lanyard encryption ... --hosts hosts.yaml`.
apiVersion: lanyard.dev/v1alpha1
kind: ControlPlane
hosts:
  # A kubeadm static pod, whose manifest gives the rest.
  - name: cp-1
    ssh: admin@cp-1.example # or an alias; leave this out for this machine
  - name: cp-2
    ssh: admin@cp-2.example:2222
    apiServer: https://cp-2.example:6443 # its own address, never a load balancer's
  # An API server that something else runs, and that already has its flags.
  - name: cp-3
    ssh: admin@cp-3.example
    apiServer: https://cp-3.example:6443
    configFile: /etc/kubernetes/encryption/config.yaml
    restartCommand: [systemctl, restart, kube-apiserver] # or reload: true
# As the first host reaches it. Leave this out to take it from that host's manifest.
etcd:
  endpoints: ["https://127.0.0.1:2379"]
  caFile: /etc/kubernetes/pki/etcd/ca.crt
  certFile: /etc/kubernetes/pki/apiserver-etcd-client.crt
  keyFile: /etc/kubernetes/pki/apiserver-etcd-client.key
# What `lanyard encryption apply` converges on when it is given no file.
features:
  secretEncryption:
    enabled: true
    encryptionConfig: custom.yaml # beside this file; leave this out for a generated key
