//! The chains of a ClusterGrant, and of the list of clusters that it gives a team.

use kube::ResourceExt;
use kube::core::SelectorExt;
use lanyard_api::lanyard::{ClusterGrant, GrantedClusters};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::inspect::{ChainLink, Unseen};
use lanyard_runtime::text::some_of;
use lanyard_runtime::{Key, Problem, Reason, Scope};

use super::explainer::{ExplainedKind, Explainer, ServedIn};
use super::inspector::Inspector;
use crate::grant_selector;
use crate::peers::is_peer_profile;

/// Explains ClusterGrants and GrantedClusters.
pub struct ClusterGrantInspector;

impl Inspector for ClusterGrantInspector {
    fn explained_kinds(&self) -> Vec<ExplainedKind> {
        vec![
            ExplainedKind::of(None, explain_grant),
            ExplainedKind::of(Some(ServedIn::Watched), explain_granted),
        ]
    }
}

/// The names of those of its inventory's `profiles` that `grant` gives, or why it gives none. No I/O.
pub fn clusters_granted_by(
    grant: &ClusterGrant,
    profiles: &[ClusterProfile],
) -> Result<Vec<String>, Problem> {
    let selector = grant_selector(grant)?;
    let clusters = profiles.iter().filter(|profile| !is_peer_profile(profile));
    let matching = clusters.filter(|profile| selector.matches(profile.labels()));
    let names = Vec::from_iter(matching.map(ResourceExt::name_any));
    if !names.is_empty() {
        return Ok(names);
    }
    let key = Key::of(grant);
    let cause = match selector.selects_all() {
        true => format!("ClusterGrant {key} grants nothing: its inventory has no cluster"),
        false => format!("ClusterGrant {key} grants nothing: no cluster has {selector}"),
    };
    let fix = "correct its clusterSelector, or add or label a cluster with `lanyard cluster add`";
    Err(Problem::new(Reason::NoClusterSelected, cause).fix(fix))
}

async fn explain_grant(explainer: &Explainer, grant: &ClusterGrant) -> ChainLink {
    let key = Key::of(grant);
    let name = format!("Inventory {}", key.namespace);
    let instances = explainer.operator.instances().await;
    let inventory = match &instances {
        Ok(all) if all.iter().any(|scope| scope.inventory.contains(&key.namespace)) => {
            ChainLink::ok(name, "")
        }
        Ok(_) => ChainLink::broken(
            name,
            "a ClusterGrant counts only in an inventory, and this namespace is in no instance's \
             --inventory-namespaces; move the grant to the namespace of the ClusterProfiles",
        ),
        Err(Unseen) => ChainLink::unseen(name),
    };
    let profiles = explainer.reader.list::<ClusterProfile>(Some(&key.namespace)).await;
    let clusters = match (profiles, grant_selector(grant)) {
        (_, Err(problem)) => ChainLink::broken("clusterSelector", problem),
        (Err(Unseen), Ok(_)) => ChainLink::unseen("clusterSelector"),
        (Ok(profiles), Ok(_)) => match clusters_granted_by(grant, &profiles) {
            Ok(names) => ChainLink::ok("clusterSelector", format!("it grants {}", some_of(names))),
            Err(problem) => ChainLink::broken("clusterSelector", problem),
        },
    };
    let teams = teams(grant, instances.ok().as_deref());
    ChainLink::ok(format!("ClusterGrant {key}"), "").with([inventory, clusters, teams])
}

/// A namespace may be named before it is watched, so that is told and not blamed.
fn teams(grant: &ClusterGrant, instances: Option<&[Scope]>) -> ChainLink {
    let names = &grant.spec.namespaces;
    if names.is_empty() {
        return ChainLink::ok("namespaces", "the list is empty, so it is for nobody yet");
    }
    let is_unwatched = |name: &&String| {
        instances.is_some_and(|all| !all.iter().any(|scope| scope.watch.contains(name)))
    };
    let unwatched = some_of(names.iter().filter(is_unwatched));
    let remark = match unwatched.is_empty() {
        true => String::new(),
        false => format!("; no instance watches {unwatched}"),
    };
    ChainLink::ok("namespaces", format!("it is for {}{remark}", some_of(names)))
}

async fn explain_granted(_: &Explainer, granted: &GrantedClusters) -> ChainLink {
    let key = Key::of(granted);
    let name = format!("The grants in inventory {}", key.name);
    let names = some_of(granted.spec.groups.iter().flat_map(|group| &group.names));
    let grants = match (&granted.spec.problem, granted.spec.count) {
        (Some(problem), _) => ChainLink::failing(name, problem),
        (None, 0) => ChainLink::failing(
            name,
            "they match no cluster; ask an administrator to correct the ClusterGrant's selector",
        ),
        (None, _) => ChainLink::ok(name, format!("they give this namespace {names}")),
    };
    ChainLink::ok(format!("GrantedClusters {key}"), "").with([grants])
}
