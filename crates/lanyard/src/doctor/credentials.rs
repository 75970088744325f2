//! Credentials that have expired, or soon will: those of clusters, and those of peerings.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::credential::{self, Credential};
use lanyard_access::enrolment::Entry;
use lanyard_access::manager::{check_credential, profile_of, renewal};
use lanyard_access::{Route, backup};
use lanyard_api::condition::{self, ConditionStatus};
use lanyard_api::multicluster::CREDENTIAL_RENEWED;
use lanyard_runtime::Key;

use super::clusters::Clusters;
use super::finding::{Check, Finding, Severity};
use super::instance::Installed;
use crate::cluster::diagnosis::Cluster;
use crate::survey::Survey;

const NEAR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The operator renews with its next health check, so it is not late at once.
const GRACE: SignedDuration = SignedDuration::from_mins(3);

/// What is about to go wrong with the stored credentials, and those that serve no profile. One that
/// cannot be used now is found when its cluster is checked.
pub fn check(clusters: &Clusters, it: &Installed, now: Timestamp) -> Vec<Finding> {
    let (mut findings, mut routed) = (Vec::new(), BTreeSet::new());
    for cluster in clusters.all() {
        routed.extend(cluster.access.as_ref().map(|(route, _)| route.credential.clone()));
        findings.extend(of_cluster(&cluster, it, now));
    }
    for (_, secret) in clusters.secrets.iter().filter(|(name, _)| !routed.contains(*name)) {
        if let Some(profile) = profile_of(secret, &it.scope.inventory) {
            findings.extend(unpublished(clusters, profile, secret, now));
        }
        let owner = backup::credential_of(secret).filter(|it| !clusters.secrets.contains_key(*it));
        findings.extend(owner.map(|owner| left_over(clusters, owner, secret)));
    }
    findings
}

fn of_cluster(cluster: &Cluster, it: &Installed, now: Timestamp) -> Vec<Finding> {
    let (key, fix) = (cluster.key(), cluster.advice.replace_credential());
    let Some((route, secret)) = &cluster.access else {
        // Instances may share an inventory, and each holds only its own credentials.
        return Vec::from_iter(Route::of(cluster.profile).ok().map(|route| {
            let secret = Key::new(&it.scope.namespace, route.credential);
            let message = format!("cluster {key} has no credential: there is no Secret {secret}");
            Finding::warning(Check::Credentials, message, fix)
        }));
    };
    let what = format!("the credential of cluster {key}, Secret {},", Key::of(*secret));
    let end = route.inspect(secret).ok().and_then(|it| it.expires).filter(|end| *end > now);
    let ending = end.and_then(|end| expiry(&what, end, is_on_time(secret, now), now, &fix));
    let conditions = cluster.profile.status.as_ref().map_or(&[][..], |it| &it.conditions);
    let renewed = condition::find(conditions, CREDENTIAL_RENEWED);
    let failing = renewed.filter(|it| it.status == ConditionStatus::False).map(|it| {
        let why = it.message.as_deref().unwrap_or_default();
        let error = format!("{what} is not being renewed: {why}");
        Finding::told(Severity::Warning, Check::Credentials, &error, &fix)
    });
    ending.into_iter().chain(failing).collect()
}

/// A labelled credential that no profile names.
fn unpublished(
    clusters: &Clusters,
    profile: Key,
    secret: &Secret,
    now: Timestamp,
) -> Option<Finding> {
    let what = format!("the credential in Secret {}", Key::of(secret));
    let fix =
        clusters.advice(clusters.entry(profile), None, Some(&secret.metadata)).replace_credential();
    if let Err(problem) = check_credential(secret) {
        let error = format!("no profile can be published from {what}: {problem}");
        return Some(Finding::told(Severity::Missing, Check::Credentials, &error, &fix));
    }
    let end = Credential::new(credential::token(secret).ok(), None).expires?;
    expiry(&what, end, is_on_time(secret, now), now, &fix)
}

/// The `backup` of a credential called `owner` that has been deleted.
fn left_over(clusters: &Clusters, owner: &str, backup: &Secret) -> Finding {
    let Key { namespace, name } = Key::of(backup);
    let command = match Entry::of_credential(&clusters.instance, owner) {
        Some(entry) if entry.owns(&backup.metadata) => {
            clusters.advice(entry, None, None).command("remove", &[])
        }
        _ => clusters.hub.kubectl(&format!("delete secret -n {namespace} {name}")),
    };
    Finding::warning(
        Check::Credentials,
        format!("Secret {namespace}/{name} holds the token of a credential that was deleted"),
        format!("apply the Secret {owner} again to keep the cluster, or run {command}"),
    )
}

fn is_on_time(secret: &Secret, now: Timestamp) -> bool {
    renewal::due_in(secret.annotations(), now - GRACE).is_some()
}

/// What is wrong with the hub's peerings, as far as this side shows.
pub async fn peerings(survey: &Survey, it: &Installed) -> Vec<Finding> {
    let namespace = &it.scope.namespace;
    let report = match crate::peering::report(&survey.hub, namespace, None).await {
        Ok(report) => report,
        Err(error) => {
            survey.miss(format!("the peerings of {}: {error:#}", it.scope.name));
            return Vec::new();
        }
    };
    // A peer's own side is not this hub's to see.
    let here = format!("on {}:", report.cluster_id);
    for what in report.unseen.iter().filter(|what| what.starts_with(&here)) {
        survey.miss(what);
    }
    let status = it.hub.lanyard(&format!("peering status -n {namespace}"));
    let fix = format!("{status} says what holds it up");
    let (now, mut findings) = (Timestamp::now(), Vec::new());
    for peering in report.peerings {
        let name = format!("the peering of {} with {}", peering.consumer, peering.provider);
        let slices =
            peering.slices.iter().map(|it| (format!("slice {} of {name}", it.name), it.expires));
        for (whose, end) in slices.chain([(name.clone(), peering.expires)]) {
            let what = format!("the credential of {whose}");
            findings.extend(end.and_then(|end| expiry(&what, end, false, now, &fix)));
        }
        let is_current = peering.expires.is_none_or(|end| end > now);
        findings.extend(peering.first_missing.filter(|_| is_current).map(|link| {
            let error = format!("{name} lacks its {}: {}", link.name, link.detail);
            Finding::told(Severity::Warning, Check::Credentials, &error, &fix)
        }));
    }
    findings
}

/// A short life is no fault while its renewal `is_on_time`.
fn expiry(
    what: &str,
    end: Timestamp,
    is_on_time: bool,
    now: Timestamp,
    fix: &str,
) -> Option<Finding> {
    if end <= now {
        return Some(Finding::missing(Check::Credentials, format!("{what} expired at {end}"), fix));
    }
    (end.duration_since(now) < NEAR && !is_on_time)
        .then(|| Finding::warning(Check::Credentials, format!("{what} expires at {end}"), fix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_end_that_is_near_counts_unless_renewal_will_come_first() {
        let cases = [
            (720, false, None),
            (24, true, None),
            (24, false, Some(Severity::Warning)),
            (0, true, Some(Severity::Missing)),
            (-1, false, Some(Severity::Missing)),
        ];
        let now = Timestamp::UNIX_EPOCH;
        for (hours, is_on_time, expected) in cases {
            let found = expiry("it", now + SignedDuration::from_hours(hours), is_on_time, now, "");
            assert_eq!(found.map(|it| it.severity), expected, "{hours} h, {is_on_time}");
        }
    }
}
