//! A slice's room: its namespace, with a quota and a binding.
//!
//! The quota is also the record of the grant. The consumer can change neither.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, ResourceQuota, ResourceQuotaSpec};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use lanyard_api::liqo::ResourceSlice;
use lanyard_authority::peers::slice_namespace_labels;
use lanyard_runtime::{Blocked, Key};
use serde_json::json;

use super::{Provider, bindings};
use crate::Amounts;
use crate::amounts::Milli;
use crate::names::{self, MADE_FOR, SLICE, SLICE_OBJECTS};
use crate::pass::Pass;
use crate::writes::{created, taken, written};

const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";
const GRANTED: &str = "lanyard.dev/granted";
const GRANTED_TO: &str = "lanyard.dev/slice-uid";

type Limits = Option<BTreeMap<String, Quantity>>;

/// A room that exists.
pub struct Room {
    pub namespace: Arc<Namespace>,
    quota: Option<Arc<ResourceQuota>>,
}

impl Room {
    /// What was granted to this very slice, and not to an earlier one of its name.
    pub fn held_by(&self, slice: &ResourceSlice) -> Option<Amounts> {
        let record = self.quota.as_ref()?.annotations();
        record.get(GRANTED).filter(|_| record.get(GRANTED_TO) == slice.uid().as_ref())?.parse().ok()
    }

    /// What its quota allows, or what its pods use if that is more.
    pub fn occupied(&self) -> Amounts {
        let Some(quota) = &self.quota else { return Amounts::default() };
        let used = quota.status.as_ref().map(|status| amounts(&status.used)).unwrap_or_default();
        allowed(quota).zip(&used, u128::max)
    }
}

impl Provider {
    /// The tenant's rooms, by slice.
    pub(super) fn rooms_of(&self, pass: &Pass) -> Result<BTreeMap<String, Room>, Blocked> {
        let mut rooms = BTreeMap::new();
        for (key, namespace) in self.rooms.list("")? {
            let ours = names::label(&*namespace, MADE_FOR) == Some(&pass.namespace);
            if let Some(slice) = names::label(&*namespace, SLICE).filter(|_| ours) {
                let quota = self.quotas.get(&Key::new(key.name, SLICE_OBJECTS))?;
                rooms.insert(slice.to_owned(), Room { namespace: namespace.clone(), quota });
            }
        }
        Ok(rooms)
    }

    /// Keeps the labels of all the namespaces of a consumer's slices, open or closed. That also
    /// takes over those that it had under an earlier tenant namespace.
    pub(super) async fn adopt_rooms(&self, pass: &Pass, consumer: &str) -> Result<(), Blocked> {
        for (key, room) in self.rooms.list("")? {
            let Some(slice) = names::label(&*room, SLICE) else { continue };
            let labels = namespace_labels(pass, consumer, slice);
            if labels.iter().any(|&(name, value)| names::label(&*room, name) != Some(value))
                && names::slice_namespace(consumer, slice) == key.name
            {
                let patch = json!({"metadata": {"labels": names::map(&labels)}});
                written(&self.rooms, self.operator.hub.merge(&*room, patch).await)?;
            }
        }
        Ok(())
    }

    /// Gives a slice its room. Says whether the slice's user is bound in it.
    pub(super) async fn open(
        &self,
        pass: &Pass,
        (consumer, slice): (&str, &ResourceSlice),
        room: Option<&Room>,
        (granted, ceiling): (&Amounts, &Amounts),
    ) -> Result<bool, Blocked> {
        let (hub, name) = (&self.operator.hub, slice.name_any());
        let place = names::slice_namespace(consumer, &name);
        let labels = [(MADE_FOR, &*pass.namespace), (SLICE, &name)];
        match room.map(|room| &*room.namespace) {
            None => {
                let mut labels = namespace_labels(pass, consumer, &name);
                labels.push((POD_SECURITY, "baseline"));
                let metadata = names::labelled(&Key::cluster_scoped(&place), &labels);
                created(
                    &self.rooms,
                    hub.create(&Namespace { metadata, ..Default::default() }).await,
                )?;
            }
            Some(other) if other.name_any() != place => {
                return Err(
                    taken(format!("namespace {} is labelled for it", other.name_any())).into()
                );
            }
            Some(leaving) if leaving.metadata.deletion_timestamp.is_some() => return Ok(false),
            // The provider may ask for more than baseline, and not for less.
            Some(lax)
                if !matches!(names::label(lax, POD_SECURITY), Some("baseline" | "restricted")) =>
            {
                let label = json!({"metadata": {"labels": {POD_SECURITY: "baseline"}}});
                written(&self.rooms, hub.merge(lax, label).await)?;
            }
            Some(_) => {}
        }

        // What has a ceiling and was not granted would otherwise have no limit at all.
        let limits = granted.zip(ceiling, |granted, _| granted);
        let (key, found) =
            (Key::new(&place, SLICE_OBJECTS), room.and_then(|it| it.quota.as_deref()));
        let record =
            [(GRANTED, granted.to_string()), (GRANTED_TO, slice.uid().unwrap_or_default())];
        let blank =
            ResourceQuota { metadata: names::labelled(&key, &labels), ..Default::default() };
        let quota = self.limit(pass, found.cloned().unwrap_or(blank), &limits, &record).await;

        // Until the quota's controller has counted, pods of any size are admitted.
        let enforced =
            quota.as_ref().ok().and_then(|it| it.status.as_ref()).map(|it| amounts(&it.hard));
        let bound = self.bindings.get(&key)?.is_some() && found.is_some_and(is_counted);
        let usable = bound || enforced.is_some_and(|enforced| enforced == limits);
        let (role, user) = (
            self.operator.scope.value(&crate::flags::SLICE_ROLE.flag),
            names::slice_user(consumer, &name),
        );
        let binding = bindings::of_user(names::labelled(&key, &labels), role, &user);
        self.bind(pass, &key, usable.then_some(binding)).await?;
        quota.map(|_| usable)
    }

