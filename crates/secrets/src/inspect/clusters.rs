//! The links from a SyncedSecret to its copies on other clusters.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_access::Route;
use lanyard_access::credential::{allows_adoption, has_all_namespaces};
use lanyard_access::inspect::explain_profile;
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{
    ClusterGrant, ClusterGroup, ClusterSelection, ClustersStatus, CopyState, HUB, SyncedSecret,
};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::inspect::{Explainer, ResourceReference};
use lanyard_authority::{ClusterAccess, Coverage, Party};
use lanyard_runtime::inspect::{ChainLink, HubReader, LinkState, ReportedStatus, is_among};
use lanyard_runtime::text::some_of;
use lanyard_runtime::{Key, Reason};

use crate::engine::delivery::selection::{
    Candidate, check_inventory, cluster_selector, select_clusters,
};

/// Those that fail come first, and the rest are counted by their state.
const CLUSTERS_SHOWN: usize = 10;

const SELECTION: &str = "The selection";

/// The grants of an inventory, as far as the caller may list them.
pub struct InventoryGrants {
    inventory: String,
    by_name: Vec<ReferenceGrant>,
    by_label: Vec<ClusterGrant>,
    is_whole: bool,
}

/// The clusters that a SyncedSecret selects, and all the grants of their inventory.
pub struct Selected {
    pub profiles: Vec<ClusterProfile>,
    pub grants: InventoryGrants,
}

/// What a SyncedSecret's status says of its copies.
pub struct Copies<'a> {
    status: ReportedStatus,
    clusters: Option<&'a ClustersStatus>,
}

/// The link for `spec.clusters`, with each selected cluster below it. Also gives the selection, if the
/// caller can see all that decides it.
pub async fn explain(
    explainer: &Explainer,
    synced: &SyncedSecret,
    selection: &ClusterSelection,
    reference: &ResourceReference,
) -> (ChainLink, Option<Selected>) {
    if let Some(Err(problem)) =
        explainer.scope.as_ref().map(|scope| check_inventory(scope, selection))
    {
        return (ChainLink::broken("clusters", problem), None);
    }
    let (copies, reader) = (Copies::of(synced), &*explainer.reader);
    let grants = InventoryGrants::read(reader, &selection.namespace).await;
    let (link, _) = explainer.reference(reference, |refusal| copies.status.is(refusal)).await;
    let mut link = grants.complete(link, &reference.from.namespace, &copies.status);

    let Ok(mut profiles) = reader.list::<ClusterProfile>(Some(&selection.namespace)).await else {
        return (link.with(copies.by_status_alone()), None);
    };
    if let Err(error) = cluster_selector(selection) {
        return (link.with([ChainLink::broken("clusters.selector", error)]), None);
    }
    if !grants.is_whole && !link.is_broken() && copies.groups().next().is_some() {
        return (link.with(copies.by_status_alone()), None);
    }
    let is_granted = grants.is_whole && !link.is_broken();
    let access =
        if is_granted { grants.access(&reference.from.namespace) } else { Coverage::All.into() };
    let chosen = match select_clusters(selection, &access, profiles.iter().map(Candidate::of)) {
        Ok(chosen) => chosen,
        // A missing grant is the cause, and the link already says so.
        Err(_) if link.is_broken() => return (link, None),
        Err(problem) => return (link.with([ChainLink::broken(SELECTION, problem)]), None),
    };
    profiles.retain(|profile| chosen.contains(&Key::of(profile)));
    profiles.sort_by_cached_key(|profile| copies.rank(&profile.name_any()));
    let (shown, rest) = profiles.split_at(profiles.len().min(CLUSTERS_SHOWN));
    for profile in shown {
        let chain = explain_profile(explainer, profile).await;
        let chain = chain.with(settings(explainer, synced, profile).await);
        let mut chain = chain.with([copies.on(&profile.name_any())]);
        // A profile's health may be older than a delivery that has gone through.
        if copies.status.is_ready() {
            chain.links.retain(|link| !link.from_status);
        }
        link.links.push(chain.independent());
    }
    // A cluster that is no longer selected fails while its copy cannot be removed.
    let shown = BTreeSet::from_iter(shown.iter().map(ResourceExt::name_any));
    let failing = copies.failing().filter(|name| !shown.contains(*name));
    link.links.extend(failing.map(|name| copies.on(name).independent()));
    let rest = BTreeSet::from_iter(rest.iter().map(ResourceExt::name_any));
    let counted = copies.by_group(|name| rest.contains(name));
    let uncounted = counted.is_empty() && !rest.is_empty();
    let more = uncounted.then(|| ChainLink::ok(format!("{} more clusters", rest.len()), ""));
    let link = link.with(counted).with(more).with(copies.stranded());
    (link, grants.is_whole.then_some(Selected { profiles, grants }))
}

