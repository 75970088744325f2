//! The links that are about the operator: which instance serves an object, and with which permissions.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use futures::future::{LocalBoxFuture, join_all};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding};
use kube::core::ApiResource;
use lanyard_authority::inspect::{OperatorChecks, ServedIn};
use lanyard_install::needs;
use lanyard_modules::ALL;
use lanyard_runtime::inspect::{
    Authorization, ChainLink, HubFlags, HubReader, ManifestFix, Unseen,
};
use lanyard_runtime::lease::Leadership;
use lanyard_runtime::module::Module;
use lanyard_runtime::permissions::{Extent, Privilege};
use lanyard_runtime::scope::{Namespaces, WatchSelector};
use lanyard_runtime::text::{commas, shell_word};
use lanyard_runtime::{Key, Scope};
use serde_json::json;

use crate::instances::{read_lease, scopes_in_use};
use crate::kinds::modules_of;

/// The instances on a hub, for one explanation.
pub struct InstalledOperators {
    reader: Rc<HubReader>,
    /// The links on permissions, by modules and namespace. Each costs an access review for every
    /// permission, and many references lead to the same namespace.
    known: RefCell<HashMap<(String, String), ChainLink>>,
}

/// What an instance must do in order to serve an object.
struct Service<'a> {
    /// It must run one of these.
    modules: Vec<&'static Module>,
    served_in: ServedIn,
    namespace: &'a str,
    /// That namespace, if some instance has a selector and the caller may read it.
    labelled: Option<Namespace>,
}

impl OperatorChecks for InstalledOperators {
    fn instances(&self) -> LocalBoxFuture<'_, Result<Vec<Scope>, Unseen>> {
        Box::pin(scopes_in_use(&self.reader))
    }

    fn find<'a>(
        &'a self,
        kind: &'a ApiResource,
        served_in: ServedIn,
        key: &'a Key,
    ) -> LocalBoxFuture<'a, (Option<Scope>, ChainLink)> {
        Box::pin(async move {
            let Ok(instances) = self.instances().await else {
                return (None, ChainLink::unseen("Operator"));
            };
            let mut labelled = None;
            if instances.iter().any(|scope| scope.watch_selector().is_some()) {
                let read = self.reader.get::<Namespace>(&Key::cluster_scoped(&key.namespace)).await;
                labelled = read.ok().flatten();
            }
            let (modules, namespace) = (modules_of(kind), key.namespace.as_str());
            let service = Service { modules, served_in, namespace, labelled };
            let Some(scope) = service.provider_among(&instances) else {
                let cause = service.why_unserved(&instances, &self.reader.flags);
                return (None, ChainLink::broken("Operator", cause));
            };
            let link = self.permissions(scope, kind, &key.namespace).await;
            let link = link.with(service.selector_link(scope));
            (Some(scope.clone()), link.with(self.lapsed_lease(&scope.key()).await))
        })
    }

    fn permissions<'a>(
        &'a self,
        scope: &'a Scope,
        kind: &'a ApiResource,
        namespace: &'a str,
    ) -> LocalBoxFuture<'a, ChainLink> {
        Box::pin(async move {
            let mut running = modules_of(kind);
            running.retain(|module| scope.runs(module));
            let question = (commas(running.iter().map(|module| module.name)), namespace.to_owned());
            if let Some(link) = self.known.borrow().get(&question) {
                return link.clone();
            }
            let link = self.review(scope, &running, namespace).await.by(scope.user());
            self.known.borrow_mut().insert(question, link.clone());
            link
        })
    }
}

impl InstalledOperators {
    pub fn new(reader: Rc<HubReader>) -> Self {
        Self { reader, known: RefCell::default() }
    }

    async fn lapsed_lease(&self, key: &Key) -> Option<ChainLink> {
        let lease = read_lease(&self.reader, key).await.ok()?;
        (lease.leadership == Leadership::Lapsed).then(|| {
            let doctor = self.reader.flags.lanyard("doctor");
            let cause = format!("nobody renews it, so no status is current; see {doctor}");
            ChainLink::broken(format!("Lease {key}"), cause)
        })
    }

