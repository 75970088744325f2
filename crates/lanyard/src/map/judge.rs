//! All that allows one reference, by the operator's own decisions. No I/O.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeSet;

use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::ClusterSelection;
use lanyard_authority::Coverage;
use lanyard_runtime::scope::Module;
use lanyard_runtime::{Key, Reason, Scope};

use super::model::{Means, State, id};
use super::world::{Question, World, is_among};
use crate::install::Right;
use crate::survey::{Answer, Judgement, Reference};

/// Each thing that allows some of a reference, and how much.
pub type Ways = Vec<(Means, Coverage)>;

/// [`State::Refused`] or [`State::Unknown`], and why.
pub type Denial = (State, String);

/// A hub as it is, or as it would be without one grant or binding.
pub struct Judge<'a> {
    pub world: &'a World,
    removed: Option<&'a str>,
    /// What only the API server can answer.
    pub questions: RefCell<BTreeSet<Question>>,
}

impl<'a> Judge<'a> {
    pub fn new(world: &'a World, removed: Option<&'a str>) -> Self {
        Self { world, removed, questions: RefCell::default() }
    }

    /// What allows `reference`. With `verb` a delegate needs that, and not what the spec implies.
    pub fn ways(&self, reference: &Reference, verb: Option<&str>) -> Result<Ways, Denial> {
        let scope = self.scope(reference).map_err(|reason| (State::Refused, reason))?;
        let grants = self.grants(&reference.namespace);
        let mut ways = Ways::new();
        let refusal = match reference.judge(&scope, &grants) {
            Judgement::Inside => return Ok(vec![(Means::SameNamespace, Coverage::All)]),
            Judgement::Granted(keys, _) => {
                let is_named = |it: &ReferenceGrant| {
                    keys.iter().any(|key| it.metadata.name.as_ref() == Some(&key.name))
                };
                for grant in grants.chunks(1).filter(|it| is_named(&it[0])) {
                    if let Judgement::Granted(_, coverage) = reference.judge(&scope, grant) {
                        ways.push((Means::Grant { node: grant_id(&grant[0]) }, coverage));
                    }
                }
                None
            }
            Judgement::Delegated(.., refusal) | Judgement::Refused(refusal) => Some(refusal),
        };
        // A delegate counts beside the grants: it takes over from them, and widens a selection.
        let mut is_blind = !is_among(&self.world.grants_seen, &reference.namespace);
        if let Judgement::Delegated(account, mut right, _) = reference.judge(&scope, &[]) {
            right.verb = verb.map_or(right.verb, str::to_owned);
            match self.delegated((account, reference.namespace.clone(), right)) {
                Some(more) => ways.extend(more),
                None => is_blind = true,
            }
        }
        match refusal.filter(|_| ways.is_empty()) {
            None => Ok(ways),
            Some(it) if is_blind && it.reason == Reason::RefNotPermitted => {
                let reason =
                    format!("what namespace {} allows could not be seen", reference.namespace);
                Err((State::Unknown, reason))
            }
            Some(refusal) => Err((State::Refused, refusal.to_string())),
        }
    }

    fn scope(&self, reference: &Reference) -> Result<Cow<'a, Scope>, String> {
        if self.world.instances.is_none() {
            return Ok(Cow::Owned(reference.lenient_scope()));
        }
        let team = &reference.from.namespace;
        let module = if reference.delegate.is_some() { Module::Packages } else { Module::Secrets };
        let scope = self.world.instance(module, team).ok_or_else(|| {
            let doctor = self.world.hub.lanyard("doctor");
            format!("no instance runs {module} for namespace {team}; see {doctor}")
        })?;
        if module == Module::Secrets && reference.kind.kind == "ClusterProfile" {
            if !scope.modules.contains(&Module::Access) {
                return Err(format!(
                    "instance {} does not run access; add it to --modules",
                    scope.name
                ));
            }
            let selection =
                ClusterSelection { namespace: reference.namespace.clone(), selector: None };
            lanyard_secrets::check_inventory(scope, &selection).map_err(|it| it.to_string())?;
        }
        Ok(Cow::Borrowed(scope))
    }

    fn grants(&self, namespace: &str) -> Cow<'a, [ReferenceGrant]> {
        let all = self.world.grants.get(namespace).map_or(&[][..], Vec::as_slice);
        let prefix = format!("ReferenceGrant/{namespace}/");
        match self.removed.and_then(|id| id.strip_prefix(&prefix)) {
            Some(name) => {
                all.iter().filter(|it| it.metadata.name.as_deref() != Some(name)).cloned().collect()
            }
            None => all.into(),
        }
    }

    /// The bindings that give the right, or `None` if that is not known.
    fn delegated(&self, question: Question) -> Option<Ways> {
        let (account, namespace, right) = &question;
        let bindings = self.world.delegates.get(account);
        if bindings.is_none() && is_among(&self.world.accounts_seen, &account.namespace) {
            return Some(Ways::new());
        }
        let means = |node| Means::Delegate { account: account.name.clone(), node };
        let mut ways = Ways::from_iter(bindings.into_iter().flatten().filter_map(|bound| {
            let coverage = bound.covers(namespace, right)?;
            Some((means(Some(bound.id.clone())), coverage))
        }));
        if ways.is_empty() {
            let Some(answer) = self.world.answers.get(&question) else {
                self.questions.borrow_mut().insert(question);
                return None;
            };
            if let Answer::Allowed(binding) = answer {
                let node = binding.as_ref().map(|it| it.replacen(' ', "/", 1));
                ways.push((means(node), Coverage::All));
            }
        }
        ways.retain(|(means, _)| self.removed.is_none() || means.node() != self.removed);
        Some(ways)
    }

    /// The delegates that some binding lets read objects of a kind in `namespace`.
    pub fn readers(&self, kind: &kube::core::ApiResource, namespace: &str) -> Vec<&'a Key> {
        let (group, resource) = (&kind.group, &kind.plural);
        let rights = ["get", "list"].map(|verb| Right {
            group: group.clone(),
            resource: resource.clone(),
            name: None,
            verb: verb.into(),
        });
        let reading = self.world.delegates.iter().filter(|(_, bindings)| {
            bindings
                .iter()
                .any(|it| rights.iter().any(|right| it.covers(namespace, right).is_some()))
        });
        reading.map(|(account, _)| account).collect()
    }
}

pub fn grant_id(grant: &ReferenceGrant) -> String {
    id("ReferenceGrant", &Key::of(grant))
}