/// What `cluster add` must have allowed for a namespace selector, and for adoption.
async fn settings(
    explainer: &Explainer,
    synced: &SyncedSecret,
    profile: &ClusterProfile,
) -> Vec<ChainLink> {
    let selects = synced.spec.namespaces.as_ref().is_some_and(|it| it.selector.is_some());
    let adopts = synced.spec.target.as_ref().is_some_and(|target| target.adopt == Some(true));
    let scope = explainer.scope.as_ref().filter(|_| selects || adopts);
    let Some((scope, route)) = scope.zip(Route::of(profile).ok()) else { return Vec::new() };
    let key = Key::new(&scope.namespace, &route.credential);
    let Ok(Some(credential)) = explainer.reader.get::<PartialObjectMeta<Secret>>(&key).await else {
        return Vec::new();
    };
    let binding = selects.then(|| match has_all_namespaces(credential.annotations()) {
        true => ChainLink::ok("Its binding", "it was added with --all-namespaces"),
        false => ChainLink::broken(
            "Its binding",
            "namespaces.selector needs a binding in all namespaces; add the cluster again with \
             --all-namespaces, or leave it out of clusters.selector",
        ),
    });
    let adoption = adopts.then(|| match allows_adoption(credential.annotations()) {
        true => "it was added with --allow-adoption, so a Secret that exists there is taken over",
        false => {
            "it was added without --allow-adoption, so a Secret that exists there is left alone"
        }
    });
    binding
        .into_iter()
        .chain(adoption.map(|detail| ChainLink::ok("target.adopt", detail)))
        .collect()
}

impl InventoryGrants {
    async fn read(reader: &HubReader, inventory: &str) -> Self {
        let (by_name, by_label) = futures::join!(
            reader.list::<ReferenceGrant>(Some(inventory)),
            reader.list::<ClusterGrant>(Some(inventory))
        );
        Self {
            inventory: inventory.to_owned(),
            is_whole: by_name.is_ok() && by_label.is_ok(),
            by_name: by_name.unwrap_or_default(),
            by_label: by_label.unwrap_or_default(),
        }
    }

    /// What the SyncedSecrets of `team` are granted.
    pub fn access(&self, team: &str) -> ClusterAccess {
        let from = Party::of::<SyncedSecret>(team);
        ClusterAccess::of(&self.by_name, &self.by_label, &from, &self.inventory)
    }

    /// Adds what the ClusterGrants say to a `link` that was decided by ReferenceGrants.
    fn complete(&self, mut link: ChainLink, team: &str, status: &ReportedStatus) -> ChainLink {
        if team == self.inventory {
            return link;
        }
        let from = Party::of::<SyncedSecret>(team);
        let giving = Vec::from_iter(self.by_label.iter().filter(|grant| {
            let access = ClusterAccess::of([], [*grant], &from, &self.inventory);
            access.permit(&from, &self.inventory).is_ok()
        }));
        link.allowed_by
            .extend(giving.iter().map(|grant| format!("ClusterGrant {}", Key::of(*grant))));
        let mended =
            |link, state| ChainLink { state, detail: String::new(), fixes: Vec::new(), ..link };
        let access = self.access(team);
        match (access.permit(&from, &self.inventory), access.fault()) {
            _ if !giving.is_empty() => mended(link, LinkState::Ok),
            // A new grant would hide the one that is meant and has a mistake.
            (Err(_), Some(fault)) => {
                ChainLink { links: link.links, ..ChainLink::broken(&link.name, fault) }
            }
            (Err(refusal), None) if !self.is_whole && !status.is(&refusal) => {
                mended(link, LinkState::Unseen)
            }
            _ => link,
        }
    }
}

impl<'a> Copies<'a> {
    pub fn of(synced: &'a SyncedSecret) -> Self {
        let clusters = synced.status.as_ref().and_then(|status| status.clusters.as_ref());
        Self { status: ReportedStatus::of(synced), clusters }
    }

    /// The link for the hub's other namespaces, if they get the Secret.
    pub fn on_hub(&self) -> Option<ChainLink> {
        let is_failing = self.clusters?.failing.iter().any(|cluster| cluster.name == HUB);
        (is_failing || self.group_of(HUB).is_some()).then(|| self.on(HUB).independent())
    }

