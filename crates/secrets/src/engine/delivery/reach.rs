//! Which namespaces an owner may write to, on each of its clusters.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::core::Selector;
use lanyard_access::enrolment::ACCESS_NAMESPACE;
use lanyard_api::gateway::SecretAccess;
use lanyard_api::lanyard::NamespaceSelection;
use lanyard_authority::Party;
use lanyard_runtime::{Blocked, Key, Problem, Reason, Scope};

use super::choice::{NamespaceChoice, NamespaceSelector};
use super::job::hub_key;
use super::selection::ClusterSelector;
use crate::engine::budget::Selection;
use crate::engine::request::SecretRequest;
use crate::flags::platform_namespaces;

/// The most text that the names may take in one DeliveryRecord, on all clusters together. A renamed
/// Secret is listed twice, and the record still has to fit in etcd.
const NAME_BYTES_LIMIT: usize = 400 << 10;

/// Where a request with `namespaces` reaches.
#[derive(Default)]
pub struct Reach {
    /// For each selected cluster, and for the hub if it has other namespaces to get the Secret.
    pub choices: BTreeMap<Key, Arc<NamespaceChoice>>,
    /// Why the first named namespace that gets nothing does not. The others go on.
    pub refusal: Option<Problem>,
}

/// Finds out for the owners of one kind.
pub struct ReachResolver {
    pub clusters: Arc<ClusterSelector>,
}

/// Where one named namespace gets the Secret.
enum Permit {
    Everywhere,
    /// On the hub and on these clusters.
    On(BTreeSet<Key>),
    Nowhere,
}

impl Reach {
    /// `selection` and the hub, if that has other namespaces to get the Secret.
    pub fn add_hub(&self, selection: &Selection) -> Option<Selection> {
        let selected = selection.as_ref().ok().filter(|_| self.choices.contains_key(&hub_key()))?;
        Some(Ok(selected.iter().cloned().chain([hub_key()]).collect()))
    }
}

impl ReachResolver {
    /// Refuses a request that nothing could satisfy, or that asks for what its namespace may not.
    pub fn check(&self, request: &SecretRequest) -> Result<(), Problem> {
        let (scope, own) = (&self.clusters.scope, &request.owner().key.namespace);
        request.check(&scope.namespace)?;
        let selection = request.namespaces.as_ref();
        selection.map_or(Ok(()), |selection| namespace_selector(scope, own, selection).map(drop))
    }

    /// A request that names no namespaces has no choices.
    pub fn resolve(
        &self,
        request: &SecretRequest,
        selected: &BTreeSet<Key>,
    ) -> Result<Reach, Blocked> {
        let Some(selection) = &request.namespaces else { return Ok(Reach::default()) };
        let own = &request.owner().key.namespace;
        let selector = namespace_selector(&self.clusters.scope, own, selection)?.map(Arc::new);
        check_size(selection, selected.len() + 1)?;

        let (mut permits, mut refusal) = (Vec::new(), None);
        for name in &selection.names {
            let about = |problem: Problem| problem.about(format!("namespace {name}"));
            let permit = match self.permit(request, name, selected) {
                Ok(permit) => permit,
                Err(Blocked::Waiting) => return Err(Blocked::Waiting),
                Err(Blocked::By(problem)) => {
                    refusal.get_or_insert(about(problem));
                    Permit::Nowhere
                }
            };
            if matches!(&permit, Permit::On(clusters) if clusters.is_empty() && !selected.is_empty())
            {
                let cause = "it is granted none of the selected clusters";
                let problem = Problem::new(Reason::RefNotPermitted, cause);
                refusal.get_or_insert(about(problem.fix("add it to a grant in the inventory")));
            }
            permits.push((name, permit));
        }

        let hub = hub_key();
        let reaches_hub =
            request.on_hub && (selector.is_some() || request.other_namespaces().next().is_some());
        let mut shared = BTreeMap::new();
        let choices = selected.iter().chain(reaches_hub.then_some(&hub)).map(|cluster| {
            let allows = |(name, permit): &(&String, Permit)| match permit {
                // The pipeline writes that one itself, with an owner reference.
                _ if *cluster == hub && *name == own => None,
                Permit::Everywhere => Some(true),
                Permit::On(clusters) => Some(*cluster == hub || clusters.contains(cluster)),
                Permit::Nowhere => Some(false),
            };
            let allowed = Vec::from_iter(permits.iter().map(allows));
            let choice = shared.entry(allowed).or_insert_with_key(|allowed| {
                let names = |wanted| {
                    let named = selection.names.iter().zip(allowed);
                    named
                        .filter(|(_, is)| **is == Some(wanted))
                        .map(|(name, _)| name.clone())
                        .collect()
                };
                let selector = selector.clone();
                Arc::new(NamespaceChoice { names: names(true), refused: names(false), selector })
            });
            (cluster.clone(), choice.clone())
        });
        Ok(Reach { choices: choices.collect(), refusal })
    }

