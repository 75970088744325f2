//! `lanyard cluster kubeconfig`.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use kube::ResourceExt;
use kube::config::{ExecConfig, ExecInteractiveMode};
use lanyard_api::multicluster::{ClusterProfile, Endpoint};
use lanyard_runtime::text::commas;
use lanyard_runtime::{Key, UsageError};
use serde_json::json;

use super::hub::Hub;
use super::profiles::{self, Profiles};
use crate::credential::AUDIENCE_ANNOTATION;
use crate::hub_identity::{HUB_CONTEXT, HUB_KUBECONFIG, HUB_NAMESPACE, HubIdentity};
use crate::route::{CredentialKind, Pinning, Route};

/// A kubeconfig for the cluster called `name`. Its user is this program, which asks the hub for a
/// credential as the caller does now.
pub async fn kubeconfig(hub: &Hub, name: &str, inventory: Option<String>) -> Result<String> {
    let profile = find(hub, name, inventory).await?;
    let unusable = || format!("cannot use ClusterProfile {}", Key::of(&profile));
    let route = Route::of(&profile).with_context(unusable)?;
    let exec = exec(plugin(hub, &route).await.with_context(unusable)?, &hub.identity)?;
    // A path in a profile is one on some other machine.
    let cluster = route
        .provider()
        .cluster
        .map(|endpoint| Endpoint { certificate_authority: None, ..endpoint });
    let file = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"exec": exec}}],
    });
    Ok(serde_saphyr::to_string(&file)?.trim_end().to_owned())
}

async fn find(hub: &Hub, name: &str, inventory: Option<String>) -> Result<ClusterProfile> {
    let only = inventory.map(|asked| hub.inventory(Some(asked))).transpose()?;
    let Profiles { readable: mut found, unreadable } = hub.profiles().await?;
    found.retain(|profile| {
        profile.name_any() == name && (only.is_none() || profile.namespace() == only)
    });
    if found.len() > 1 {
        let inventories = commas(found.iter().filter_map(ResourceExt::namespace));
        let message =
            format!("{name} is in the inventories {inventories}; choose one with --inventory");
        return Err(UsageError(message).into());
    }
    if let Some(key) = unreadable.iter().find(|key| key.name == name).filter(|_| found.is_empty()) {
        let fix = hub.advice(hub.entry(key.clone()), None).correct_profile();
        bail!("cluster {key}: {}; {fix}", profiles::UNREADABLE);
    }
    found.pop().with_context(|| {
        format!("there is no cluster {name}; see {}", hub.command(&["cluster", "list"]))
    })
}

/// The arguments of the plugin that serves `route`, its identity aside.
async fn plugin(hub: &Hub, route: &Route) -> Result<Vec<String>> {
    let secret;
    let words = match route.kind {
        CredentialKind::Token => vec!["secret", "--require-pin"],
        CredentialKind::Kubeconfig { .. } => vec!["kubeconfig-secret"],
        CredentialKind::HubToken => {
            // This plugin reads no Secret, so the pin is checked now.
            secret = hub
                .secret_of(route)
                .await?
                .with_context(|| format!("there is no Secret {}", route.credential))?;
            route.release(&secret, Pinning::Required, Timestamp::now())?;
            let audience = secret.annotations().get(AUDIENCE_ANNOTATION);
            let audience = audience.with_context(|| {
                format!("Secret {} needs the annotation {AUDIENCE_ANNOTATION}", route.credential)
            })?;
            let (account, server) = (&hub.instance.name, &route.endpoint.server);
            vec!["token", "--service-account", account, "--audience", audience, "--server", server]
        }
    };
    Ok(["credential"].into_iter().chain(words).map(str::to_owned).collect())
}

fn exec(mut args: Vec<String>, identity: &HubIdentity) -> Result<ExecConfig> {
    let text = |path: &std::ffi::OsStr| {
        path.to_str().map(str::to_owned).ok_or_else(|| {
            anyhow!("{} is not UTF-8, which a kubeconfig needs; rename it", path.display())
        })
    };
    let HubIdentity { kubeconfig, context, namespace } = identity;
    let settings = [
        ("--kubeconfig", HUB_KUBECONFIG, kubeconfig.as_deref().map(text).transpose()?),
        ("--context", HUB_CONTEXT, context.clone()),
        ("--namespace", HUB_NAMESPACE, Some(namespace.clone())),
    ];
    // The flag takes one path, and all three settings must come from one source.
    let several = kubeconfig.as_ref().is_some_and(|paths| std::env::split_paths(paths).count() > 1);
    let mut env = Vec::new();
    for (flag, variable, value) in settings {
        match value {
            Some(value) if several => env.push(HashMap::from([
                ("name".to_owned(), variable.to_owned()),
                ("value".to_owned(), value),
            ])),
            Some(value) => args.extend([flag.to_owned(), value]),
            None => {}
        }
    }
    args.extend(kubeconfig.is_none().then(|| "--in-cluster".to_owned()));
    let program = std::env::current_exe().context("cannot find this program's path")?;
    Ok(ExecConfig {
        api_version: Some("client.authentication.k8s.io/v1".to_owned()),
        command: Some(text(program.as_os_str())?),
        args: Some(args),
        env: several.then_some(env),
        interactive_mode: Some(ExecInteractiveMode::Never),
        provide_cluster_info: true,
        ..Default::default()
    })
}
