//! Who a plugin is on the hub. [`choice`](super::choice) decides, and this reads what was chosen.

use std::env;

use anyhow::{Context, Result, anyhow, ensure};
use kube::Config;
use lanyard_runtime::Kube;
use lanyard_runtime::names::is_dns_label;

use super::choice::{HubLogin, IdentityChoice, IdentityOptions, IdentitySource, PluginEnvironment};
use super::process::variable;
use super::{nesting, pod};
use crate::hub_identity::{HUB_CONTEXT, HUB_KUBECONFIG, HUB_NAMESPACE};
use crate::kubeconfig::{configure, context_named, read_merged};

/// An identity whose files have been read. The hub has not been asked anything.
pub struct PluginIdentity {
    /// Its source, and why that one.
    pub choice: IdentityChoice,
    /// What it is, in words.
    pub name: String,
    /// The namespace that goes with it.
    pub namespace: String,
    config: Config,
}

impl PluginIdentity {
    /// The identity that `options` and this process's environment give.
    pub async fn load(options: &IdentityOptions) -> Result<Self> {
        nesting::check_outermost()?;
        let choice = options
            .choose(&environment())
            .context("no identity source, identity or namespace on the hub")?;
        let (name, config) = open(&choice.offer.login).await.map_err(|error| {
            let namespace = choice.offer.namespace.as_deref().unwrap_or("unknown");
            attribute(&error, choice.source, &choice.offer.login.to_string(), namespace)
        })?;
        let namespace =
            choice.offer.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let identity = Self { choice, name, namespace, config };
        if !is_dns_label(&identity.namespace) {
            return Err(identity.attribute(&anyhow!("the namespace is not a valid name")));
        }
        Ok(identity)
    }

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
    pub fn attribute(&self, error: &anyhow::Error) -> anyhow::Error {
        attribute(error, self.choice.source, &self.name, &self.namespace)
    }
}

fn attribute(
    error: &anyhow::Error,
    source: IdentitySource,
    name: &str,
    namespace: &str,
) -> anyhow::Error {
    anyhow!("{error:#} (identity source {source}: {name}; namespace {namespace})")
}

fn environment() -> PluginEnvironment {
    let text = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
    let paths = |name| {
        let list = variable(name)?;
        Some(env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect())
    };
    PluginEnvironment {
        hub_kubeconfig: paths(HUB_KUBECONFIG),
        hub_context: text(HUB_CONTEXT),
        hub_namespace: text(HUB_NAMESPACE),
        in_pod: pod::is_present(),
        kubeconfig: paths("KUBECONFIG"),
    }
}

async fn open(login: &HubLogin) -> Result<(String, Config)> {
    let HubLogin::Kubeconfig { paths, context } = login else {
        return Ok((login.to_string(), pod::config()?));
    };
    ensure!(!paths.is_empty(), "no kubeconfig is named");
    let file = read_merged(paths)?;
    let context =
        context.clone().or_else(|| file.current_context.clone()).filter(|name| !name.is_empty());
    let context = context.context("the kubeconfig has no current context; add --context")?;
    let entry = context_named(&file, &context);
    let entry = entry.with_context(|| format!("the kubeconfig has no context {context}"))?;
    // kube would go on anonymously.
    let user =
        entry.user.as_ref().filter(|user| file.auth_infos.iter().any(|entry| entry.name == **user));
    let user =
        user.with_context(|| format!("the kubeconfig lacks the user of context {context}"))?;

    let settled = HubLogin::Kubeconfig { paths: paths.clone(), context: Some(context.clone()) };
    let name = format!("user {user} of {settled}");
    let config = configure(file, Some(&context)).await;
    let mut config = config.map_err(|error| anyhow!("the kubeconfig cannot be used: {error}"))?;
    config.auth_info.exec.iter_mut().try_for_each(nesting::guard)?;
    Ok((name, config))
}
