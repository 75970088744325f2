//! Finding the installed instances, and the scope that each really has.

use std::fmt;

use futures::stream::{self, StreamExt};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ServiceAccount;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Key, Scope};
use serde::Serialize;

use super::WIDTH;
use super::finding::{Check, Finding, shell_word};
use super::pod::Pod;
use crate::args::{GivenScope, UsageError};
use crate::install::owner::{self, Owner};
use crate::install::wanted::commas;
use crate::install::{accounts, instances, scope_arguments, scope_of};
use crate::survey::{HubFlags, Survey, Unseen};

/// An instance.
pub struct Installed {
    /// The scope to check it against.
    pub scope: Scope,
    pub source: Source,
    /// What was installed, if that could be seen.
    pub recorded: Option<Scope>,
    pub by_helm: bool,
    pub deployment: Result<Option<Deployment>, Unseen>,
    /// What that Deployment runs.
    pub pod: Option<Pod>,
    /// Whether an operator runs, and has published its scope.
    pub is_published: bool,
    /// Whether somebody renews its Lease. `None` if no leader was ever elected on it.
    pub leads: Result<Option<bool>, Unseen>,
    pub hub: HubFlags,
}

/// What had the last word on a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Record,
    Deployment,
    Operator,
    Flags,
}

/// The instances that `given` chooses, and all others.
pub async fn find(
    survey: &Survey,
    given: &GivenScope,
) -> Result<(Vec<Installed>, Vec<Installed>), Unseen> {
    let listed = survey.seen(instances(&survey.hub).await);
    let keys = listed.iter().flatten().map(|it| Key::new(&it.namespace, &it.name));
    let mut keys = Vec::from_iter(keys);
    let is_chosen = |name: &str, namespace: &str| given.chooses(name, namespace);
    // Its ClusterRoles may be gone, or hidden from the caller.
    if !keys.iter().any(|key| is_chosen(&key.name, &key.namespace)) {
        let Scope { name, namespace, .. } = &Scope::default();
        keys.push(Key::new(given.namespace().unwrap_or(namespace), given.name().unwrap_or(name)));
    }
    let found = stream::iter(keys).map(|key| Installed::read(survey, key)).buffered(WIDTH);
    let found = found.collect::<Vec<_>>().await.into_iter().flatten();
    let (mut chosen, others): (Vec<_>, _) =
        found.partition(|it| is_chosen(&it.scope.name, &it.scope.namespace));
    // With nothing to show that it exists, it is checked only if the caller has named it.
    let is_named = given.name().or(given.namespace()).is_some();
    chosen.retain(|it| is_named || it.recorded.is_some());
    if chosen.is_empty() {
        listed?;
    }
    Ok((chosen, others))
}

/// A finding for each chosen instance that has lost its ServiceAccount, and its record with that.
pub async fn without_account(survey: &Survey, given: &GivenScope) -> Vec<Finding> {
    let (keys, mut findings) =
        (survey.seen(accounts(&survey.hub).await).unwrap_or_default(), Vec::new());
    for key in keys.iter().filter(|key| given.chooses(&key.name, &key.namespace)) {
        if matches!(survey.get::<ServiceAccount>(key).await, Ok(None)) {
            let message =
                format!("instance {} has its roles, but no ServiceAccount {key}", key.name);
            let uninstall = format!("uninstall --name={} --namespace={}", key.name, key.namespace);
            let fix = format!(
                "install it again with --reset and all the flags that it had; or run {}",
                survey.flags.lanyard(&uninstall)
            );
            findings.push(Finding::missing(Check::Instance, message, fix));
        }
    }
    findings
}

impl Installed {
    /// An instance with no Deployment, which recorded `scope`.
    pub fn of(scope: Scope) -> Self {
        let recorded = Some(scope.clone());
        let source = Source::Record;
        Self {
            scope,
            source,
            recorded,
            by_helm: false,
            deployment: Ok(None),
            pod: None,
            is_published: false,
            leads: Ok(None),
            hub: HubFlags::default(),
        }
    }

