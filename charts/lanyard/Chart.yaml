apiVersion: v2
name: lanyard
description: Carries credentials, secrets and configuration across a Kubernetes fleet
type: application
version: 0.1.0
appVersion: "0.1.0"
# ValidatingAdmissionPolicy became stable in 1.30.
kubeVersion: ">=1.30.0-0"
