//! Each provider's ClusterProfile, and its health.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use lanyard_access::manager::health;
use lanyard_api::multicluster::{
    ClusterManager, ClusterProfile, ClusterProfileSpec, MANAGER_LABEL,
};
use lanyard_authority::peers::is_peer_profile;
use lanyard_runtime::backoff::jitter;
use lanyard_runtime::{Action, Blocked, Key, Problem, Reason};

use super::Consumer;
use super::link::{Link, explain, unseen};
use crate::names::{self, PEER, PROFILE_MANAGER};
use crate::writes::raced;

/// A provider, as the last pass over its tenant namespace left it.
#[derive(Clone)]
pub struct Known {
    pub id: String,
    pub namespace: Namespace,
    pub link: Result<Arc<Link>, Problem>,
}

impl Consumer {
    /// A pass of its own, since it waits on a provider that may hang.
    pub(super) async fn check_health(self: Arc<Self>, key: Key) -> Action {
        let Some(provider) = self.providers.lock().get(&key.name).cloned() else {
            return Action::AwaitChange;
        };
        match self.publish(&provider).await {
            Ok(()) if provider.link.is_ok() => {
                Action::RequeueAfter(jitter(self.settings.health_interval))
            }
            Ok(()) => Action::AwaitChange,
            Err(Blocked::Waiting) => Action::Retry,
            Err(Blocked::By(problem)) => {
                tracing::warn!(provider = provider.id, %problem, "cannot keep its ClusterProfile");
                Action::RequeueAfter(self.settings.health_interval)
            }
        }
    }

    async fn publish(&self, provider: &Known) -> Result<(), Blocked> {
        let health = match &provider.link {
            Ok(link) => match link.follow(&link.slices).list(&link.namespace).map_err(unseen) {
                Ok(_) => health::ask(&link.kube, explain).await,
                Err(Blocked::By(problem)) => Err(problem),
                Err(Blocked::Waiting) => return Err(Blocked::Waiting),
            },
            Err(problem) => Err(problem.clone()),
        };
        let (hub, scope) = (&self.operator.hub, &self.operator.scope);
        let inventory = scope.inventory.get(&scope.namespace).or(scope.inventory.first());
        let key = Key::new(inventory.unwrap_or(&scope.namespace), &provider.id);
        let profile = match hub.get::<ClusterProfile>(&key).await.map_err(raced)? {
            Some(found) if is_peer_profile(&found) => found,
            Some(found) => {
                let message = format!(
                    "ClusterProfile {key} is managed by {}; the peering works without a profile, or \
                     give the provider another --cluster-id",
                    found.spec.cluster_manager.name
                );
                return Err(Problem::new(Reason::NameConflict, message).into());
            }
            None if provider.link.is_err() => return Ok(()),
            None => {
                let labels = [(MANAGER_LABEL, PROFILE_MANAGER), (PEER, &provider.id)];
                let spec = ClusterProfileSpec {
                    display_name: Some(provider.id.clone()),
                    cluster_manager: ClusterManager { name: PROFILE_MANAGER.to_owned() },
                };
                let metadata = names::owned(&key, &labels, &provider.namespace);
                hub.create(&ClusterProfile { metadata, spec, status: None }).await.map_err(raced)?
            }
        };
        let status = health::status(&profile, &health, None);
        if profile.status.as_ref() != Some(&status) {
            hub.replace_status(&profile, &status).await.map_err(raced)?;
        }
        Ok(())
    }
}
