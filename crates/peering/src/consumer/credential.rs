//! Choosing the Secret with which to connect to a provider, and watching its expiry.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::ResourceExt;
use lanyard_runtime::{Action, Key, Problem, Reason, Retry};

use super::connection::ProviderConnection;
use super::state::{Consumer, KnownProvider, PeerContext};
use crate::names::IDENTITY_TYPE;
use crate::step_error::StepError;

/// A credential, and the connection that uses it.
type Connected = (Arc<Secret>, Arc<ProviderConnection>);

impl Consumer {
    /// The credential Secret and its connection, which is made anew when the Secret has changed.
    pub(super) fn connect(
        &self,
        context: &PeerContext,
        namespace: &Namespace,
    ) -> Result<Option<Connected>, StepError> {
        let PeerContext { run, provider, .. } = *context;
        let secrets = self.secrets_with(run, provider, (IDENTITY_TYPE, "ControlPlane"))?;
        let duplicate = |of: &str| {
            Problem::new(Reason::SecretConflict, format!("{of} is the credential for {provider}"))
                .fix("keep one")
        };
        let mut providers = self.providers.lock();
        let other_namespace = providers.iter().find(|(at, known)| {
            **at != run.namespace && known.id == provider && known.connection.is_ok()
        });
        let before = providers.get(&run.namespace).map(|known| known.connection.clone());
        let connection = match (secrets.first(), other_namespace, &before) {
            (None, ..) => {
                Err(Problem::new(Reason::CredentialUnavailable, "it has no credential Secret"))
            }
            (_, Some((at, _)), _) => {
                // A change in the other namespace would not requeue this one.
                Err(duplicate(&format!("a Secret in {at}")).retry(Retry::Backoff))
            }
            (Some(secret), _, Some(Ok(connection))) if connection.is_from(provider, secret) => {
                Ok(connection.clone())
            }
            (Some(secret), ..) => {
                ProviderConnection::new(&self.operator, (&self.id, provider), secret, &self.queue)
                    .map(Arc::new)
            }
        };
        let identity = |connection: &Result<Arc<ProviderConnection>, Problem>| {
            connection.as_ref().map(Arc::as_ptr).map_err(Problem::clone)
        };
        if before.as_ref().map(identity) != Some(identity(&connection)) {
            self.health_checks.push(Key::cluster_scoped(&run.namespace));
        }
        let known = KnownProvider {
            id: provider.to_owned(),
            namespace: namespace.clone(),
            connection: connection.clone(),
        };
        providers.insert(run.namespace.clone(), known);

        let Some((secret, extras)) = secrets.split_first() else { return Ok(None) };
        extras.iter().for_each(|extra| {
            run.record_problem(&**extra, duplicate(&format!("Secret {}", secret.name_any())))
        });
        let Some(connection) = run.record_outcome(&**secret, connection.map_err(StepError::Failed))
        else {
            return Ok(None);
        };
        connection.follow(&connection.slices);
        check_expiry(context, secret, &connection);
        Ok(Some((secret.clone(), connection)))
    }
}

/// Warns before a credential expires. An older provider never renews one, and nobody renews a
/// credential that came from elsewhere.
fn check_expiry(context: &PeerContext, secret: &Secret, connection: &ProviderConnection) {
    let Some(end) = connection.expires else { return };
    context.run.record_expiry(context.provider, end);
    let left = |at: Timestamp| Duration::try_from(at.duration_since(Timestamp::now())).ok();
    let fix = "replace it, or run `lanyard peering establish` again";
    let problem = match (left(end), connection.overdue.map(left)) {
        (None, _) => {
            Problem::new(Reason::CredentialExpired, format!("it expired at {end}")).fix(fix)
        }
        (Some(left), Some(None)) => Problem::new(
            Reason::CredentialExpiring,
            format!("it ends at {end}, and has not been renewed"),
        )
        .fix(fix)
        .retry(Retry::After(left)),
        (Some(left), overdue) => {
            return context.run.requeue(Action::RequeueAfter(overdue.flatten().unwrap_or(left)));
        }
    };
    context.run.record_problem(secret, problem);
}
