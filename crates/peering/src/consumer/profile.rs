//! Each provider's ClusterProfile, and its health.

use std::sync::Arc;

use lanyard_access::manager::health;
use lanyard_api::multicluster::{
    ClusterManager, ClusterProfile, ClusterProfileSpec, MANAGER_LABEL,
};
use lanyard_authority::peers::is_peer_profile;
use lanyard_runtime::backoff::jitter;
use lanyard_runtime::{Action, Key, Problem, Reason};

use super::connection::{provider_cache_error, provider_problem};
use super::state::{Consumer, KnownProvider};
use crate::names::{self, PEER, PROFILE_MANAGER};
use crate::step_error::StepError;
use crate::writes::hub_error;

impl Consumer {
    /// Has a queue of its own, since it waits on a provider that may hang.
    pub(super) async fn check_health(self: Arc<Self>, key: Key) -> Action {
        let Some(provider) = self.providers.lock().get(&key.name).cloned() else {
            return Action::AwaitChange;
        };
        match self.publish(&provider).await {
            Ok(()) if provider.connection.is_ok() => {
                Action::RequeueAfter(jitter(self.settings.health_interval))
            }
            Ok(()) => Action::AwaitChange,
            Err(StepError::Transient) => Action::Retry,
            Err(StepError::Failed(problem)) => {
                tracing::warn!(provider = provider.id, %problem, "cannot keep its ClusterProfile");
                Action::RequeueAfter(self.settings.health_interval)
            }
        }
    }

    async fn publish(&self, provider: &KnownProvider) -> Result<(), StepError> {
        let health = match &provider.connection {
            Ok(connection) => match connection
                .follow(&connection.slices)
                .list(&connection.namespace)
                .map_err(provider_cache_error)
            {
                Ok(_) => health::ask(&connection.kube, provider_problem).await,
                Err(StepError::Failed(problem)) => Err(problem),
                Err(StepError::Transient) => return Err(StepError::Transient),
            },
            Err(problem) => Err(problem.clone()),
        };
        let (hub, scope) = (&self.operator.hub, &self.operator.scope);
        let inventory = scope.inventory.get(&scope.namespace).or(scope.inventory.first());
        let key = Key::new(inventory.unwrap_or(&scope.namespace), &provider.id);
        let profile = match hub.get::<ClusterProfile>(&key).await.map_err(hub_error)? {
            Some(found) if is_peer_profile(&found) => found,
            Some(found) => {
                let manager = &found.spec.cluster_manager.name;
                let cause = format!("ClusterProfile {key} is managed by {manager}");
                let fix = "the peering works without a profile, or give the provider another --cluster-id";
                return Err(Problem::new(Reason::NameConflict, cause).fix(fix).into());
            }
            None if provider.connection.is_err() => return Ok(()),
            None => {
                let labels = [(MANAGER_LABEL, PROFILE_MANAGER), (PEER, &provider.id)];
                let spec = ClusterProfileSpec {
                    display_name: Some(provider.id.clone()),
                    cluster_manager: ClusterManager { name: PROFILE_MANAGER.to_owned() },
                };
                let metadata = names::owned(&key, &labels, &provider.namespace);
                hub.create(&ClusterProfile { metadata, spec, status: None })
                    .await
                    .map_err(hub_error)?
            }
        };
        let status = health::status(&profile, &health, None);
        if profile.status.as_ref() != Some(&status) {
            hub.replace_status(&profile, &status).await.map_err(hub_error)?;
        }
        Ok(())
    }
}
