//! The links from a SyncedSecret to its copies on other clusters.

use kube::ResourceExt;
use lanyard_access::inspect::explain_profile;
use lanyard_api::lanyard::{ClusterSelection, FailingCluster, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::inspect::{Explainer, ResourceReference};
use lanyard_runtime::inspect::{ChainLink, ReportedStatus};
use lanyard_runtime::{Key, Reason};

use crate::engine::delivery::selection::{
    Candidate, check_inventory, cluster_selector, select_clusters,
};

/// Those that fail come first, so the rest are all alike.
const CLUSTERS_SHOWN: usize = 10;

const SELECTION: &str = "The selection";

/// The link for `spec.clusters`, with each selected cluster below it.
pub async fn explain(
    explainer: &Explainer,
    synced: &SyncedSecret,
    selection: &ClusterSelection,
    reference: &ResourceReference,
) -> ChainLink {
    if let Some(Err(problem)) =
        explainer.scope.as_ref().map(|scope| check_inventory(scope, selection))
    {
        return ChainLink::broken("clusters", problem);
    }
    let status = ReportedStatus::of(synced);
    let (mut link, coverage) = explainer.reference(reference, |refusal| status.is(refusal)).await;
    let clusters = synced.status.as_ref().and_then(|status| status.clusters.as_ref());
    let failing = clusters.map_or(&[][..], |clusters| &clusters.failing);
    let failed_copy =
        |cluster: &FailingCluster| copy(&cluster.name, failing, &status).independent();

    let Ok(mut profiles) =
        explainer.reader.list::<ClusterProfile>(Some(&selection.namespace)).await
    else {
        let none = status
            .is_for(&[Reason::NoClusterSelected])
            .then(|| ChainLink::reported(SELECTION, &status));
        return link.with(none).with(failing.iter().map(failed_copy));
    };
    if let Err(error) = cluster_selector(selection) {
        return link.with([ChainLink::broken("clusters.selector", error)]);
    }
    let chosen = match select_clusters(selection, &coverage, profiles.iter().map(Candidate::of)) {
        Ok(chosen) => chosen,
        // A missing grant is the cause, and the link already says so.
        Err(_) if link.is_broken() => return link,
        Err(problem) => return link.with([ChainLink::broken(SELECTION, problem)]),
    };
    profiles.retain(|profile| chosen.contains(&Key::of(profile)));
    profiles
        .sort_by_key(|profile| !failing.iter().any(|cluster| cluster.name == profile.name_any()));
    for profile in profiles.iter().take(CLUSTERS_SHOWN) {
        let mut chain = explain_profile(explainer, profile).await.with([copy(
            &profile.name_any(),
            failing,
            &status,
        )]);
        // A profile's health may be older than a delivery that has gone through.
        if status.is_ready() {
            chain.links.retain(|link| !link.from_status);
        }
        link.links.push(chain.independent());
    }
    // A cluster that is no longer selected fails while its copy cannot be removed.
    let is_selected = |name: &String| profiles.iter().any(|profile| profile.name_any() == *name);
    link.links
        .extend(failing.iter().filter(|cluster| !is_selected(&cluster.name)).map(failed_copy));
    let more = profiles.len().saturating_sub(CLUSTERS_SHOWN);
    link.with((more > 0).then(|| ChainLink::ok(format!("{more} more clusters"), "")))
}

fn copy(cluster: &str, failing: &[FailingCluster], status: &ReportedStatus) -> ChainLink {
    let name = format!("Copy on {cluster}");
    match failing.iter().find(|failure| failure.name == cluster).cloned() {
        Some(FailingCluster { reason, message, .. }) => {
            ChainLink::reported(name, &ReportedStatus::Failing { reason, message })
        }
        None if status.is_ready() || !failing.is_empty() => ChainLink::ok(name, ""),
        None => ChainLink::waiting(name),
    }
}
