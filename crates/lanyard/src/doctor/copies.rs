//! Copies on other clusters that no record lists.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::stream::{self, StreamExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::credential::NAMESPACES_ANNOTATION;
use lanyard_access::kubeconfig::StoredContext;
use lanyard_access::{Pinning, Reader, Route};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_peering::names::PROFILE_MANAGER;
use lanyard_runtime::names::is_dns_label;
use lanyard_runtime::{Key, Kube, hub_id};
use lanyard_secrets::StraySearch;

use super::WIDTH;
use super::credentials::Clusters;
use super::finding::{Check, Finding, shell_word};
use super::instance::Installed;
use crate::survey::{Survey, Unseen};

/// How long a cluster has for its first answer.
const DEADLINE: Duration = Duration::from_secs(5);

/// Searches each cluster with its stored credential.
pub async fn check(
    survey: &Survey,
    it: &Installed,
    clusters: &Clusters,
) -> Result<Vec<Finding>, Unseen> {
    // A peering's profile offers no way to its cluster, so nothing was delivered there.
    let takes_copies = |it: &&ClusterProfile| {
        it.spec.cluster_manager.name != PROFILE_MANAGER || clusters.route(it).is_some()
    };
    let profiles = Vec::from_iter(clusters.profiles.iter().filter(takes_copies));
    if profiles.is_empty() {
        return Ok(Vec::new());
    }
    let hub_id = survey.seen(hub_id(&survey.hub, it.scope.hub_id.as_deref()).await)?;
    let round = async |profiles: Vec<&ClusterProfile>| {
        let records = survey.list(Some(&it.scope.namespace)).await?;
        let search = StraySearch::new(&hub_id, &it.scope.name, records);
        let searches = stream::iter(profiles).map(|it| strays(survey, &search, clusters, it));
        let found = searches.buffer_unordered(2 * WIDTH).flat_map(stream::iter);
        Ok::<_, Unseen>(found.collect::<BTreeSet<_>>().await)
    };
    let first = round(profiles).await?;
    // A copy may have been delivered since the records were read, so it must be found twice.
    let suspects = BTreeSet::from_iter(first.iter().map(|(cluster, _)| cluster));
    let again = clusters.profiles.iter().filter(|it| suspects.contains(&Key::of(*it)));
    let second = round(again.collect()).await?;
    let findings = first.intersection(&second).map(|(cluster, copy)| {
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

/// Each with the key of its cluster.
async fn strays(
    survey: &Survey,
    search: &StraySearch,
    clusters: &Clusters,
    profile: &ClusterProfile,
) -> Vec<(Key, Key)> {
    let cluster = Key::of(profile);
    let miss = |why: String| survey.miss(format!("the copies on cluster {cluster}: {why}"));
    let reach = async {
        let (route, secret) = clusters.route(profile).context("no stored credential opens it")?;
        let bound = secret.annotations().get(NAMESPACES_ANNOTATION).into_iter();
        let bound = bound.flat_map(|it| it.split(',')).map(str::trim).filter(|it| is_dns_label(it));
        anyhow::Ok((connect(&route, secret).await?, bound.map(str::to_owned).collect()))
    };
    let found = match reach.await.map_err(|error| miss(format!("{error:#}"))) {
        Ok((remote, bound)) => search.on(&cluster, &remote, bound).await,
        Err(Unseen) => Vec::new(),
    };
    let copies = found.into_iter().flat_map(|it| it.map_err(|error| miss(error.to_string())));
    copies.flatten().map(|copy| (cluster.clone(), copy)).collect()
}

/// The credential goes only to the server that it is pinned to.
async fn connect(route: &Route, secret: &Secret) -> Result<Kube> {
    let credential = route.release(secret, Pinning::Required, Timestamp::now())?;
    let config = match (&route.reader, credential.token) {
        (Reader::Kubeconfig { key, context, .. }, _) => {
            StoredContext::read(secret, key, context.as_deref())?.config()?
        }
        (_, Some(token)) => route.config(token)?,
        (_, None) => bail!("it takes the operator's own token, which only the operator asks for"),
    };
    let remote = Kube::new(config)?;
    match tokio::time::timeout(DEADLINE, remote.touch("/api")).await {
        Ok(answer) => Ok(answer.map(|()| remote)?),
        Err(_) => bail!("it did not answer within {} s", DEADLINE.as_secs()),
    }
}
