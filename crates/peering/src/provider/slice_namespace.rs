//! A slice's namespace on the provider, with its quota and its binding.
//!
//! The quota is also the record of the grant. The consumer can change neither.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, ResourceQuota, ResourceQuotaSpec};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use lanyard_api::liqo::ResourceSlice;
use lanyard_authority::peers::slice_namespace_labels;
use lanyard_runtime::Key;
use serde_json::json;

use super::bindings;
use super::state::Provider;
use crate::amounts::{Amounts, Milli};
use crate::names::{self, MADE_FOR, SLICE, SLICE_OBJECTS};
use crate::reconcile::Reconciliation;
use crate::step_error::StepError;
use crate::writes::{created, name_conflict, written};

const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";
const GRANTED: &str = "lanyard.dev/granted";
const GRANTED_TO: &str = "lanyard.dev/slice-uid";

type Limits = Option<BTreeMap<String, Quantity>>;

/// A slice's namespace that exists, and its quota if it has one.
pub struct SliceNamespace {
    pub namespace: Arc<Namespace>,
    quota: Option<Arc<ResourceQuota>>,
}

impl SliceNamespace {
    /// What was granted to this very slice, and not to an earlier one of its name.
    pub fn granted_to(&self, slice: &ResourceSlice) -> Option<Amounts> {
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
    /// The namespaces of the tenant's slices, by the slice's name.
    pub(super) fn slice_namespaces_of(
        &self,
        run: &Reconciliation,
    ) -> Result<BTreeMap<String, SliceNamespace>, StepError> {
        let mut slice_namespaces = BTreeMap::new();
        for (key, namespace) in self.slice_namespaces.list("")? {
            let ours = names::label(&*namespace, MADE_FOR) == Some(&run.namespace);
            if let Some(slice) = names::label(&*namespace, SLICE).filter(|_| ours) {
                let quota = self.quotas.get(&Key::new(key.name, SLICE_OBJECTS))?;
                slice_namespaces.insert(
                    slice.to_owned(),
                    SliceNamespace { namespace: namespace.clone(), quota },
                );
            }
        }
        Ok(slice_namespaces)
    }

    /// Keeps the labels on the namespaces of all of a consumer's slices, also of revoked ones. That
    /// takes over the namespaces that it had under an earlier tenant namespace.
    pub(super) async fn adopt_slice_namespaces(
        &self,
        run: &Reconciliation,
        consumer: &str,
    ) -> Result<(), StepError> {
        for (key, slice_namespace) in self.slice_namespaces.list("")? {
            let Some(slice) = names::label(&*slice_namespace, SLICE) else { continue };
            let labels = namespace_labels(run, consumer, slice);
            if labels
                .iter()
                .any(|&(name, value)| names::label(&*slice_namespace, name) != Some(value))
                && names::slice_namespace(consumer, slice) == key.name
            {
                let patch = json!({"metadata": {"labels": names::map(&labels)}});
                written(
                    &self.slice_namespaces,
                    self.operator.hub.merge(&*slice_namespace, patch).await,
                )?;
            }
        }
        Ok(())
    }

    /// Gives a slice its namespace, quota and binding. Says whether the slice's user is bound yet.
    pub(super) async fn grant_access(
        &self,
        run: &Reconciliation,
        (consumer, slice): (&str, &ResourceSlice),
        slice_namespace: Option<&SliceNamespace>,
        (granted, ceiling): (&Amounts, &Amounts),
    ) -> Result<bool, StepError> {
        let (hub, name) = (&self.operator.hub, slice.name_any());
        let namespace_name = names::slice_namespace(consumer, &name);
        let labels = [(MADE_FOR, &*run.namespace), (SLICE, &name)];
        match slice_namespace.map(|slice_namespace| &*slice_namespace.namespace) {
            None => {
                let mut labels = namespace_labels(run, consumer, &name);
                labels.push((POD_SECURITY, "baseline"));
                let metadata = names::labelled(&Key::cluster_scoped(&namespace_name), &labels);
                created(
                    &self.slice_namespaces,
                    hub.create(&Namespace { metadata, ..Default::default() }).await,
                )?;
            }
            Some(other) if other.name_any() != namespace_name => {
                return Err(name_conflict(format!(
                    "namespace {} is labelled for it",
                    other.name_any()
                ))
                .into());
            }
            Some(leaving) if leaving.metadata.deletion_timestamp.is_some() => return Ok(false),
            // The provider may ask for more than baseline, and not for less.
            Some(lax)
                if !matches!(names::label(lax, POD_SECURITY), Some("baseline" | "restricted")) =>
            {
                let label = json!({"metadata": {"labels": {POD_SECURITY: "baseline"}}});
                written(&self.slice_namespaces, hub.merge(lax, label).await)?;
            }
            Some(_) => {}
        }

        // A resource that has a ceiling and was not granted gets zero, or it would have no limit.
        let limits = granted.zip(ceiling, |granted, _| granted);
        let (key, found) = (
            Key::new(&namespace_name, SLICE_OBJECTS),
            slice_namespace.and_then(|existing| existing.quota.as_deref()),
        );
        let record =
            [(GRANTED, granted.to_string()), (GRANTED_TO, slice.uid().unwrap_or_default())];
        let blank =
            ResourceQuota { metadata: names::labelled(&key, &labels), ..Default::default() };
        let quota = self.limit(run, found.cloned().unwrap_or(blank), &limits, &record).await;

        // Until the quota's controller has counted, pods of any size are admitted.
        let enforced = quota
            .as_ref()
            .ok()
            .and_then(|quota| quota.status.as_ref())
            .map(|status| amounts(&status.hard));
        let bound = self.bindings.get(&key)?.is_some() && found.is_some_and(is_counted);
        let usable = bound || enforced.is_some_and(|enforced| enforced == limits);
        let (role, user) = (
            self.operator.scope.value(&crate::flags::SLICE_ROLE.flag),
            names::slice_user(consumer, &name),
        );
        let binding = bindings::of_user(names::labelled(&key, &labels), role, &user);
        self.bind(run, &key, usable.then_some(binding)).await?;
        quota.map(|_| usable)
    }

    /// Unbinds the slice's user, and lets no pod start. Pods that run already are left to the
    /// provider's administrator.
    pub(super) async fn revoke_access(
        &self,
        run: &Reconciliation,
        slice_namespace: &SliceNamespace,
    ) -> Result<(), StepError> {
        self.bind(run, &Key::new(slice_namespace.namespace.name_any(), SLICE_OBJECTS), None)
            .await?;
        let Some(quota) = slice_namespace.quota.as_deref() else { return Ok(()) };
        let mut nothing = allowed(quota).zip(&Amounts::default(), u128::min);
        nothing.0.insert("pods".to_owned(), Milli(0));
        self.limit(run, quota.clone(), &nothing, &[]).await.map(drop)
    }

    async fn limit(
        &self,
        run: &Reconciliation,
        found: ResourceQuota,
        limits: &Amounts,
        record: &[(&str, String)],
    ) -> Result<ResourceQuota, StepError> {
        let (hub, mut quota) = (&self.operator.hub, found.clone());
        quota.labels_mut().insert(MADE_FOR.to_owned(), run.namespace.clone());
        let annotations = quota.annotations_mut();
        annotations.retain(|key, _| key != GRANTED && key != GRANTED_TO);
        annotations.extend(record.iter().map(|(key, value)| ((*key).to_owned(), value.clone())));
        let scoped =
            |spec: &ResourceQuotaSpec| spec.scopes.is_some() || spec.scope_selector.is_some();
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
    run: &'a Reconciliation,
    consumer: &'a str,
    slice: &'a str,
) -> Vec<(&'a str, &'a str)> {
    [&slice_namespace_labels(consumer, slice)[..], &[(MADE_FOR, &run.namespace)]].concat()
}

/// What to cache of a quota. Use matters only where it is over the limit, and without the rest a
/// pod that comes or goes causes no reconcile.
pub fn without_ordinary_use(mut quota: ResourceQuota) -> Option<ResourceQuota> {
    let allowed = allowed(&quota);
    let over = |name: &String, used: &mut Quantity| {
        used.0.parse::<Milli>().is_ok_and(|used| used > allowed.of(resource_name(name)))
    };
    quota.status.iter_mut().flat_map(|status| &mut status.used).for_each(|used| used.retain(over));
    Some(quota)
}

/// Whether two versions of a quota are alike in all that a reconcile reads.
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
    let read = |(name, quantity): (&String, &Quantity)| {
        Some((resource_name(name).to_owned(), quantity.0.parse().ok()?))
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
