//! The links from a SyncedSecret to the other namespaces that it writes to.

use futures::stream::{self, StreamExt};
use kube::ResourceExt;
use kube::core::ApiResource;
use lanyard_api::lanyard::{NamespaceSelection, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::inspect::{Explainer, ResourceReference};
use lanyard_runtime::inspect::{ChainLink, LinkState, ManifestFix, MissingGrant, ReportedStatus};
use lanyard_runtime::text::some_of;
use lanyard_runtime::{Key, Reason};

use super::clusters::{Copies, Selected};
use crate::engine::delivery::reach::{namespace_selector, needs_grant};

/// How many namespaces are looked into at once.
const CONCURRENCY: usize = 4;

/// How many of the names that are allowed get a link of their own.
const NAMES_SHOWN: usize = 10;

const SELECTOR: &str = "namespaces.selector";

/// Whether `status` can only be about `spec.namespaces`, unless a link is seen to be broken.
pub fn is_at_fault(synced: &SyncedSecret, status: &ReportedStatus) -> bool {
    let has_failing_item = synced.status.as_ref().is_some_and(|it| it.failing_item.is_some());
    synced.spec.namespaces.is_some()
        && !has_failing_item
        && status.is_for(&[Reason::NoNamespaceSelected, Reason::RefNotPermitted])
}

/// The link for `spec.namespaces`. `references` are to the Secret in each of the other names.
pub async fn explain(
    explainer: &Explainer,
    synced: &SyncedSecret,
    selection: &NamespaceSelection,
    references: &[ResourceReference],
    selected: Option<&Selected>,
) -> ChainLink {
    let status = ReportedStatus::of(synced);
    let names = stream::iter(references).map(|it| named(explainer, it, &status, selected));
    let names: Vec<_> = names.buffered(CONCURRENCY).collect().await;
    let (broken, mut others): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|link| link.first_broken().is_some());
    let rest = others.split_off(others.len().min(NAMES_SHOWN));
    let more = rest.first().map(|first| ChainLink {
        state: first.state,
        ..ChainLink::ok(format!("{} more namespaces", rest.len()), "")
    });
    let copies = synced.status.as_ref().and_then(|status| status.clusters.as_ref()?.copies);
    let link = match copies {
        _ if is_at_fault(synced, &status) => ChainLink::reported("namespaces", &status),
        Some(count) => ChainLink::ok("namespaces", format!("copies that it selects: {count}")),
        None => ChainLink::ok("namespaces", ""),
    };
    let selector = selection.selector.is_some().then(|| selector(explainer, synced, selection));
    link.with(selector).with(broken).with(others).with(more).with(Copies::of(synced).on_hub())
}

fn selector(
    explainer: &Explainer,
    synced: &SyncedSecret,
    selection: &NamespaceSelection,
) -> ChainLink {
    let Some(scope) = &explainer.scope else { return ChainLink::unseen(SELECTOR) };
    match namespace_selector(scope, &Key::of(synced).namespace, selection) {
        Ok(_) => by_platform(SELECTOR.to_owned()),
        Err(problem) => ChainLink::broken(SELECTOR, problem),
    }
}

fn by_platform(name: String) -> ChainLink {
    ChainLink { allowed_by: vec!["--platform-namespaces".to_owned()], ..ChainLink::ok(name, "") }
}

/// Nothing is asked about the namespace but for its grants.
async fn named(
    explainer: &Explainer,
    reference: &ResourceReference,
    status: &ReportedStatus,
    selected: Option<&Selected>,
) -> ChainLink {
    let (own, other) = (&reference.from.namespace, &reference.namespace);
    if explainer.scope.as_ref().is_some_and(|scope| !needs_grant(scope, own, other)) {
        return by_platform(format!("{}: namespace {other}", reference.field));
    }
    let (link, _) = explainer.reference(reference, |refusal| status.includes(refusal)).await;
    // Without the instance, this may be a platform namespace, which needs neither grant.
    if explainer.scope.is_none() && !status.is_for(&[Reason::RefNotPermitted]) {
        return if link.state == LinkState::Ok { link } else { ChainLink::unseen(&link.name) };
    }
    link.with(selected.map(|selected| shared_clusters(reference, selected)))
}

/// A name is reached only on the clusters that are granted to it too.
fn shared_clusters(reference: &ResourceReference, selected: &Selected) -> ChainLink {
    let (other, Selected { profiles, grants }) = (&reference.namespace, selected);
    let (name, access) = (format!("The clusters of namespace {other}"), grants.access(other));
    let (shared, left_out): (Vec<&ClusterProfile>, Vec<_>) =
        profiles.iter().partition(|profile| access.covers(&profile.name_any(), profile.labels()));
    let names = some_of(left_out.iter().map(|profile| profile.name_any()));
    if left_out.is_empty() {
        return ChainLink::ok(name, "it is granted every selected cluster");
    }
    if !shared.is_empty() {
        return ChainLink::ok(name, format!("it is not granted {names}, and gets no copy there"));
    }
    let fixes = left_out.iter().map(|profile| {
        let Key { namespace, name } = Key::of(*profile);
        ManifestFix::Grant(Box::new(MissingGrant {
            from_kind: reference.from_kind.clone(),
            from_namespace: other.clone(),
            kind: ApiResource::erase::<ClusterProfile>(&()),
            namespace,
            name: Some(name),
            secret_access: None,
        }))
    });
    let cause = format!(
        "it is granted none of the selected clusters ({names}); add it to a grant in the inventory"
    );
    ChainLink::broken(name, cause).fixed_by(fixes)
}