    /// Nothing is asked about the namespace before its grant is found, so a refusal reads the same
    /// whether or not it exists.
    fn permit(
        &self,
        request: &SecretRequest,
        name: &str,
        selected: &BTreeSet<Key>,
    ) -> Result<Permit, Blocked> {
        let ClusterSelector { owner_resource, scope, grants, .. } = &*self.clusters;
        let own = &request.owner().key.namespace;
        if !needs_grant(scope, own, name) {
            return Ok(Permit::Everywhere);
        }
        let to = Party::secrets(name, SecretAccess::Write);
        grants.permit(&Party::of_kind(owner_resource, own), &to, &request.secret.name)?;
        Ok(Permit::On(self.clusters.granted_to(name, selected)?))
    }
}

/// Whether an owner in the namespace `own` needs a grant to write to the namespace `name`.
pub fn needs_grant(scope: &Scope, own: &str, name: &str) -> bool {
    own != name && (is_reserved(scope, name) || !platform_namespaces(scope).contains(own))
}

/// The selector of `selection`, if an owner in the namespace `own` may have it.
pub fn namespace_selector(
    scope: &Scope,
    own: &str,
    selection: &NamespaceSelection,
) -> Result<Option<NamespaceSelector>, Problem> {
    let Some(selector) = &selection.selector else { return Ok(None) };
    if !platform_namespaces(scope).contains(own) {
        let cause = "only a SyncedSecret in one of the operator's --platform-namespaces may use \
                     namespaces.selector";
        let problem = Problem::new(Reason::RefNotPermitted, cause);
        return Err(problem.fix("list namespaces that have granted it in namespaces.names"));
    }
    let labels = Selector::try_from(selector.clone()).map_err(|error| {
        Problem::new(Reason::InvalidSpec, format!("namespaces.selector is not valid: {}", error.0))
    })?;
    let on_hub = scope.inventory.iter().chain([&scope.namespace]).cloned();
    let reserved = on_hub.chain([ACCESS_NAMESPACE.to_owned()]).collect();
    Ok(Some(NamespaceSelector { labels, reserved }))
}

fn is_reserved(scope: &Scope, name: &str) -> bool {
    scope.namespace == name || scope.inventory.contains(name)
}

fn check_size(selection: &NamespaceSelection, clusters: usize) -> Result<(), Problem> {
    let quoted = selection.names.iter().map(|name| name.len() + r#""","#.len());
    if quoted.sum::<usize>() * clusters <= NAME_BYTES_LIMIT {
        return Ok(());
    }
    let cause = format!(
        "namespaces.names, once for each cluster, is over the limit of {} KiB",
        NAME_BYTES_LIMIT >> 10
    );
    let problem = Problem::new(Reason::LimitExceeded, cause);
    Err(problem.fix("split the SyncedSecret, or use namespaces.selector"))
}
