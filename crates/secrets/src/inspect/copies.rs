//! Copies on other clusters that no record lists.

use std::collections::BTreeSet;

use futures::stream::{self, StreamExt};
use kube::ResourceExt;
use lanyard_access::Location;
use lanyard_access::cluster::diagnosis::{CONCURRENCY, InventoryCluster};
use lanyard_access::cluster::probe;
use lanyard_access::credential::bound_namespaces;
use lanyard_access::inspect::InstanceClusters;
use lanyard_runtime::inspect::{Check, Finding, HubReader, Unseen};
use lanyard_runtime::text::shell_word;
use lanyard_runtime::{ApiError, Fault, Key, Scope, hub_id};

use crate::engine::delivery::StraySearch;

/// Searches each of the clusters that are `answering` with its stored credential.
pub async fn check(
    reader: &HubReader,
    scope: &Scope,
    clusters: &InstanceClusters,
    answering: &[InventoryCluster<'_>],
) -> Result<Vec<Finding>, Unseen> {
    let hub_id = reader.seen(hub_id(&reader.hub, scope).await)?;
    let locations = Vec::from_iter(
        clusters.all().filter_map(|cluster| Some((cluster.key(), location(&cluster)?))),
    );
    let search_all = async |chosen: Vec<&InventoryCluster<'_>>| {
        let records = reader.list(Some(&scope.namespace)).await?;
        let search = StraySearch::new(&hub_id, &scope.name, records);
        let searches =
            stream::iter(chosen).map(|cluster| strays(reader, &search, cluster, &locations));
        let found = searches.buffer_unordered(CONCURRENCY).flat_map(stream::iter);
        Ok::<_, Unseen>(found.collect::<BTreeSet<_>>().await)
    };
    let first = search_all(answering.iter().collect()).await?;
    // A copy may have been delivered since the records were read, so it must be found twice.
    let suspects = BTreeSet::from_iter(first.iter().map(|(cluster, _)| cluster));
    let second =
        search_all(answering.iter().filter(|cluster| suspects.contains(&cluster.key())).collect())
            .await?;
    let findings = first.intersection(&second).map(|(cluster, copy)| {
        // The command is for that cluster, so it must not get the hub's flags.
        Finding::warning(
            Check::Copies,
            format!("Secret {copy} on cluster {cluster} is a copy with no record, so it is neither updated nor removed"),
            format!(
                "apply its SyncedSecret again, or on that cluster run `kubectl delete secret -n {} {}`",
                shell_word(&copy.namespace),
                shell_word(&copy.name)
            ),
        )
    });
    Ok(findings.collect())
}

fn location(cluster: &InventoryCluster) -> Option<Location> {
    Location::of(cluster.profile, cluster.access.as_ref().map(|(_, secret)| &secret.metadata))
}

/// The unrecorded copies on `cluster`, each as the key of the cluster and that of the copy.
async fn strays(
    reader: &HubReader,
    search: &StraySearch,
    cluster: &InventoryCluster<'_>,
    locations: &[(Key, Location)],
) -> Vec<(Key, Key)> {
    let (key, Some((route, secret)), Some(here)) =
        (cluster.key(), &cluster.access, location(cluster))
    else {
        return Vec::new();
    };
    let found = match probe::connect(route, secret).await {
        Ok(remote) => search.on(&key, &remote, bound_namespaces(secret.annotations())).await,
        Err(error) => vec![Err(error)],
    };
    let mut copies = Vec::new();
    for result in found {
        match result {
            Ok(found) => copies.extend(found),
            // A binding that is needed and missing has a finding of its own.
            Err(ApiError { fault: Fault::Forbidden(_), .. }) => {}
            Err(error) => _ = reader.miss(format!("the copies on cluster {key}: {error}")),
        }
    }
    // A cluster with two profiles has each copy recorded under only one of them.
    let twins =
        locations.iter().filter(|(other, there)| *other != key && there.is_same_cluster(&here));
    copies.retain(|copy| !twins.clone().any(|(twin, _)| search.lists(twin, copy)));
    copies.into_iter().map(|copy| (key.clone(), copy)).collect()
}
