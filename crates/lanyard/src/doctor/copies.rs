//! Copies on other clusters that no record lists.

use std::collections::BTreeSet;

use futures::stream::{self, StreamExt};
use kube::ResourceExt;
use lanyard_access::Location;
use lanyard_access::credential::bound_namespaces;
use lanyard_runtime::{ApiError, Fault, Key, hub_id};
use lanyard_secrets::StraySearch;

use super::clusters::Clusters;
use super::finding::{Check, Finding, shell_word};
use super::instance::Installed;
use crate::cluster::diagnosis::{self, Cluster};
use crate::cluster::probe;
use crate::survey::{Survey, Unseen};

/// Searches each of the clusters that are `answering` with its stored credential.
pub async fn check(
    survey: &Survey,
    it: &Installed,
    clusters: &Clusters,
    answering: &[Cluster<'_>],
) -> Result<Vec<Finding>, Unseen> {
    if answering.is_empty() {
        return Ok(Vec::new());
    }
    let hub_id = survey.seen(hub_id(&survey.hub, &it.scope).await)?;
    let locations =
        Vec::from_iter(clusters.all().filter_map(|it| Some((it.key(), location(&it)?))));
    let round = async |chosen: Vec<&Cluster<'_>>| {
        let records = survey.list(Some(&it.scope.namespace)).await?;
        let search = StraySearch::new(&hub_id, &it.scope.name, records);
        let searches = stream::iter(chosen).map(|it| strays(survey, &search, it, &locations));
        let found = searches.buffer_unordered(diagnosis::WIDTH).flat_map(stream::iter);
        Ok::<_, Unseen>(found.collect::<BTreeSet<_>>().await)
    };
    let first = round(answering.iter().collect()).await?;
    // A copy may have been delivered since the records were read, so it must be found twice.
    let suspects = BTreeSet::from_iter(first.iter().map(|(cluster, _)| cluster));
    let second =
        round(answering.iter().filter(|it| suspects.contains(&it.key())).collect()).await?;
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

fn location(cluster: &Cluster) -> Option<Location> {
    Location::of(cluster.profile, cluster.access.as_ref().map(|(_, secret)| &secret.metadata))
}

/// Each with the key of its cluster.
async fn strays(
    survey: &Survey,
    search: &StraySearch,
    cluster: &Cluster<'_>,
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
            Err(error) => _ = survey.miss(format!("the copies on cluster {key}: {error}")),
        }
    }
    // A cluster with two profiles has each copy recorded under only one of them.
    let twins =
        locations.iter().filter(|(other, there)| *other != key && there.is_same_cluster(&here));
    copies.retain(|copy| !twins.clone().any(|(twin, _)| search.lists(twin, copy)));
    copies.into_iter().map(|copy| (key.clone(), copy)).collect()
}
