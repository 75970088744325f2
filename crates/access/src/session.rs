//! A session with the cluster at a profile's endpoint.

use futures::TryFutureExt;
use lanyard_api::multicluster::Endpoint;
use lanyard_runtime::{Kube, Login, Problem, Session};

use crate::credential::Credential;
use crate::endpoint;

/// One cluster's credential and connections, which all its clients share.
#[derive(Clone)]
pub struct ClusterSession(Session);

impl ClusterSession {
    pub fn new<F>(
        endpoint: &Endpoint,
        fetch: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<Self, Problem>
    where
        F: Future<Output = Result<Credential, Problem>> + Send + 'static,
    {
        Ok(Self(Session::new(endpoint::config(endpoint)?, move || fetch().map_ok(login))))
    }

    /// Waits until there is a credential.
    pub async fn ready(&self) -> Result<(), Problem> {
        self.0.ready().await
    }

    /// The operator's client.
    pub fn kube(&self) -> Kube {
        self.0.clone().into()
    }

    /// A client for other controllers.
    pub fn client(&self) -> kube::Client {
        self.0.clone().into()
    }
}

fn login(Credential { token, certificate, expires }: Credential) -> Login {
    Login { token, certificate: certificate.map(|client| (client.chain, client.key)), expires }
}
