//! `secretRef`: a Secret on the hub as a source.
//!
//! That the writer of a spec may get the Secret is for admission to check. Everything else is
//! checked here, and before the Secret is read.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::core::ApiResource;
use lanyard_api::gateway::SecretAccess;
use lanyard_authority::admission::MINTING_TYPES;
use lanyard_authority::{Grants, Party};
use lanyard_runtime::names::{DNS_SUBDOMAIN_RULE, is_dns_label, is_dns_subdomain};
use lanyard_runtime::{Blocked, Key, Operator, Problem, Queue, Reason, Scope};
use parking_lot::Mutex;

use super::cycles::{Cycles, Flow, Holder};
use super::watches::{EntryRead, Kept, SecretWatches, unless_unchanged};
use crate::data::{self, Data, Value};
use crate::engine::budget::{Budgets, Standing};
use crate::engine::delivery::reach::needs_grant;
use crate::engine::request::{Origin, SecretRequest};
use crate::engine::sources::Item;
use crate::engine::writer::{InstanceId, StringMap};
use crate::flags::platform_namespaces;

pub struct References {
    scope: Arc<Scope>,
    instance: InstanceId,
    grants: Arc<Grants>,
    owner_resource: ApiResource,
    queue: Queue<Key>,
    watches: SecretWatches<Referenced>,
    cycles: Mutex<Cycles>,
}

struct Referenced {
    resource_version: String,
    /// Lanyard's own annotations, which name the owner if it has one.
    marks: StringMap,
    /// Nothing is kept of a Secret that is refused for its type.
    item: Result<Arc<Item>, Problem>,
    footprint: usize,
}

impl References {
    pub fn new(
        operator: &Operator,
        grants: &Arc<Grants>,
        budgets: &Budgets,
        owner_resource: &ApiResource,
        queue: &Queue<Key>,
    ) -> Self {
        Self {
            scope: operator.scope.clone(),
            instance: InstanceId::of(operator),
            grants: grants.clone(),
            owner_resource: owner_resource.clone(),
            queue: queue.clone(),
            watches: SecretWatches::new(operator, budgets, queue),
            cycles: Mutex::default(),
        }
    }

    /// Each `secretRef` entry, by its index in the request.
    pub async fn read(
        &self,
        request: &SecretRequest,
        standing: Standing,
    ) -> BTreeMap<usize, EntryRead> {
        let owner = &request.owner().key;
        let mut entries = Vec::new();
        for (index, item) in request.items.iter().enumerate() {
            if let Origin::HubSecret(secret) = &item.origin {
                entries.push((index, secret, self.permit(owner, secret)));
            }
        }
        self.watches.retain(owner, |watched| {
            let mut same = entries.iter().filter(|(_, secret, _)| *secret == watched);
            same.any(|(.., permitted)| !matches!(permitted, Err(Blocked::By(_))))
        });

        let (mut reads, mut holders) = (BTreeMap::new(), BTreeMap::new());
        for (index, secret, permitted) in &entries {
            let read = match permitted {
                Ok(()) => {
                    let (read, holder) = self.read_one(request, secret, standing).await;
                    holders.insert(Key::clone(secret), holder);
                    read
                }
                Err(blocked) => EntryRead::blocked(blocked.clone()),
            };
            reads.insert(*index, read);
        }

        let flow = (!holders.is_empty()).then(|| self.flow(request, holders));
        let mut cycles = self.cycles.lock();
        self.queue.extend(cycles.set(owner, flow));
        for (index, secret, _) in entries {
            if cycles.leads_back(owner, secret) {
                reads.insert(index, EntryRead::blocked(cycle(request, secret).into()));
            }
        }
        reads
    }

    pub fn forget(&self, owner: &Key) {
        self.watches.retain(owner, |_| false);
        self.queue.extend(self.cycles.lock().set(owner, None));
    }

    /// No refusal depends on whether the Secret exists.
    fn permit(&self, owner: &Key, secret: &Key) -> Result<(), Blocked> {
        if !is_dns_label(&secret.namespace) || !is_dns_subdomain(&secret.name) {
            let cause = format!("{:?} cannot name a Secret", secret.to_string());
            return Err(Problem::new(Reason::InvalidSpec, cause).fix(DNS_SUBDOMAIN_RULE).into());
        }
        if secret.namespace == self.scope.namespace {
            let cause = format!(
                "secretRef never reads namespace {}, where the operator keeps the clusters' credentials",
                secret.namespace
            );
            let problem = Problem::new(Reason::RefNotPermitted, cause);
            return Err(problem.fix("keep the Secret in another namespace").into());
        }
        let from = Party::of_kind(&self.owner_resource, &owner.namespace);
        let to = Party::secrets(&secret.namespace, SecretAccess::Read);
        self.grants.permit(&from, &to, &secret.name)
    }

