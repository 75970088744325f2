//! One installed instance, and the scope that it really has.

use std::fmt;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ServiceAccount;
use lanyard_install::owner::Owner;
use lanyard_modules::ALL;
use lanyard_runtime::inspect::{HubFlags, HubReader, Unseen};
use lanyard_runtime::installed::{labelled_for, scope_of};
use lanyard_runtime::lease::Leadership;
use lanyard_runtime::scope::{Namespaces, ScopeFlags};
use lanyard_runtime::text::{commas, shell_word};
use lanyard_runtime::{Key, Scope, UsageError};
use serde::Serialize;

use super::container::{PodSettings, ReadPod};
use crate::instances::read_lease;

pub struct InstalledInstance {
    /// The scope to check it against.
    pub scope: Scope,
    pub scope_from: ScopeOrigin,
    /// What was installed, if that could be seen.
    pub recorded: Option<Scope>,
    pub by_helm: bool,
    /// Its Deployment, with the settings of the pods.
    pub deployment: Result<Option<(Deployment, PodSettings)>, Unseen>,
    /// Whether an operator runs, and has published its scope.
    pub is_published: bool,
    pub leadership: Result<Leadership, Unseen>,
    pub hub: HubFlags,
}

/// Where the scope that is checked comes from. Each replaces the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ScopeOrigin {
    Record,
    Deployment,
    Operator,
    Flags,
}

impl InstalledInstance {
    /// An instance with no Deployment and no Lease, which recorded `scope`.
    pub fn of(scope: Scope) -> Self {
        Self {
            recorded: Some(scope.clone()),
            scope,
            scope_from: ScopeOrigin::Record,
            by_helm: false,
            deployment: Ok(None),
            is_published: false,
            leadership: Ok(Leadership::NeverHeld),
            hub: HubFlags::default(),
        }
    }

    /// The instance at `key`, unless there is seen to be none.
    pub async fn read(reader: &HubReader, key: Key, read_pod: ReadPod) -> Option<Self> {
        let mut instance = match reader.get::<ServiceAccount>(&key).await {
            Ok(account) => {
                let account = account?;
                labelled_for(&account.metadata)?;
                let by_helm = matches!(Owner::of(&account.metadata), Owner::Helm(_));
                Self { by_helm, ..Self::of(scope_of(&ALL, &account)) }
            }
            Err(Unseen) => {
                let blank = ServiceAccount { metadata: key.metadata(), ..Default::default() };
                Self {
                    recorded: None,
                    scope_from: ScopeOrigin::Flags,
                    ..Self::of(scope_of(&ALL, &blank))
                }
            }
        };
        instance.hub = reader.flags.clone();

        let with_pod = |deployment| {
            let pod = read_pod(&deployment, &instance.scope);
            (deployment, pod)
        };
        let deployment = reader.get::<Deployment>(&key).await.map(|found| found.map(with_pod));
        if let Ok(Some((_, PodSettings { scope: Ok(scope), .. }))) = &deployment {
            (instance.scope, instance.scope_from) = (scope.clone(), ScopeOrigin::Deployment);
        }
        instance.deployment = deployment;

        match read_lease(reader, &key).await {
            Ok(lease) => {
                (instance.leadership, instance.is_published) =
                    (Ok(lease.leadership), lease.scope.is_some());
                if let Some(running) = lease.scope {
                    instance.replace_scope(running, ScopeOrigin::Operator);
                }
            }
            Err(Unseen) => instance.leadership = Err(Unseen),
        }
        Some(instance)
    }

    /// Puts the settings that were `given` in place of its own.
    pub fn apply(&mut self, given: &ScopeFlags) -> Result<(), UsageError> {
        self.replace_scope(given.over(&self.scope)?, ScopeOrigin::Flags);
        Ok(())
    }

    fn replace_scope(&mut self, scope: Scope, origin: ScopeOrigin) {
        if scope != self.scope {
            (self.scope, self.scope_from) = (scope, origin);
        }
    }

    /// The fix that makes all of its objects fit its scope.
    pub fn reinstall(&self) -> String {
        let Scope { name, namespace, watch, .. } = &self.scope;
        if self.by_helm {
            let upgrade = self
                .hub
                .helm(&format!("upgrade {name} CHART --namespace {namespace} --reuse-values"));
            let is_new = self.recorded.as_ref() != Some(&self.scope);
            return format!(
                "run {upgrade}{}",
                if is_new { " with this scope in its values" } else { "" }
            );
        }
        // Flags that are left out keep their recorded values, so only the others are named.
        let default = Scope { inventory: [namespace.clone()].into(), ..ALL.default_scope() };
        let recorded = Scope {
            name: default.name.clone(),
            namespace: default.namespace.clone(),
            ..self.recorded.clone().unwrap_or(default)
        };
        let (mut flags, kept) = (self.scope.arguments(), recorded.arguments());
        flags.retain(|flag| !kept.contains(flag));
        if *watch != recorded.watch {
            flags.push(match watch {
                Namespaces::All => "--reset=watch-namespaces".to_owned(),
                Namespaces::Only(names) => format!("--watch-namespaces={}", commas(names)),
            });
        }
        let flags = String::from_iter(flags.iter().map(|flag| format!(" {}", shell_word(flag))));
        format!("run {}", self.hub.lanyard(&format!("install{flags}")))
    }
}

impl fmt::Display for ScopeOrigin {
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
        let plain = InstalledInstance::of(ALL.default_scope());
        assert_eq!(plain.reinstall(), "run `lanyard install`");
        let watch = Namespaces::or_all(["a", "b"]);
        let listed =
            InstalledInstance::of(Scope { name: "x".into(), watch, ..ALL.default_scope() });
        assert_eq!(listed.reinstall(), "run `lanyard install --name=x`");
        let wider = InstalledInstance { recorded: listed.recorded.clone(), ..plain };
        assert_eq!(wider.reinstall(), "run `lanyard install --reset=watch-namespaces`");
        let listed = InstalledInstance { recorded: Some(ALL.default_scope()), ..listed };
        assert_eq!(listed.reinstall(), "run `lanyard install --name=x --watch-namespaces=a,b`");
        assert!(
            InstalledInstance { by_helm: true, ..listed }.reinstall().contains("helm upgrade x ")
        );
    }

    #[test]
    fn the_command_that_installs_again_names_the_hub_as_the_caller_did() {
        let hub = HubFlags(vec!["--context blue".into()]);
        let installed = InstalledInstance { hub, ..InstalledInstance::of(ALL.default_scope()) };
        assert_eq!(installed.reinstall(), "run `lanyard install --context blue`");
        let release = InstalledInstance { by_helm: true, ..installed }.reinstall();
        assert!(release.ends_with("--reuse-values --kube-context blue`"), "{release}");
    }
}
