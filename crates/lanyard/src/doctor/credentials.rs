//! Credentials that have expired, or soon will: those of clusters, and those of peerings.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::Route;
use lanyard_access::credential::{self, CLUSTER_LABEL, Credential};
use lanyard_access::manager::renewal;
use lanyard_api::condition::{self, ConditionStatus};
use lanyard_api::multicluster::{CREDENTIAL_RENEWED, ClusterProfile};
use lanyard_peering::names::PROFILE_MANAGER;
use lanyard_runtime::Key;

use super::finding::{Check, Finding, Severity};
use super::instance::Installed;
use crate::survey::{Survey, Unseen};

const NEAR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The operator renews with its next health check, so it is not late at once.
const GRACE: SignedDuration = SignedDuration::from_mins(3);

/// An instance's profiles, and the Secrets in its namespace.
pub struct Clusters {
    pub profiles: Vec<ClusterProfile>,
    namespace: String,
    secrets: BTreeMap<String, Secret>,
}

impl Clusters {
    pub async fn read(survey: &Survey, it: &Installed) -> Result<Self, Unseen> {
        let namespace = it.scope.namespace.clone();
        let secrets = survey.list::<Secret>(Some(&namespace)).await?;
        let mut profiles = Vec::new();
        for inventory in &it.scope.inventory {
            profiles.extend(survey.list(Some(inventory)).await.unwrap_or_default());
        }
        let secrets = secrets.into_iter().map(|it| (it.name_any(), it)).collect();
        Ok(Self { profiles, namespace, secrets })
    }

    /// The built-in route of `profile`, if the instance holds its credential.
    pub fn route(&self, profile: &ClusterProfile) -> Option<(Route, &Secret)> {
        let route = Route::of(profile).ok()?;
        route.namespace(&self.namespace, &[]).ok()?;
        let secret = self.secrets.get(&route.credential)?;
        Some((route, secret))
    }

    /// What is wrong with the stored credentials.
    pub fn check(&self, it: &Installed, now: Timestamp) -> Vec<Finding> {
        let fix = format!(
            "replace it, or run `lanyard cluster add {}` for that cluster again",
            it.identity()
        );
        let ending = |what: &str, end: Option<Timestamp>, secret: &Secret| {
            let is_on_time = renewal::due_in(secret.annotations(), now - GRACE).is_some();
            expiry(what, end?, is_on_time, now, &fix)
        };
        let (mut findings, mut routed) = (Vec::new(), BTreeSet::new());
        for profile in &self.profiles {
            let cluster = Key::of(profile);
            let Some((route, secret)) = self.route(profile) else {
                // Instances may share an inventory, and each holds only its own credentials.
                findings.extend(Route::of(profile).ok().map(|route| {
                    let key = Key::new(&self.namespace, route.credential);
                    let message =
                        format!("cluster {cluster} has no credential: there is no Secret {key}");
                    let fix = format!("run `lanyard cluster add {}` for it", it.identity());
                    Finding::warning(Check::Credentials, message, fix)
                }));
                continue;
            };
            routed.insert(secret.name_any());
            // A peering's own report covers its credentials.
            if profile.spec.cluster_manager.name == PROFILE_MANAGER {
                continue;
            }
            let what = format!("the credential of cluster {cluster}, Secret {},", Key::of(secret));
            findings.extend(match route.inspect(secret) {
                Ok(credential) => ending(&what, credential.expires, secret),
                Err(problem) => {
                    let error = format!("{what} cannot be used: {problem}");
                    Some(Finding::told(Severity::Missing, Check::Credentials, &error, &fix))
                }
            });
            let renewed = profile
                .status
                .as_ref()
                .and_then(|it| condition::find(&it.conditions, CREDENTIAL_RENEWED));
            findings.extend(renewed.filter(|it| it.status == ConditionStatus::False).map(|it| {
                let error = format!(
                    "{what} is not being renewed: {}",
                    it.message.as_deref().unwrap_or_default()
                );
                Finding::told(Severity::Warning, Check::Credentials, &error, &fix)
            }));
        }
        let labelled =
            self.secrets.iter().filter(|(_, it)| it.labels().contains_key(CLUSTER_LABEL));
        for (_, secret) in labelled.filter(|(name, _)| !routed.contains(*name)) {
            let end = Credential::new(credential::token(secret).ok(), None).expires;
            findings.extend(ending(
                &format!("the credential in Secret {}", Key::of(secret)),
                end,
                secret,
            ));
        }
        findings
    }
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
    let fix = format!("`lanyard peering status -n {namespace}` says what holds it up");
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
