//! Which workloads of a namespace restart.

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use lanyard_runtime::{ApiError, Key, Kube};
use tokio::sync::OnceCell;

use super::found::FoundWorkload;
use super::workload::DeclaredSecret;
use crate::engine::auto_restart;

/// Which workloads restart, beyond what their own specs and annotations say.
#[derive(Clone, Copy)]
pub struct RestartPolicy {
    /// Whether a Deployment restarts if no annotation says.
    pub by_default: bool,
    pub declared_secret: DeclaredSecret,
}

/// A [`RestartPolicy`] in one namespace. The Namespace is read at most once, and only if needed.
pub struct NamespacePolicy<'a> {
    kube: &'a Kube,
    namespace: &'a str,
    by_default: bool,
    namespace_default: OnceCell<bool>,
}

impl<'a> NamespacePolicy<'a> {
    pub fn new(kube: &'a Kube, namespace: &'a str, policy: RestartPolicy) -> Self {
        Self { kube, namespace, by_default: policy.by_default, namespace_default: OnceCell::new() }
    }

    /// Whether `workload` restarts for a Secret whose own annotations say `secret`.
    pub async fn restarts(
        &self,
        workload: &FoundWorkload,
        secret: Option<bool>,
    ) -> Result<bool, ApiError> {
        if let Some(answer) = auto_restart::decide(secret, workload.setting, workload.rule) {
            return Ok(answer);
        }
        let read = || async {
            let found = self.kube.get::<Namespace>(&Key::cluster_scoped(self.namespace)).await?;
            let setting =
                found.and_then(|namespace| auto_restart::setting(namespace.annotations()));
            Ok(setting.unwrap_or(self.by_default))
        };
        self.namespace_default.get_or_try_init(read).await.copied()
    }
}
