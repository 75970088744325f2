//! What a module needs in order to explain one of its objects.

use std::rc::Rc;

use futures::future::LocalBoxFuture;
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::core::ApiResource;
use lanyard_api::gateway::ReferenceGrant;
use lanyard_runtime::inspect::{
    Authorization, ChainLink, HubReader, ManifestFix, ReportedStatus, Unseen,
};
use lanyard_runtime::names::account_user;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Key, Kind, Problem, Reason, Scope};

use super::reference::{ReferenceDecision, ReferringKind, ResourceReference};
use crate::Coverage;

/// One explanation under way.
#[derive(Clone)]
pub struct Explainer {
    /// Reads with the caller's permissions.
    pub reader: Rc<HubReader>,
    /// The instance that serves the object, if the caller can see one.
    pub scope: Option<Scope>,
    /// The kinds of every module that a grant can be from.
    pub referring_kinds: Rc<[ReferringKind]>,
    /// Answers for the operator itself.
    pub operator: Rc<dyn OperatorChecks>,
}

/// The links that are about the operator. They need to know how it is installed, which no module does.
pub trait OperatorChecks {
    /// The scope of each instance, as its operator runs it.
    fn instances(&self) -> LocalBoxFuture<'_, Result<Vec<Scope>, Unseen>>;

    /// The instance that serves the object of `kind` at `key`, and the link that says how it is doing.
    fn find<'a>(
        &'a self,
        kind: &'a ApiResource,
        served_in: ServedIn,
        key: &'a Key,
    ) -> LocalBoxFuture<'a, (Option<Scope>, ChainLink)>;

    /// Whether the operator has, in `namespace`, every permission that it needs to serve `kind`.
    fn permissions<'a>(
        &'a self,
        scope: &'a Scope,
        kind: &'a ApiResource,
        namespace: &'a str,
    ) -> LocalBoxFuture<'a, ChainLink>;
}

/// The namespaces in which an instance serves a kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ServedIn {
    /// Those that it watches.
    Watched,
    /// Its inventories.
    Inventory,
    /// Both.
    Readable,
}

type Explain =
    dyn for<'a> Fn(&'a Explainer, &'a Key) -> LocalBoxFuture<'a, Result<Option<ChainLink>, Unseen>>;

/// A kind that `explain` takes.
pub struct ExplainedKind {
    /// The kind itself.
    pub resource: ApiResource,
    /// `None` for a kind that belongs to no one instance, whose chain does not start with the operator.
    served_in: Option<ServedIn>,
    explain: Box<Explain>,
}

impl ExplainedKind {
    /// The kind `K`, of which `chain` explains one object.
    pub fn of<K: Kind>(
        served_in: Option<ServedIn>,
        chain: impl AsyncFn(&Explainer, &K) -> ChainLink + Copy + 'static,
    ) -> Self {
        let explain: Box<Explain> = Box::new(move |explainer, key| {
            Box::pin(async move {
                let Some(object) = explainer.reader.get::<K>(key).await? else { return Ok(None) };
                Ok(Some(chain(explainer, &object).await))
            })
        });
        Self { resource: ApiResource::erase::<K>(&()), served_in, explain }
    }

    /// The chain of the object at `key`, if there is one.
    pub async fn explain(
        &self,
        explainer: &Explainer,
        key: &Key,
    ) -> Result<Option<ChainLink>, Unseen> {
        let Some(served_in) = self.served_in else { return (self.explain)(explainer, key).await };
        let (explainer, operator) = explainer.for_object(&self.resource, served_in, key).await;
        let Some(mut chain) = (self.explain)(&explainer, key).await? else { return Ok(None) };
        chain.links.insert(0, operator);
        Ok(Some(chain))
    }
}

impl Explainer {
    /// The explainer for the instance that serves the object of `kind` at `key`, and the link for
    /// that instance.
    pub async fn for_object(
        &self,
        kind: &ApiResource,
        served_in: ServedIn,
        key: &Key,
    ) -> (Self, ChainLink) {
        let (scope, link) = self.operator.find(kind, served_in, key).await;
        (Self { scope, ..self.clone() }, link)
    }

