//! Which Secret opens a provider, and how long it will.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::ResourceExt;
use lanyard_runtime::{Action, Blocked, Key, Problem, Reason};

use super::link::Link;
use super::profile::Known;
use super::{Consumer, Peering};
use crate::names::IDENTITY_TYPE;

/// A credential, and the link that it gives.
type Connected = (Arc<Secret>, Arc<Link>);

impl Consumer {
    /// The credential Secret and its link, which is made anew when the Secret has changed.
    pub(super) fn connect(
        &self,
        with: &Peering,
        namespace: &Namespace,
    ) -> Result<Option<Connected>, Blocked> {
        let Peering { pass, provider, .. } = *with;
        let secrets = self.secrets_with(pass, provider, (IDENTITY_TYPE, "ControlPlane"))?;
        let duplicate = |of: &str| {
            Problem::new(Reason::SecretConflict, format!("{of} is the credential for {provider}"))
                .fix("keep one")
        };
        let mut providers = self.providers.lock();
        let rival = providers
            .iter()
            .find(|(at, it)| **at != pass.namespace && it.id == provider && it.link.is_ok());
        let before = providers.get(&pass.namespace).map(|known| known.link.clone());
        let link = match (secrets.first(), rival, &before) {
            (None, ..) => {
                Err(Problem::new(Reason::CredentialUnavailable, "it has no credential Secret"))
            }
            (_, Some((at, _)), _) => {
                pass.again(Action::Retry);
                Err(duplicate(&format!("a Secret in {at}")))
            }
            (Some(secret), _, Some(Ok(link))) if link.is_from(provider, secret) => Ok(link.clone()),
            (Some(secret), ..) => {
                Link::new(&self.operator, (&self.id, provider), secret, &self.queue).map(Arc::new)
            }
        };
        let identity = |link: &Result<Arc<Link>, Problem>| {
            link.as_ref().map(Arc::as_ptr).map_err(Problem::clone)
        };
        if before.as_ref().map(identity) != Some(identity(&link)) {
            self.checks.push(Key::cluster_scoped(&pass.namespace));
        }
        let known =
            Known { id: provider.to_owned(), namespace: namespace.clone(), link: link.clone() };
        providers.insert(pass.namespace.clone(), known);

        let Some((secret, extras)) = secrets.split_first() else { return Ok(None) };
        extras
            .iter()
            .for_each(|it| pass.blame(&**it, duplicate(&format!("Secret {}", secret.name_any()))));
        let Some(link) = pass.note(&**secret, link.map_err(Blocked::By)) else { return Ok(None) };
        link.follow(&link.slices);
        mind_expiry(with, secret, &link);
        Ok(Some((secret.clone(), link)))
    }
}

/// An older provider never renews, and nobody renews a credential that came from elsewhere.
fn mind_expiry(with: &Peering, secret: &Secret, link: &Link) {
    let Some(end) = link.expires else { return };
    with.pass.expires(with.provider, end);
    let left = |at: Timestamp| Duration::try_from(at.duration_since(Timestamp::now())).ok();
    let fix = "replace it, or run `lanyard peering establish` again";
    let problem = match (left(end), link.overdue.map(left)) {
        (None, _) => Problem::new(Reason::CredentialExpired, format!("it expired at {end}"))
            .fix(format!("{fix}")),
        (Some(left), Some(None)) => {
            with.pass.again(Action::RequeueAfter(left));
            Problem::new(
                Reason::CredentialExpiring,
                format!("it ends at {end}, and has not been renewed"),
            )
            .fix(format!("{fix}"))
        }
        (Some(left), overdue) => {
            return with.pass.again(Action::RequeueAfter(overdue.flatten().unwrap_or(left)));
        }
    };
    with.pass.blame(secret, problem);
}