    /// Asks the API server for each permission that `modules` need in `namespace`.
    async fn review(&self, scope: &Scope, modules: &[&Module], namespace: &str) -> ChainLink {
        let declarations =
            Vec::from_iter(modules.iter().flat_map(|module| module.declarations).copied());
        let (name, account) =
            (format!("Operator {} in namespace {namespace}", scope.name), scope.key());
        let (mut bindings, mut missing, mut fixes) = (BTreeSet::new(), Vec::new(), Vec::new());
        for extent in needs::extents(scope, namespace) {
            // A watch of all namespaces is one request, which no RoleBinding allows.
            let asked_in =
                (extent != Extent::Watched || scope.watch != Namespaces::All).then_some(namespace);
            let needed = needs::privileges(scope, &declarations, extent);
            let answers = join_all(
                needed.iter().map(|privilege| self.reader.may(&account, asked_in, privilege)),
            )
            .await;
            let mut denied = Vec::new();
            for (privilege, answer) in needed.into_iter().zip(answers) {
                match answer {
                    Ok(Authorization::Allowed(binding)) => bindings.extend(binding),
                    Ok(Authorization::Denied) => denied.push(privilege),
                    Err(Unseen) => return ChainLink::unseen(name),
                }
            }
            if !denied.is_empty() {
                fixes.extend(self.missing_role(scope, extent, &denied).await);
                fixes.extend(self.missing_binding(scope, extent, namespace).await);
                missing.extend(denied);
            }
        }
        let Some((first, more)) = missing.split_first() else {
            return ChainLink {
                allowed_by: bindings.into_iter().collect(),
                ..ChainLink::ok(name, "")
            };
        };
        let more = if more.is_empty() {
            String::new()
        } else {
            format!(", and lacks {} more rights", more.len())
        };
        let cause = format!(
            "it may not {first}{more}; restore its role and its binding, as `lanyard install` does"
        );
        ChainLink::broken(name, cause).fixed_by(fixes)
    }

    /// The instance's ClusterRole, if that is seen to lack one of the `denied` permissions.
    async fn missing_role(
        &self,
        scope: &Scope,
        extent: Extent,
        denied: &[Privilege],
    ) -> Option<ManifestFix> {
        let key = Key::cluster_scoped(needs::role_name(scope, extent));
        let rules = self.reader.get::<ClusterRole>(&key).await.ok()?.and_then(|role| role.rules);
        let given = Vec::from_iter(rules.iter().flatten().flat_map(Privilege::all_in));
        if denied.iter().all(|privilege| given.contains(privilege)) {
            return None;
        }
        needs::role(&ALL, scope, extent).map(|role| ManifestFix::Object(json!(role)))
    }

    /// The instance's binding, unless that is seen to be as it was installed.
    async fn missing_binding(
        &self,
        scope: &Scope,
        extent: Extent,
        namespace: &str,
    ) -> Option<ManifestFix> {
        let (manifest, is_intact) = if extent == Extent::Watched && scope.bound() == Namespaces::All
        {
            let wanted = needs::cluster_binding(scope, extent);
            let found =
                self.reader.get::<ClusterRoleBinding>(&Key::of(&wanted)).await.ok().flatten();
            (
                json!(wanted),
                found.is_some_and(|found| {
                    found.subjects == wanted.subjects && found.role_ref == wanted.role_ref
                }),
            )
        } else {
            let wanted = needs::binding(scope, extent, namespace);
            let found = self.reader.get::<RoleBinding>(&Key::of(&wanted)).await.ok().flatten();
            (
                json!(wanted),
                found.is_some_and(|found| {
                    found.subjects == wanted.subjects && found.role_ref == wanted.role_ref
                }),
            )
        };
        (!is_intact).then_some(ManifestFix::Object(manifest))
    }
}