    /// Whether `reference` is allowed, and how much of a selection.
    ///
    /// A tenant cannot read the grants of another namespace. The reference then counts as refused
    /// only if the object's status reports that refusal, which `is_reported` tells.
    pub async fn reference(
        &self,
        reference: &ResourceReference,
        is_reported: impl Fn(&Problem) -> bool,
    ) -> (ChainLink, Coverage) {
        let what = match reference.key() {
            Some(key) => format!("{} {key}", reference.kind.kind),
            None => format!("each {} in {}", reference.kind.kind, reference.namespace),
        };
        let name = format!("{}: {what}", reference.field);
        let scope = self.scope_for(reference).await;
        let grants = match reference.is_local() {
            true => Ok(Vec::new()),
            false => self.reader.list::<ReferenceGrant>(Some(&reference.namespace)).await,
        };
        let grants_seen = grants.is_ok();
        let operator = self.scope.as_ref().map_or("the operator".into(), Scope::user);

        let mut coverage = Coverage::All;
        let mut link = match reference.decide(&scope, &grants.unwrap_or_default()) {
            ReferenceDecision::SameNamespace => {
                ChainLink::ok(name, "in the same namespace, so it needs no grant").by(operator)
            }
            ReferenceDecision::Granted(grants, covered) => {
                coverage = covered;
                let allowed_by = grants.iter().map(|key| format!("ReferenceGrant {key}")).collect();
                ChainLink { allowed_by, ..ChainLink::ok(name, "") }.by(operator)
            }
            ReferenceDecision::Refused(problem)
                if !grants_seen
                    && problem.reason == Reason::RefNotPermitted
                    && !is_reported(&problem) =>
            {
                ChainLink::unseen(name)
            }
            ReferenceDecision::Refused(problem) => {
                let fix = reference.missing_grant(&scope).map(Box::new).map(ManifestFix::Grant);
                ChainLink::broken(name, problem).fixed_by(fix)
            }
            ReferenceDecision::Delegated { account, privilege, refusal } => {
                let answer =
                    self.reader.may(&account, Some(&reference.namespace), &privilege).await;
                let link = match answer {
                    Ok(Authorization::Allowed(binding)) => ChainLink {
                        allowed_by: binding.into_iter().collect(),
                        ..ChainLink::ok(name, "")
                    },
                    _ if is_reported(&refusal) || (answer.is_ok() && grants_seen) => {
                        let fix = ManifestFix::Permission(
                            account.clone(),
                            reference.namespace.clone(),
                            privilege,
                        );
                        ChainLink::broken(name, refusal).fixed_by([fix])
                    }
                    _ => ChainLink::unseen(name),
                };
                let user = account_user(&account.namespace, &account.name);
                link.by(format!("{user}, a delegate")).with([self.account(&account).await])
            }
        };
        let is_read = !reference.is_local() && scope.readable().contains(&reference.namespace);
        if let Some(scope) = self.scope.as_ref().filter(|_| is_read) {
            let there =
                self.operator.permissions(scope, &reference.from_kind, &reference.namespace).await;
            link.links.splice(..0, Some(there).filter(ChainLink::is_broken));
        }
        (link, coverage)
    }

    /// The scope to decide `reference` with. A namespace that is seen not to match the instance's
    /// selector is not watched.
    async fn scope_for(&self, reference: &ResourceReference) -> Scope {
        let Some(scope) = &self.scope else { return reference.lenient_scope() };
        if scope.watch_selector().is_none() || reference.is_local() {
            return scope.clone();
        }
        match self.reader.get::<Namespace>(&Key::cluster_scoped(&reference.namespace)).await {
            Ok(found) if !found.as_ref().is_some_and(|namespace| scope.serves(namespace)) => {
                Scope { watch: Namespaces::one(&reference.from.namespace), ..scope.clone() }
            }
            _ => scope.clone(),
        }
    }

    /// Whether the delegate at `key` exists.
    pub async fn account(&self, key: &Key) -> ChainLink {
        let name = format!("ServiceAccount {key}");
        match self.reader.get::<ServiceAccount>(key).await {
            Ok(Some(_)) => ChainLink::ok(name, ""),
            Ok(None) => ChainLink::broken(name, "it does not exist; create it")
                .fixed_by([ManifestFix::Account(key.clone())]),
            Err(Unseen) => ChainLink::unseen(name),
        }
    }

    /// [`ChainLink::reported`] for a kind that the operator also reads where it writes no status.
    pub fn reported_if_watched(
        &self,
        name: String,
        key: &Key,
        status: &ReportedStatus,
    ) -> ChainLink {
        let is_watched = self.scope.as_ref().is_some_and(|scope| {
            let may_be_left_out =
                scope.watch_selector().is_some() && scope.inventory.contains(&key.namespace);
            scope.watch.contains(&key.namespace) && !may_be_left_out
        });
        if *status == ReportedStatus::Silent && !is_watched {
            return ChainLink {
                detail: "it has no status, as in a namespace that is only an inventory".into(),
                ..ChainLink::unseen(name)
            };
        }
        ChainLink::reported(name, status)
    }
}
