//! Every grant and binding that allows one reference, by the operator's own decisions. No I/O.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeSet;

use kube::core::ApiResource;
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::ClusterGrant;
use lanyard_authority::inspect::{Denial, ReferenceDecision, ReferenceRule, ResourceReference};
use lanyard_authority::{ClusterAccess, Coverage};
use lanyard_runtime::inspect::{AccessKind, AllowedBy, Authorization, node_id};
use lanyard_runtime::permissions::Privilege;
use lanyard_runtime::{Key, Reason, Scope};

use super::observed::{AccessQuestion, ObservedHub};

/// Each thing that allows some of a reference, and how much.
pub type Allowances = Vec<(AllowedBy, Coverage)>;

/// Answers for a hub as it is, or as it would be without one grant or binding.
pub struct AccessResolver<'a> {
    pub hub: &'a ObservedHub,
    /// The ID of that grant or binding.
    removed: Option<&'a str>,
    /// What came up that only the API server can answer.
    questions: RefCell<BTreeSet<AccessQuestion>>,
}

/// What the API server must be asked about the delegates that specs name.
pub fn open_questions(hub: &ObservedHub) -> BTreeSet<AccessQuestion> {
    let resolver = AccessResolver::new(hub, None);
    for used in hub.topology.uses.iter().filter(|used| used.reference.delegate().is_some()) {
        _ = resolver.allowances(&used.rule, &used.reference, None);
    }
    resolver.questions.into_inner()
}

pub fn grant_id(grant: &ReferenceGrant) -> String {
    node_id("ReferenceGrant", &Key::of(grant))
}

pub fn cluster_grant_id(grant: &ClusterGrant) -> String {
    node_id("ClusterGrant", &Key::of(grant))
}

impl<'a> AccessResolver<'a> {
    pub fn new(hub: &'a ObservedHub, removed: Option<&'a str>) -> Self {
        Self { hub, removed, questions: RefCell::default() }
    }

    /// What allows `reference`. With `verb` a delegate needs that, and not what the reference implies.
    pub fn allowances(
        &self,
        rule: &ReferenceRule,
        reference: &ResourceReference,
        verb: Option<&str>,
    ) -> Result<Allowances, Denial> {
        let scope = self.scope(rule, reference).map_err(Denial::Refused)?;
        let grants = self.grants(&reference.namespace);
        let mut found = Allowances::new();
        let refusal = match reference.decide(&scope, &grants) {
            ReferenceDecision::SameNamespace => {
                return Ok(vec![(AllowedBy::SameNamespace, Coverage::All)]);
            }
            ReferenceDecision::Granted(keys, _) => {
                let allows = |grant: &&ReferenceGrant| {
                    keys.iter().any(|key| grant.metadata.name.as_ref() == Some(&key.name))
                };
                for grant in grants.iter().filter(allows) {
                    if let ReferenceDecision::Granted(_, coverage) =
                        reference.decide(&scope, std::slice::from_ref(grant))
                    {
                        found.push((AllowedBy::Grant { node: grant_id(grant) }, coverage));
                    }
                }
                None
            }
            ReferenceDecision::Delegated { refusal, .. } | ReferenceDecision::Refused(refusal) => {
                Some(refusal)
            }
        };
        let mut all_seen = self.hub.grants_seen_in.contains(&reference.namespace);
        if rule.access == AccessKind::Deliver {
            found.extend(self.by_cluster_grants(reference));
            all_seen &= self.hub.cluster_grants_seen_in.contains(&reference.namespace);
        }
        // A delegate counts beside the grants: it takes over from them, and widens a selection.
        if let ReferenceDecision::Delegated { account, mut privilege, .. } =
            reference.decide(&scope, &[])
        {
            privilege.verb = verb.map_or(privilege.verb, str::to_owned);
            match self.delegated(AccessQuestion {
                account,
                namespace: reference.namespace.clone(),
                privilege,
            }) {
                Some(more) => found.extend(more),
                None => all_seen = false,
            }
        }
        match refusal.filter(|_| found.is_empty()) {
            None => Ok(found),
            Some(refusal) if !all_seen && refusal.reason == Reason::RefNotPermitted => {
                Err(Denial::Unknown(format!(
                    "what namespace {} allows could not be seen",
                    reference.namespace
                )))
            }
            Some(refusal) => Err(Denial::Refused(refusal.to_string())),
        }
    }

