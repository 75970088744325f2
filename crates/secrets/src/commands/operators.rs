//! Which instances sync secrets, and whether their operators run. A status stays as it is when its
//! operator stops, so it alone cannot show that a Secret is kept current.

use futures::future::try_join_all;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use k8s_openapi::jiff::Timestamp;
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::installed::{accounts, published_scope, scope_of};
use lanyard_runtime::lease::Leadership;
use lanyard_runtime::module::Modules;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::text::shell_word;
use lanyard_runtime::{ApiError, Fault, Key, Kube, Scope};
use serde::Serialize;

use super::health::Health;
use super::object::Observed;
use crate::flags::MODULE_NAME;

#[derive(Default)]
pub struct Operators {
    pub instances: Vec<Instance>,
    /// Why they could not be read. Most tenants may not.
    pub unseen: Option<String>,
}

pub struct Instance {
    pub scope: Scope,
    pub is_stopped: bool,
}

/// An operator that does not run, as a report shows it.
#[derive(Debug, Serialize)]
pub struct StoppedOperator {
    namespace: String,
    name: String,
    pub message: String,
}

impl Operators {
    pub async fn read(hub: &Kube, modules: &Modules) -> Self {
        match instances(hub, modules).await {
            Ok(instances) => Self { instances, unseen: None },
            Err(error) => {
                let why = match error.fault {
                    Fault::Forbidden(_) => "you lack the permission".to_owned(),
                    _ => error.to_string(),
                };
                let unseen = format!("could not check that the operator runs: {why}");
                Self { instances: Vec::new(), unseen: Some(unseen) }
            }
        }
    }

    /// The stopped instances that serve `namespace`, or with `None` any. One that lists a namespace
    /// serves it, and not one that watches all.
    pub fn stopped(&self, namespace: Option<&str>) -> impl Iterator<Item = &Scope> {
        let is_listed =
            namespace.is_some_and(|name| self.instances.iter().any(|it| lists(&it.scope, name)));
        let stopped = self.instances.iter().filter(|it| it.is_stopped).map(|it| &it.scope);
        stopped.filter(move |scope| match namespace {
            Some(name) if is_listed => lists(scope, name),
            Some(name) => scope.watch.contains(name),
            None => true,
        })
    }

    /// [`Operators::stopped`], with the command that says more.
    pub fn report(&self, namespace: Option<&str>, flags: &HubFlags) -> Vec<StoppedOperator> {
        let report = |key: Key| {
            let (name, namespace) = (shell_word(&key.name), shell_word(&key.namespace));
            let doctor = flags.lanyard(&format!("doctor --name {name} --namespace {namespace}"));
            let message = format!("The operator {key} is not running; see {doctor}");
            StoppedOperator { namespace: key.namespace, name: key.name, message }
        };
        self.stopped(namespace).map(Scope::key).map(report).collect()
    }

    /// How `object` is doing, given whether its operator runs.
    pub fn health_of(&self, object: &Observed) -> Health {
        match self.stopped(object.metadata.namespace.as_deref()).next() {
            Some(_) => Health::of(object).without_operator(),
            None => Health::of(object),
        }
    }

    /// Whether `namespace` is an inventory and on no watch list. A SecretSource there is used, but
    /// may get no status.
    pub fn is_unwatched_inventory(&self, namespace: &str) -> bool {
        self.instances.iter().any(|it| it.scope.inventory.contains(namespace))
            && !self.instances.iter().any(|it| lists(&it.scope, namespace))
    }
}

/// Why a read failed, in few words if the caller lacks the permission.
pub fn cause(error: &ApiError) -> String {
    match error.fault {
        Fault::Forbidden(_) => format!("you may not {}", error.action),
        _ => error.to_string(),
    }
}

fn lists(scope: &Scope, namespace: &str) -> bool {
    scope.watch != Namespaces::All && scope.watch.contains(namespace)
}

async fn instances(hub: &Kube, modules: &Modules) -> Result<Vec<Instance>, ApiError> {
    let keys = accounts(hub).await?;
    let found = try_join_all(keys.iter().map(|key| instance(hub, modules, key))).await?;
    let mut found = Vec::from_iter(found.into_iter().flatten());
    found.retain(|it| it.scope.runs(MODULE_NAME));
    // For a caller who may not list namespaces, an instance with a selector may serve any.
    if found.iter().any(|it| it.scope.watch_selector().is_some())
        && let Ok(namespaces) = hub.list::<Namespace>(None, "").await
    {
        found.iter_mut().for_each(|it| it.scope.watch = it.scope.served(&namespaces));
    }
    Ok(found)
}

async fn instance(hub: &Kube, modules: &Modules, key: &Key) -> Result<Option<Instance>, ApiError> {
    let lease = hub.get::<Lease>(key).await?.unwrap_or_default();
    let published = published_scope(modules, &lease);
    let is_stopped = match Leadership::of(&lease, Timestamp::now()) {
        Leadership::Renewed => false,
        Leadership::Lapsed => true,
        // An operator that elects no leader publishes its scope, and withdraws it when it stops.
        Leadership::NeverHeld => published.is_none(),
    };
    let scope = match published {
        Some(scope) => Some(scope),
        None => hub.get::<ServiceAccount>(key).await?.map(|account| scope_of(modules, &account)),
    };
    Ok(scope.map(|scope| Instance { scope, is_stopped }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_depends_on_the_instance_that_serves_it() {
        let instances = [("all", None, true), ("up", Some("a"), false), ("down", Some("b"), true)];
        let instances = instances.map(|(name, watched, is_stopped)| {
            let watch = Namespaces::or_all(watched);
            Instance { scope: Scope { name: name.into(), watch, ..Scope::default() }, is_stopped }
        });
        let operators = Operators { instances: instances.into(), unseen: None };
        for (namespace, expected) in [
            (Some("a"), vec![]),
            (Some("b"), vec!["down"]),
            (Some("c"), vec!["all"]),
            (None, vec!["all", "down"]),
        ] {
            let stopped = operators.stopped(namespace).map(|scope| scope.name.as_str());
            assert_eq!(Vec::from_iter(stopped), expected);
        }
    }
}
