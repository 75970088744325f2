apiVersion: v2
name: lanyard
description: Syncs secrets from your secret store to many Kubernetes clusters
type: application
version: 0.1.0
appVersion: "0.1.0"
# ValidatingAdmissionPolicy became stable in 1.30.
kubeVersion: ">=1.30.0-0"