    /// The delegates that some binding lets read objects of `kind` in `namespace`.
    pub fn delegates_reading(&self, kind: &ApiResource, namespace: &str) -> Vec<&'a Key> {
        let reads = ["get", "list"].map(|verb| Privilege {
            group: kind.group.clone(),
            resource: kind.plural.clone(),
            name: None,
            verb: verb.into(),
        });
        let reading = self.hub.delegates.iter().filter(|(_, bindings)| {
            bindings
                .iter()
                .any(|binding| reads.iter().any(|read| binding.covers(namespace, read).is_some()))
        });
        reading.map(|(account, _)| account).collect()
    }

    /// The scope of the instance that follows `reference`, or why none does.
    fn scope(
        &self,
        rule: &ReferenceRule,
        reference: &ResourceReference,
    ) -> Result<Cow<'a, Scope>, String> {
        if self.hub.topology.instances.is_none() {
            return Ok(Cow::Owned(reference.lenient_scope()));
        }
        let (module, team) = (rule.module, &reference.from.namespace);
        let scope = self.hub.topology.instance(module, team).ok_or_else(|| {
            let doctor = self.hub.flags.lanyard("doctor");
            format!("no instance runs {module} for namespace {team}; see {doctor}")
        })?;
        (rule.check_scope)(scope, reference)?;
        Ok(Cow::Borrowed(scope))
    }

    fn grants(&self, namespace: &str) -> Cow<'a, [ReferenceGrant]> {
        let all = self.hub.topology.grants.get(namespace).map_or(&[][..], Vec::as_slice);
        let prefix = format!("ReferenceGrant/{namespace}/");
        match self.removed.and_then(|id| id.strip_prefix(&prefix)) {
            Some(name) => all
                .iter()
                .filter(|grant| grant.metadata.name.as_deref() != Some(name))
                .cloned()
                .collect(),
            None => all.into(),
        }
    }

    /// The ClusterGrants that allow a selection, each with the clusters that it gives.
    fn by_cluster_grants(&self, reference: &ResourceReference) -> Allowances {
        let (topology, inventory) = (&self.hub.topology, &reference.namespace);
        let (from, clusters) = (reference.referrer(), topology.objects(&reference.kind, inventory));
        let grants = topology.cluster_grants.get(inventory).into_iter().flatten();
        let allowances = grants.filter_map(|grant| {
            let access = ClusterAccess::of([], [grant], &from, inventory);
            access.permit(&from, inventory).ok()?;
            let node = Some(cluster_grant_id(grant)).filter(|id| Some(&**id) != self.removed)?;
            let coverage = clusters.map_or(Coverage::All, |clusters| {
                let covered = clusters.iter().filter(|it| access.covers(&it.name, &it.labels));
                Coverage::Named(covered.map(|cluster| cluster.name.clone()).collect())
            });
            Some((AllowedBy::Grant { node }, coverage))
        });
        allowances.collect()
    }

    /// The bindings that give the permission, or `None` if that is not known.
    fn delegated(&self, question: AccessQuestion) -> Option<Allowances> {
        let AccessQuestion { account, namespace, privilege } = &question;
        let bindings = self.hub.delegates.get(account);
        if bindings.is_none() && self.hub.accounts_seen_in.contains(&account.namespace) {
            return Some(Allowances::new());
        }
        let by_binding = |node| AllowedBy::Delegate { account: account.name.clone(), node };
        let mut found =
            Allowances::from_iter(bindings.into_iter().flatten().filter_map(|binding| {
                let coverage = binding.covers(namespace, privilege)?;
                Some((by_binding(Some(binding.id.clone())), coverage))
            }));
        if found.is_empty() {
            let Some(answer) = self.hub.reviews.get(&question) else {
                self.questions.borrow_mut().insert(question);
                return None;
            };
            if let Authorization::Allowed(binding) = answer {
                let node = binding.as_ref().map(|name| name.replacen(' ', "/", 1));
                found.push((by_binding(node), Coverage::All));
            }
        }
        found.retain(|(by, _)| self.removed.is_none() || by.node() != self.removed);
        Some(found)
    }
}
