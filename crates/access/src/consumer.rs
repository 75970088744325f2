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
pub(crate) mod session;

use std::ffi::OsString;

pub use file::{FileError, ProviderFile};
pub use invocation::{HUB_CONTEXT, HUB_KUBECONFIG, HUB_NAMESPACE, Plan, REQUIRE_PIN};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::Problem;

use crate::endpoint::invalid;

/// The identity that plugins are told to use on the hub: the caller's own.
#[derive(Clone, Debug, PartialEq)]
pub struct HubIdentity {
    /// The kubeconfig, as a list of paths like `KUBECONFIG`. `None` for the pod's ServiceAccount.
    pub kubeconfig: Option<OsString>,
    /// The context, if another than the current one.
    pub context: Option<String>,
    /// Where the caller keeps cluster credentials.
    pub namespace: String,
}

impl HubIdentity {
    /// The pod's ServiceAccount.
    pub fn in_cluster(namespace: impl Into<String>) -> Self {
        Self { kubeconfig: None, context: None, namespace: namespace.into() }
    }
}

/// Makes clients for the clusters of an inventory.
#[derive(Clone, Debug)]
pub struct Consumer {
    file: ProviderFile,
    identity: HubIdentity,
    withheld: Vec<String>,
    require_pin: bool,
}

impl Consumer {
    /// A consumer of the providers in `file`. Plugins get this process's environment, without
    /// `KUBECONFIG` and with `identity`.
    pub fn new(file: ProviderFile, identity: HubIdentity) -> Self {
        Self { file, identity, withheld: Vec::new(), require_pin: false }
    }

    /// Keeps these variables, the caller's own secrets, from plugins too.
    pub fn withholding(mut self, variables: &[&str]) -> Self {
        self.withheld.extend(variables.iter().map(|&name| name.to_owned()));
        self
    }

    /// Tells Lanyard's plugins to release no token that has no pin.
    pub fn requiring_pins(self) -> Self {
        Self { require_pin: true, ..self }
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
        let client = self.client(self.plan(profile)?)?;
        client.ready().await?;
        Ok(client.client())
    }

    pub(crate) fn file(&self) -> &ProviderFile {
        &self.file
    }

    pub(crate) fn client(&self, plan: Plan) -> Result<session::Session, Problem> {
        for warning in &plan.warnings {
            tracing::warn!(server = plan.endpoint.server, "{warning}");
        }
        let environment = plan.environment(std::env::vars_os(), self);
        let endpoint = plan.endpoint.clone();
        let job = std::sync::Arc::new((plan, environment));
        session::Session::new(&endpoint, move || {
            let job = job.clone();
            async move { runner::run(&job.0, &job.1).await }
        })
    }
}
