//! The providers that the operator runs in its own process, always demanding a pin.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lanyard_authority::Delegates;
use lanyard_runtime::{Key, Operator, Problem};

use crate::backup;
use crate::credential::{AUDIENCE_ANNOTATION, Credential, unavailable};
use crate::route::{CredentialKind, Pinning, Route};
use crate::session::ClusterSession;

pub struct BuiltIn {
    operator: Operator,
    delegates: Delegates,
}

impl BuiltIn {
    pub fn new(operator: &Operator) -> Self {
        Self { operator: operator.clone(), delegates: Delegates::new(operator) }
    }

    /// A session that reads the route's Secret whenever it needs a credential.
    pub fn session(self: &Arc<Self>, route: Route) -> Result<ClusterSession, Problem> {
        let key =
            Key::new(route.namespace(&self.operator.scope.namespace, &[])?, &route.credential);
        let job = Arc::new((self.clone(), route, key));
        let endpoint = job.1.endpoint.clone();
        ClusterSession::new(&endpoint, move || {
            let job = job.clone();
            async move {
                let (this, route, key) = &*job;
                this.fetch(route, key)
                    .await
                    .and_then(Credential::usable_here)
                    .map_err(|problem| problem.about(format!("credential {key}")))
            }
        })
    }

    async fn fetch(&self, route: &Route, key: &Key) -> Result<Credential, Problem> {
        let secret = backup::read_credential(&self.operator.hub, key).await?;
        let secret = secret.ok_or_else(|| unavailable("there is no such Secret"))?;
        let credential = route.release(&secret, Pinning::Required, Timestamp::now())?;
        if route.kind != CredentialKind::HubToken {
            return Ok(credential);
        }
        // The audience stands beside the pin, where no profile can choose it.
        let audience = secret.annotations().get(AUDIENCE_ANNOTATION);
        let audience = audience
            .ok_or_else(|| unavailable(format!("it needs the annotation {AUDIENCE_ANNOTATION}")))?;
        let token = self.delegates.own_token(audience).await?;
        Ok(Credential { expires: Some(token.end()), token: Some(token.value), certificate: None })
    }
}
