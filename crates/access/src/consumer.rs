//! From a ClusterProfile to a client, through the plugins of a provider file.
//!
//! This is a library for any controller that reads an inventory, and the operator is built on it.
//!
//! ```no_run
//! use std::path::Path;
//!
//! use lanyard_access::consumer::{Consumer, HubIdentity, ProviderFile};
//! use lanyard_api::multicluster::ClusterProfile;
//!
//! async fn version(profile: &ClusterProfile) -> Result<String, Box<dyn std::error::Error>> {
//!     let providers = ProviderFile::load(Path::new("clusterprofile-provider-file.json"))?;
//!     let consumer = Consumer::new(providers, HubIdentity::in_cluster("my-controller"));
//!     let client = consumer.connect(profile).await?;
//!     Ok(client.apiserver_version().await?.git_version)
//! }
//! ```
//!
//! Keep the client for as long as [`Consumer::plan`] gives the same answer. It gets a new
//! credential before the old one expires and when the server refuses it, and then repeats the
//! refused request. When the certificate changes, its open watches end so that they are made anew.

mod file;
mod invocation;
mod runner;

pub use file::{FileError, ProviderFile};
use invocation::Caller;
pub use invocation::Plan;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::Problem;

use crate::endpoint::invalid;
pub use crate::hub_identity::{
    HUB_CONTEXT, HUB_KUBECONFIG, HUB_NAMESPACE, HubIdentity, REQUIRE_PIN,
};
use crate::session::ClusterSession;

/// Makes clients for the clusters of an inventory.
#[derive(Clone, Debug)]
pub struct Consumer {
    file: ProviderFile,
    caller: Caller,
}

impl Consumer {
    /// A consumer of the providers in `file`. Plugins get this process's environment, without
    /// `KUBECONFIG` and with `identity`.
    pub fn new(file: ProviderFile, identity: HubIdentity) -> Self {
        Self { file, caller: Caller { identity, withheld: Vec::new(), require_pin: false } }
    }

    /// Keeps these variables, the caller's own secrets, from plugins too.
    pub fn withholding(mut self, variables: &[&str]) -> Self {
        self.caller.withheld.extend(variables.iter().map(|&name| name.to_owned()));
        self
    }

    /// Tells Lanyard's plugins to release no token that has no pin.
    pub fn requiring_pins(mut self) -> Self {
        self.caller.require_pin = true;
        self
    }

    /// How `profile` would be reached: by the first provider of the file that it offers. Nothing
    /// is run.
    pub fn plan(&self, profile: &ClusterProfile) -> Result<Plan, Problem> {
        let (provider, endpoint) = self.file.choose(profile).ok_or_else(|| {
            invalid(format!(
                "it offers none of the provider file's providers ({})",
                self.file.names().join(", ")
            ))
        })?;
        Plan::new(provider, endpoint)
    }

    /// A client for the cluster of `profile`. The plugin has run once when this returns. If it
    /// fails, no other provider is tried.
    pub async fn connect(&self, profile: &ClusterProfile) -> Result<kube::Client, Problem> {
        let session = self.session(self.plan(profile)?)?;
        session.ready().await?;
        Ok(session.client())
    }

    pub(crate) fn file(&self) -> &ProviderFile {
        &self.file
    }

    pub(crate) fn session(&self, plan: Plan) -> Result<ClusterSession, Problem> {
        for warning in &plan.warnings {
            tracing::warn!(server = plan.endpoint.server, "{warning}");
        }
        let environment = plan.environment(std::env::vars_os(), &self.caller);
        let endpoint = plan.endpoint.clone();
        let job = std::sync::Arc::new((plan, environment));
        ClusterSession::new(&endpoint, move || {
            let job = job.clone();
            async move { runner::run(&job.0, &job.1).await?.usable_here() }
        })
    }
}