    /// Locks a room's user out, and lets no pod start. What runs there is the provider's to remove.
    pub(super) async fn close(&self, pass: &Pass, room: &Room) -> Result<(), Blocked> {
        self.bind(pass, &Key::new(room.namespace.name_any(), SLICE_OBJECTS), None).await?;
        let Some(quota) = room.quota.as_deref() else { return Ok(()) };
        let mut nothing = allowed(quota).zip(&Amounts::default(), u128::min);
        nothing.0.insert("pods".to_owned(), Milli(0));
        self.limit(pass, quota.clone(), &nothing, &[]).await.map(drop)
    }

    async fn limit(
        &self,
        pass: &Pass,
        found: ResourceQuota,
        limits: &Amounts,
        record: &[(&str, String)],
    ) -> Result<ResourceQuota, Blocked> {
        let (hub, mut quota) = (&self.operator.hub, found.clone());
        quota.labels_mut().insert(MADE_FOR.to_owned(), pass.namespace.clone());
        let annotations = quota.annotations_mut();
        annotations.retain(|key, _| key != GRANTED && key != GRANTED_TO);
        annotations.extend(record.iter().map(|(key, value)| ((*key).to_owned(), value.clone())));
        let scoped = |it: &ResourceQuotaSpec| it.scopes.is_some() || it.scope_selector.is_some();
        let whole = found.spec.as_ref().is_some_and(|spec| !scoped(spec));
        if whole
            && allowed(&found) == *limits
            && (quota.labels(), quota.annotations()) == (found.labels(), found.annotations())
        {
            return Ok(found);
        }
        let hard =
            limits.iter().map(|(name, amount)| (quota_name(name), Quantity(amount.to_string())));
        quota.spec = Some(ResourceQuotaSpec { hard: Some(hard.collect()), ..Default::default() });
        match quota.resource_version() {
            Some(_) => written(&self.quotas, hub.replace(&quota).await),
            None => created(&self.quotas, hub.create(&quota).await),
        }
    }
}

fn namespace_labels<'a>(
    pass: &'a Pass,
    consumer: &'a str,
    slice: &'a str,
) -> Vec<(&'a str, &'a str)> {
    [&slice_namespace_labels(consumer, slice)[..], &[(MADE_FOR, &pass.namespace)]].concat()
}

/// Use matters only where it is over the limit. Without the rest, pods may come and go unnoticed.
pub fn without_ordinary_use(mut quota: ResourceQuota) -> Option<ResourceQuota> {
    let allowed = allowed(&quota);
    let over = |name: &String, used: &mut Quantity| {
        used.0.parse::<Milli>().is_ok_and(|used| used > allowed.of(resource_name(name)))
    };
    quota.status.iter_mut().flat_map(|status| &mut status.used).for_each(|used| used.retain(over));
    Some(quota)
}

/// Whether two versions of a quota call for the same.
pub fn is_same(old: &ResourceQuota, new: &ResourceQuota) -> bool {
    (&old.spec, &old.status, old.annotations()) == (&new.spec, &new.status, new.annotations())
}

fn is_counted(quota: &ResourceQuota) -> bool {
    quota.status.as_ref().is_some_and(|status| !amounts(&status.hard).0.is_empty())
}

fn allowed(quota: &ResourceQuota) -> Amounts {
    quota.spec.as_ref().map(|spec| amounts(&spec.hard)).unwrap_or_default()
}

fn amounts(limits: &Limits) -> Amounts {
    let read = |(name, it): (&String, &Quantity)| {
        Some((resource_name(name).to_owned(), it.0.parse().ok()?))
    };
    Amounts(limits.iter().flatten().filter_map(read).collect())
}

fn quota_name(resource: &str) -> String {
    let prefixed = resource.contains('/') || resource == "storage";
    if prefixed { format!("requests.{resource}") } else { resource.to_owned() }
}

fn resource_name(quota_name: &str) -> &str {
    quota_name.strip_prefix("requests.").unwrap_or(quota_name)
}