    async fn read_one(
        &self,
        request: &SecretRequest,
        secret: &Key,
        standing: Standing,
    ) -> (EntryRead, Holder) {
        let (seen, freshness) = match self.watches.get_confirmed(request, secret, standing).await {
            Ok(confirmed) => confirmed,
            Err(blocked) => return (EntryRead::blocked(blocked), Holder::Other),
        };
        let Some(seen) = seen else {
            let problem =
                Problem::new(Reason::ItemNotFound, format!("there is no Secret {secret}"));
            let problem = problem.fix("create it on the hub, or correct secretRef");
            return (EntryRead { item: Err(problem.into()), freshness }, Holder::Nobody);
        };
        let holder = match self.instance.owner(&seen.marks) {
            Some(holder) if holder.kind == request.owner().kind => Holder::Owner(holder.key),
            _ => Holder::Other,
        };
        (EntryRead { item: seen.item.clone().map_err(Blocked::By), freshness }, holder)
    }

    fn flow(&self, request: &SecretRequest, reads: BTreeMap<Key, Holder>) -> Flow {
        if !request.is_on_hub() {
            return Flow { reads, ..Flow::default() };
        }
        let own = request.secret_key();
        let is_platform = platform_namespaces(&self.scope).contains(&own.namespace);
        let from = Party::of_kind(&self.owner_resource, &own.namespace);
        let granted = request.other_namespaces().filter(|namespace| {
            let to = Party::secrets(namespace, SecretAccess::Write);
            !needs_grant(&self.scope, &own.namespace, namespace)
                || self.grants.permit(&from, &to, &own.name).is_ok()
        });
        let copies = granted.map(|namespace| Key::new(namespace, &own.name));
        let selects = request.namespaces.as_ref().is_some_and(|chosen| chosen.selector.is_some());
        Flow {
            reads,
            writes: copies.chain([own.clone()]).collect(),
            writes_by_selector: (is_platform && selects).then(|| own.name.clone()),
        }
    }
}

/// It names no other SyncedSecret, since that may be another tenant's.
fn cycle(request: &SecretRequest, secret: &Key) -> Problem {
    let (cause, fix) = if *secret == request.secret_key() {
        (
            format!("the Secret {secret} is also this SyncedSecret's target, which is a cycle"),
            "set target.name to another name, or target.local: false to make only copies",
        )
    } else {
        (
            format!(
                "the Secret {secret} is made from this SyncedSecret's target, which is a cycle"
            ),
            "remove this entry, or the secretRef of another SyncedSecret in the cycle",
        )
    };
    Problem::new(Reason::InvalidSpec, cause).fix(fix)
}

impl Kept for Referenced {
    const FIELD: &'static str = "secretRef";

    fn of(secret: Secret) -> Self {
        let key = Key::of(&secret);
        let resource_version = secret.metadata.resource_version.unwrap_or_default();
        let mut marks = secret.metadata.annotations.unwrap_or_default();
        marks.retain(|name, _| lanyard_api::is_own_key(name));
        let mut footprint = marks
            .iter()
            .map(|(name, value)| data::key_footprint(name) + value.len())
            .sum::<usize>();
        let type_ = secret.type_.unwrap_or_default();
        let item = if MINTING_TYPES.contains(&type_.as_str()) {
            let cause =
                format!("the Secret {key} has the type {type_}, which is a credential for the hub");
            Err(Problem::new(Reason::RefNotPermitted, cause).fix("name a Secret of another type"))
        } else {
            let values = secret.data.unwrap_or_default().into_iter();
            let data: Data = values.map(|(name, value)| (name, Value::from(value.0))).collect();
            footprint += data::footprint(&data);
            Ok(Arc::new(Item::of(data, resource_version.clone())))
        };
        Self { resource_version, marks, item, footprint }
    }

    fn after(&self, earlier: &Self) -> Self {
        Self {
            resource_version: self.resource_version.clone(),
            marks: self.marks.clone(),
            item: self.item.clone().map(|item| unless_unchanged(item, earlier.item.as_ref().ok())),
            footprint: self.footprint,
        }
    }

    fn resource_version(&self) -> &str {
        &self.resource_version
    }

    fn footprint(&self) -> usize {
        self.footprint
    }
}
