//! Who a plugin is on the hub. [`choice`] decides, and this reads what was chosen.

mod choice;
mod pod;

use std::env;
use std::ffi::OsString;

use anyhow::{Context, Result, anyhow, ensure};
use kube::Config;
use lanyard_access::consumer::{HUB_CONTEXT, HUB_KUBECONFIG, HUB_NAMESPACE};
use lanyard_runtime::Kube;
use lanyard_runtime::names::is_dns_label;

use self::choice::{Choice, Login, Surroundings};
pub use self::choice::{IdentityArgs, Source, list};
use super::nesting;
use crate::args::{configure, read_merged};

/// An identity whose files have been read. The hub has not been asked anything.
pub struct Identity {
    /// Its source, and why that one.
    pub choice: Choice,
    /// What it is, in words.
    pub name: String,
    /// The namespace that goes with it.
    pub namespace: String,
    config: Config,
}

impl IdentityArgs {
    /// The identity that these flags and this process's environment give.
    pub async fn load(&self) -> Result<Identity> {
        nesting::check_outermost()?;
        let choice = self
            .choose(&surroundings())
            .context("no identity source, identity or namespace on the hub")?;
        let (name, config) = open(&choice.offer.login).await.map_err(|error| {
            let namespace = choice.offer.namespace.as_deref().unwrap_or("unknown");
            blame(&error, choice.source, &choice.offer.login.to_string(), namespace)
        })?;
        let namespace =
            choice.offer.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let identity = Identity { choice, name, namespace, config };
        if !is_dns_label(&identity.namespace) {
            return Err(identity.blame(&anyhow!("the namespace is not a valid name")));
        }
        Ok(identity)
    }
}

impl Identity {
    /// The hub's URL.
    pub fn server(&self) -> String {
        self.config.cluster_url.to_string().trim_end_matches('/').to_owned()
    }

    /// A client for the hub.
    pub fn connect(&self) -> Result<Kube> {
        let kube = Kube::new(self.config.clone());
        match &self.config.auth_info.exec {
            Some(exec) => kube.with_context(|| nesting::hint(exec)),
            None => Ok(kube?),
        }
    }

    /// `error`, saying under which identity it happened.
    pub fn blame(&self, error: &anyhow::Error) -> anyhow::Error {
        blame(error, self.choice.source, &self.name, &self.namespace)
    }
}

fn blame(error: &anyhow::Error, source: Source, name: &str, namespace: &str) -> anyhow::Error {
    anyhow!("{error:#} (identity source {source}: {name}; namespace {namespace})")
}

fn surroundings() -> Surroundings {
    let text = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
    let paths = |name| {
        let list = variable(name)?;
        Some(env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect())
    };
    Surroundings {
        hub_kubeconfig: paths(HUB_KUBECONFIG),
        hub_context: text(HUB_CONTEXT),
        hub_namespace: text(HUB_NAMESPACE),
        in_pod: pod::is_present(),
        kubeconfig: paths("KUBECONFIG"),
    }
}

/// An empty variable counts as unset, as it does for kubectl.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

async fn open(login: &Login) -> Result<(String, Config)> {
    let Login::Kubeconfig { paths, context } = login else {
        return Ok((login.to_string(), pod::config()?));
    };
    ensure!(!paths.is_empty(), "no kubeconfig is named");
    let file = read_merged(paths)?;
    let context =
        context.clone().or_else(|| file.current_context.clone()).filter(|it| !it.is_empty());
    let context = context.context("the kubeconfig has no current context; add --context")?;
    let entry =
        file.contexts.iter().find(|it| it.name == context).and_then(|it| it.context.as_ref());
    let entry = entry.with_context(|| format!("the kubeconfig has no context {context}"))?;
    // kube would go on anonymously.
    let user =
        entry.user.as_ref().filter(|user| file.auth_infos.iter().any(|it| it.name == **user));
    let user =
        user.with_context(|| format!("the kubeconfig lacks the user of context {context}"))?;

    let settled = Login::Kubeconfig { paths: paths.clone(), context: Some(context.clone()) };
    let name = format!("user {user} of {settled}");
    let config = configure(file, Some(&context)).await;
    let mut config = config.map_err(|error| anyhow!("the kubeconfig cannot be used: {error}"))?;
    config.auth_info.exec.iter_mut().try_for_each(nesting::guard)?;
    Ok((name, config))
}