impl Service<'_> {
    /// An instance that lists or selects the namespace is preferred to one that watches everything.
    fn provider_among<'s>(&self, instances: &'s [Scope]) -> Option<&'s Scope> {
        let is_listed = |scope: &Scope| {
            scope.watch.listed().chain(&scope.inventory).any(|name| name == self.namespace)
        };
        let serving =
            instances.iter().filter(|scope| self.is_run_by(scope) && self.is_covered_by(scope));
        serving.min_by_key(|scope| (!is_listed(scope), scope.watch_selector().is_none()))
    }

    /// The selector that decides whether `scope` serves the namespace.
    fn selector_of(&self, scope: &Scope) -> Option<WatchSelector> {
        let is_exempt =
            self.served_in != ServedIn::Watched && scope.inventory.contains(self.namespace);
        scope.watch_selector().filter(|_| !is_exempt && self.served_in != ServedIn::Inventory)
    }

    fn selector_link(&self, scope: &Scope) -> Option<ChainLink> {
        let (name, selector) = (format!("Namespace {}", self.namespace), self.selector_of(scope)?);
        Some(match self.labelled {
            Some(_) => ChainLink::ok(name, format!("it matches --watch-selector={selector}")),
            None => ChainLink {
                detail: format!("its objects get no status unless it matches {selector}"),
                ..ChainLink::unseen(name)
            },
        })
    }

    fn why_unselected(&self, scope: &Scope, selector: &WatchSelector, hub: &HubFlags) -> String {
        let (namespace, text) = (self.namespace, selector.to_string().replace("==", "="));
        let is_label = |term: &str| term.contains('=') && !term.contains(['!', '(', ')', ' ']);
        let fix = if text.split(',').all(is_label) {
            let labels = Vec::from_iter(text.split(',').map(shell_word)).join(" ");
            format!(
                "run {}",
                hub.kubectl(&format!("label namespace {namespace} {labels} --overwrite"))
            )
        } else {
            "label it to match".to_owned()
        };
        format!(
            "namespace {namespace} does not match --watch-selector={selector} of instance {}, so its \
             objects are not served and get no status; {fix}",
            scope.name
        )
    }

    /// The cause, and the command that would have the nearest instance serve the object.
    fn why_unserved(&self, instances: &[Scope], hub: &HubFlags) -> String {
        let module = self.modules.first().map_or("", |module| module.name);
        let covering = instances.iter().find(|scope| self.is_covered_by(scope));
        let running = instances.iter().find(|scope| self.is_run_by(scope));
        let Some(scope) = covering.or(running).or(instances.first()) else {
            let install = hub.lanyard(&format!("install --modules {module}"));
            return format!("no instance is installed; run {install}");
        };
        if let Some(selector) = self.selector_of(scope).filter(|_| !self.is_covered_by(scope)) {
            return self.why_unselected(scope, &selector, hub);
        }
        // A list replaces the recorded one, so each flag repeats what the instance has.
        let mut install = format!("install --name={} --namespace={}", scope.name, scope.namespace);
        if !self.is_run_by(scope) {
            install += &format!(" --modules={},{module}", commas(&scope.modules));
        }
        if !self.is_covered_by(scope) {
            let (flag, listed) = match self.served_in {
                ServedIn::Inventory => ("--inventory-namespaces", commas(&scope.inventory)),
                ServedIn::Watched | ServedIn::Readable => {
                    ("--watch-namespaces", commas(scope.watch.listed()))
                }
            };
            install += &format!(" {flag}={listed},{}", self.namespace);
        }
        format!(
            "no instance runs {module} for namespace {}; run {}, or set the same in the chart's values",
            self.namespace,
            hub.lanyard(&install)
        )
    }

    fn is_run_by(&self, scope: &Scope) -> bool {
        self.modules.iter().any(|module| scope.runs(module))
    }

    fn is_covered_by(&self, scope: &Scope) -> bool {
        if let Some(namespace) =
            self.labelled.as_ref().filter(|_| self.selector_of(scope).is_some())
        {
            return scope.serves(namespace);
        }
        match self.served_in {
            ServedIn::Watched => scope.watch.contains(self.namespace),
            ServedIn::Inventory => scope.inventory.contains(self.namespace),
            ServedIn::Readable => scope.readable().contains(self.namespace),
        }
    }
}

#[cfg(test)]
mod tests {
    use lanyard_api::lanyard::SyncedSecret;

    use super::*;

    fn service() -> Service<'static> {
        let modules = modules_of(&ApiResource::erase::<SyncedSecret>(&()));
        Service { modules, served_in: ServedIn::Watched, namespace: "b", labelled: None }
    }

    fn instance(name: &str, watched: &[&str]) -> Scope {
        Scope { name: name.into(), watch: Namespaces::or_all(watched), ..ALL.default_scope() }
    }

    #[test]
    fn the_instance_that_lists_a_namespace_serves_it() {
        let instances =
            [instance("all", &[]), instance("other", &["a"]), instance("listed", &["a", "b"])];
        let provider =
            |instances| service().provider_among(instances).map(|scope| scope.name.as_str());
        assert_eq!(provider(&instances), Some("listed"));
        assert_eq!(provider(&instances[..2]), Some("all"));
        assert_eq!(provider(&instances[1..2]), None);
    }

    #[test]
    fn a_selector_serves_only_a_namespace_that_matches() {
        let selecting = |selector: &str| {
            let mut scope = instance("picky", &[]);
            scope.settings.insert("watch-selector", selector.to_owned());
            [scope]
        };
        let namespace = json!({"metadata": {"name": "b", "labels": {"shard": "two"}}});
        let seen = Service { labelled: serde_json::from_value(namespace).unwrap(), ..service() };
        assert!(seen.provider_among(&selecting("shard=two")).is_some());
        assert!(seen.provider_among(&selecting("shard=one")).is_none());
        // A caller who cannot read the labels is not told that they are wrong.
        assert!(service().provider_among(&selecting("shard=one")).is_some());

        let cause = |selector| seen.why_unserved(&selecting(selector), &HubFlags::default());
        let command = "`kubectl label namespace b shard=one a=b --overwrite`";
        assert!(cause("shard==one,a=b").ends_with(command), "{}", cause("shard==one,a=b"));
        assert!(cause("shard!=two").ends_with("get no status; label it to match"));
    }

    #[test]
    fn the_advice_keeps_what_the_instance_has_and_names_the_hub() {
        let hub = HubFlags(vec!["--context blue".into()]);
        let scope = Scope { modules: vec!["access"], ..instance("edge", &["a"]) };
        let command = "`lanyard install --name=edge --namespace=lanyard-system --modules=access,secrets \
                       --watch-namespaces=a,b --context blue`";
        let cause = service().why_unserved(&[scope], &hub);
        assert!(cause.contains(command), "{cause}");
        let cause = service().why_unserved(&[], &hub);
        assert!(cause.ends_with("`lanyard install --modules secrets --context blue`"), "{cause}");
    }
}