    fn on(&self, cluster: &str) -> ChainLink {
        let name = match cluster {
            HUB => "Copies in the hub's other namespaces".to_owned(),
            _ => format!("Copy on {cluster}"),
        };
        let failing = self.clusters.map_or(&[][..], |clusters| clusters.failing.as_slice());
        match (failing.iter().find(|failure| failure.name == cluster), self.group_of(cluster)) {
            // Workloads take a while to restart, and the rollout halts if they take too long.
            (Some(failure), _)
                if self.status.is_intended()
                    && is_among(&failure.reason, &[Reason::WorkloadUnavailable]) =>
            {
                ChainLink::held(name, &failure.message)
            }
            (Some(failure), _) => ChainLink::failing(name, &failure.message),
            (None, Some(group)) => group_link(name, group, &self.status),
            (None, None) if self.status.is_ready() || !failing.is_empty() => {
                ChainLink::ok(name, "")
            }
            (None, None) => ChainLink::waiting(name),
        }
    }

    /// For a caller who cannot see the inventory.
    fn by_status_alone(&self) -> Vec<ChainLink> {
        let is_empty = self.status.is_for(&[Reason::NoClusterSelected]);
        let none = is_empty.then(|| ChainLink::reported(SELECTION, &self.status));
        let failing = self.failing().map(|name| self.on(name).independent());
        let links = none.into_iter().chain(failing).chain(self.by_group(|_| true));
        links.chain(self.stranded()).collect()
    }

    /// One link for each state, on the clusters that are `wanted` and have no message of their own.
    fn by_group(&self, is_wanted: impl Fn(&String) -> bool) -> Vec<ChainLink> {
        let links = self.groups().filter_map(|group| {
            let is_left = |name: &&String| {
                *name != HUB && is_wanted(name) && !self.failing().any(|failing| failing == *name)
            };
            let names = some_of(group.clusters.iter().filter(is_left));
            (!names.is_empty()).then(|| {
                group_link(format!("Copies on {names}"), group, &self.status).independent()
            })
        });
        links.collect()
    }

    fn stranded(&self) -> Option<ChainLink> {
        let count = self.clusters?.stranded.filter(|count| *count > 0)?;
        let detail =
            "they are neither updated nor removed, for want of a grant, a profile or a selection";
        Some(ChainLink::ok(format!("Stranded copies: {count}"), detail))
    }

    fn failing(&self) -> impl Iterator<Item = &'a String> {
        let failing = self.clusters.into_iter().flat_map(|clusters| &clusters.failing);
        failing.map(|cluster| &cluster.name).filter(|name| *name != HUB)
    }

    /// None, if the status is of an earlier spec.
    fn groups(&self) -> impl Iterator<Item = &'a ClusterGroup> {
        let clusters = self.clusters.filter(|_| self.status != ReportedStatus::Silent);
        clusters.into_iter().flat_map(|clusters| &clusters.revisions)
    }

    fn group_of(&self, cluster: &str) -> Option<&'a ClusterGroup> {
        self.groups().find(|group| group.clusters.iter().any(|name| name == cluster))
    }

    /// Those with a message sort first, and the current ones last.
    fn rank(&self, cluster: &str) -> (bool, CopyState) {
        let state = self.group_of(cluster).map_or(CopyState::Current, |group| group.state);
        (!self.failing().any(|name| name == cluster), state)
    }
}

fn group_link(name: String, group: &ClusterGroup, status: &ReportedStatus) -> ChainLink {
    let revision = match group.revision {
        Some(revision) => format!("revision {revision}"),
        None => "no revision seen".to_owned(),
    };
    match group.state {
        CopyState::Current if group.is_skipped() => ChainLink {
            state: if status.is_ready() { LinkState::Ok } else { LinkState::Waiting },
            ..ChainLink::ok(name, "none is written, since no namespace there gets the Secret")
        },
        CopyState::Current => ChainLink::ok(name, revision),
        CopyState::Held => ChainLink::held(name, format!("{revision}, which stays for now")),
        CopyState::Updating => {
            ChainLink::held(name, format!("{revision}, being written or checked"))
        }
        CopyState::Unreachable => {
            ChainLink::failing(name, format!("{revision}; the cluster is unreachable"))
        }
        CopyState::Failing => ChainLink::failing(
            name,
            format!("{revision}; the status has only the first clusters' causes"),
        ),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cluster_with_no_copy_is_ok_only_if_none_is_owed() {
        for (ready, expected) in [("True", LinkState::Ok), ("False", LinkState::Waiting)] {
            let groups = json!([{"state": "Current", "clusters": ["east"]}]);
            let synced: SyncedSecret = serde_json::from_value(json!({
                "metadata": {},
                "spec": {"from": []},
                "status": {
                    "conditions": [{"type": "Ready", "status": ready}],
                    "clusters": {"selected": 1, "current": 1, "revisions": groups},
                },
            }))
            .unwrap();
            let link = Copies::of(&synced).on("east");
            assert!(link.state == expected && link.detail.contains("none is written"), "{link:?}");
        }
    }
}
