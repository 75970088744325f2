//! Stored credentials that are about to fail, or that serve no profile. No I/O.
//!
//! A credential that cannot be used now is found when its cluster is checked.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::condition::{self, ConditionStatus};
use lanyard_api::multicluster::CREDENTIAL_RENEWED;
use lanyard_runtime::inspect::{Check, Finding};
use lanyard_runtime::{Key, Scope};

use super::clusters::InstanceClusters;
use super::expiry::{Renewal, expiry};
use crate::cluster::diagnosis::InventoryCluster;
use crate::credential::{self, Credential};
use crate::enrolment::Entry;
use crate::manager::{check_credential, profile_of};
use crate::{Route, backup, renewal};

/// The operator renews with its next health check, so it is not late at once.
const GRACE: SignedDuration = SignedDuration::from_mins(3);

pub fn check(clusters: &InstanceClusters, scope: &Scope, now: Timestamp) -> Vec<Finding> {
    let (mut findings, mut routed) = (Vec::new(), BTreeSet::new());
    for cluster in clusters.all() {
        routed.extend(cluster.access.as_ref().map(|(route, _)| route.credential.clone()));
        findings.extend(of_cluster(&cluster, scope, now));
    }
    for (_, secret) in clusters.secrets.iter().filter(|(name, _)| !routed.contains(*name)) {
        if let Some(profile) = profile_of(secret, &scope.inventory) {
            findings.extend(unpublished(clusters, profile, secret, now));
        }
        let owner =
            backup::credential_of(secret).filter(|name| !clusters.secrets.contains_key(*name));
        findings.extend(owner.map(|owner| left_over(clusters, owner, secret)));
    }
    findings
}

fn of_cluster(cluster: &InventoryCluster, scope: &Scope, now: Timestamp) -> Vec<Finding> {
    let (key, fix) = (cluster.key(), cluster.advice.replace_credential());
    let Some((route, secret)) = &cluster.access else {
        // Instances may share an inventory, and each holds only its own credentials.
        return Vec::from_iter(Route::of(cluster.profile).ok().map(|route| {
            let secret = Key::new(&scope.namespace, route.credential);
            let message = format!("cluster {key} has no credential: there is no Secret {secret}");
            Finding::warning(Check::Credentials, message, fix)
        }));
    };
    let what = format!("the credential of cluster {key}, Secret {},", Key::of(*secret));
    let end = route.inspect(secret).ok().and_then(|found| found.expires).filter(|end| *end > now);
    let ending = end.and_then(|end| expiry(&what, end, renewal_of(secret, now), now, &fix));
    let conditions = cluster.profile.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let renewed = condition::find(conditions, CREDENTIAL_RENEWED);
    let failing =
        renewed.filter(|renewed| renewed.status == ConditionStatus::False).map(|renewed| {
            let why = renewed.message.as_deref().unwrap_or_default();
            Finding::warning(
                Check::Credentials,
                format!("{what} is not being renewed: {why}"),
                &fix,
            )
        });
    ending.into_iter().chain(failing).collect()
}

/// A labelled credential that no profile names.
fn unpublished(
    clusters: &InstanceClusters,
    profile: Key,
    secret: &Secret,
    now: Timestamp,
) -> Option<Finding> {
    let what = format!("the credential in Secret {}", Key::of(secret));
    let fix = clusters.advice(profile, None, Some(&secret.metadata)).replace_credential();
    if let Err(problem) = check_credential(secret) {
        let problem = problem.about(format!("no profile can be published from {what}"));
        return Some(Finding::of_problem(Check::Credentials, &problem, &fix));
    }
    let end = Credential::new(credential::token(secret).ok(), None).expires?;
    expiry(&what, end, renewal_of(secret, now), now, &fix)
}

/// The `backup` of a credential called `owner` that has been deleted.
fn left_over(clusters: &InstanceClusters, owner: &str, backup: &Secret) -> Finding {
    let Key { namespace, name } = Key::of(backup);
    let command = match Entry::of_credential(&clusters.instance, owner) {
        Some(entry) if entry.owns(&backup.metadata) => {
            clusters.advice(entry.profile, None, None).command("remove", &[])
        }
        _ => clusters.hub.kubectl(&format!("delete secret -n {namespace} {name}")),
    };
    Finding::warning(
        Check::Credentials,
        format!("Secret {namespace}/{name} holds the token of a credential that was deleted"),
        format!("apply the Secret {owner} again to keep the cluster, or run {command}"),
    )
}

fn renewal_of(secret: &Secret, now: Timestamp) -> Renewal {
    match renewal::due_in(secret.annotations(), now - GRACE) {
        Some(_) => Renewal::OnTime,
        None => Renewal::Uncertain,
    }
}
