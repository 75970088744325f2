//! The audit trail: one log line for each write and removal of a Secret. It holds no value.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;

use super::marks;
use crate::engine::owner::SecretOwner;

/// The lines for one cluster.
pub struct AuditLog {
    pub cluster: String,
}

impl AuditLog {
    pub fn wrote(&self, owner: &SecretOwner, secret: &Secret, versions: &str) {
        self.line(owner, secret, Some(versions), "wrote a Secret");
    }

    /// For a write that changes only what Lanyard notes on the Secret.
    pub fn marked(&self, owner: &SecretOwner, secret: &Secret) {
        self.line(owner, secret, None, "changed the marks of a Secret");
    }

    pub fn removed(&self, owner: &SecretOwner, secret: &Secret) {
        self.line(owner, secret, None, "removed a Secret");
    }

    fn line(&self, owner: &SecretOwner, secret: &Secret, versions: Option<&str>, message: &str) {
        tracing::info!(
            kind = %owner.kind,
            object = %owner.key,
            cluster = self.cluster,
            namespace = secret.metadata.namespace,
            secret = secret.metadata.name,
            revision = marks::revision(secret.annotations()),
            versions,
            "{message}"
        );
    }
}