    async fn read(survey: &Survey, key: Key) -> Option<Self> {
        let mut it = match survey.get::<ServiceAccount>(&key).await {
            Ok(account) => {
                let account = account?;
                owner::Instance::named_in(&account.metadata)?;
                let by_helm = matches!(Owner::of(&account.metadata), Owner::Helm(_));
                Self { by_helm, ..Self::of(scope_of(&account)) }
            }
            Err(Unseen) => {
                let blank = ServiceAccount { metadata: key.metadata(), ..Default::default() };
                Self { recorded: None, source: Source::Flags, ..Self::of(scope_of(&blank)) }
            }
        };
        it.hub = survey.flags.clone();
        it.deployment = survey.get(&key).await;
        if let Ok(Some(deployment)) = &it.deployment {
            let pod = Pod::of(deployment, &it.scope);
            if let Ok(scope) = &pod.scope {
                (it.scope, it.source) = (scope.clone(), Source::Deployment);
            }
            it.pod = Some(pod);
        }
        let lease = survey.lease(&key).await;
        it.leads = lease.as_ref().map(|lease| lease.leads).map_err(|unseen| *unseen);
        if let Some(running) = lease.ok().and_then(|lease| lease.scope) {
            it.is_published = true;
            if running != it.scope {
                (it.scope, it.source) = (running, Source::Operator);
            }
        }
        Some(it)
    }

    /// Puts the settings that were `given` in place of its own.
    pub fn overrule(&mut self, given: &GivenScope) -> Result<(), UsageError> {
        let scope = given.over(&self.scope)?;
        if scope != self.scope {
            (self.scope, self.source) = (scope, Source::Flags);
        }
        Ok(())
    }

    /// Its ServiceAccount, and the name of its Deployment and its Lease.
    pub fn key(&self) -> Key {
        Key::new(&self.scope.namespace, &self.scope.name)
    }

    /// The flags that choose it.
    pub fn identity(&self) -> String {
        format!("--name={} --namespace={}", self.scope.name, self.scope.namespace)
    }

    /// The fix that makes all of its objects fit its scope.
    pub fn reinstall(&self) -> String {
        let Scope { name, namespace, watch, hub_id, slice_role, .. } = &self.scope;
        if self.by_helm {
            let is_new = self.recorded.as_ref() != Some(&self.scope);
            return format!(
                "run {}{}",
                self.hub
                    .helm(&format!("upgrade {name} CHART --namespace {namespace} --reuse-values")),
                if is_new { " with this scope in its values" } else { "" }
            );
        }
        // Flags that are left out keep their recorded values, so only the others are named.
        let default = Scope { inventory: [namespace.clone()].into(), ..Scope::default() };
        let recorded = Scope {
            name: default.name.clone(),
            namespace: default.namespace.clone(),
            ..self.recorded.clone().unwrap_or(default)
        };
        let mut flags = Vec::from(scope_arguments(&self.scope));
        flags.retain(|flag| !scope_arguments(&recorded).contains(flag));
        if *watch != recorded.watch {
            flags.push(match watch {
                Namespaces::All => "--reset=watch-namespaces".to_owned(),
                Namespaces::Only(names) => format!("--watch-namespaces={}", commas(names)),
            });
        }
        if *hub_id != recorded.hub_id {
            flags.extend(hub_id.iter().map(|id| format!("--hub-id={id}")));
        }
        if *slice_role != recorded.slice_role {
            flags.push(format!("--slice-role={slice_role}"));
        }
        let flags = String::from_iter(flags.iter().map(|flag| format!(" {}", shell_word(flag))));
        format!("run {}", self.hub.lanyard(&format!("install{flags}")))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Record => "as installed",
            Self::Deployment => "as its Deployment runs it",
            Self::Operator => "as its operator runs it",
            Self::Flags => "as the flags ask",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_that_installs_again_has_only_the_flags_that_matter() {
        let plain = Installed::of(Scope::default());
        assert_eq!(plain.reinstall(), "run `lanyard install`");
        let watch = Namespaces::or_all(["a", "b"]);
        let listed = Installed::of(Scope { name: "x".into(), watch, ..Scope::default() });
        assert_eq!(listed.reinstall(), "run `lanyard install --name=x`");
        let wider = Installed { recorded: listed.recorded.clone(), ..plain };
        assert_eq!(wider.reinstall(), "run `lanyard install --reset=watch-namespaces`");
        let listed = Installed { recorded: Some(Scope::default()), ..listed };
        assert_eq!(listed.reinstall(), "run `lanyard install --name=x --watch-namespaces=a,b`");
        assert!(Installed { by_helm: true, ..listed }.reinstall().contains("helm upgrade x "));
    }

    #[test]
    fn the_command_that_installs_again_names_the_hub_as_the_caller_did() {
        let hub = HubFlags(vec!["--context blue".into()]);
        let installed = Installed { hub, ..Installed::of(Scope::default()) };
        assert_eq!(installed.reinstall(), "run `lanyard install --context blue`");
        let release = Installed { by_helm: true, ..installed }.reinstall();
        assert!(release.ends_with("--reuse-values --kube-context blue`"), "{release}");
    }
}
