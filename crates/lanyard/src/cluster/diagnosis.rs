//! What keeps Secrets from reaching one cluster. `cluster list` and `doctor` both show this.
//!
//! There are four sources, and the first that finds the credential at fault ends the search: the
//! stored credential, a call to the cluster, the profile's health, and the SyncedSecrets' statuses.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::enrolment::{delivery_role, restarts_role};
use lanyard_access::{Advice, CredentialKind, Origin, Pinning, Route, credential};
use lanyard_api::condition::{self, ConditionStatus};
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile};
use lanyard_runtime::{ApiError, Fault, Key, Reason};

use super::probe;
use super::statuses::Statuses;
use crate::doctor::some_of;

/// How many clusters are called at once.
pub const WIDTH: usize = 32;

/// The reasons for which a new credential is the fix.
const CREDENTIAL_REASONS: [Reason; 3] =
    [Reason::CredentialUnavailable, Reason::CredentialExpired, Reason::CredentialRejected];

/// The other reasons for a failed copy that are the administrator's to fix, and not the tenant's.
const CLUSTER_REASONS: [Reason; 9] = [
    Reason::Forbidden,
    Reason::RestartFailed,
    Reason::CacheUnavailable,
    Reason::Unreadable,
    Reason::PinMismatch,
    Reason::InvalidProfile,
    Reason::PluginFailed,
    Reason::ClusterUnreachable,
    Reason::ClusterUnhealthy,
];

/// The flag that keeps a command from calling other clusters.
#[derive(Clone, Copy, clap::Args)]
pub struct CallArgs {
    /// Call no other cluster, and rely on what the operator reports of each
    #[arg(long)]
    hub_only: bool,
}

/// One cluster, as the hub has it.
pub struct Cluster<'a> {
    pub profile: &'a ClusterProfile,
    /// Its built-in route and its credential, if the instance holds one.
    pub access: Option<(Route, &'a Secret)>,
    pub advice: Advice,
}

/// What was found.
pub struct Diagnosis {
    /// The most basic one first.
    pub troubles: Vec<Trouble>,
    pub call: Call,
}

/// One thing that is wrong with a cluster.
#[derive(Debug, PartialEq)]
pub struct Trouble {
    /// A [`Reason`], or the word of the profile's manager.
    pub reason: String,
    pub cause: String,
    pub fix: String,
}

/// How the call to a cluster went.
#[derive(Debug, PartialEq)]
pub enum Call {
    /// The cluster accepted the credential, and answered.
    Answered,
    /// The credential cannot be used, which is among the troubles.
    Refused,
    /// No call was tried, for this reason.
    Skipped(&'static str),
    /// The call failed for a reason that may lie with this machine.
    Failed(ApiError),
}

impl Cluster<'_> {
    pub async fn diagnose(&self, statuses: &Statuses, calls: CallArgs) -> Diagnosis {
        let (troubles, call) = self.check(statuses, calls).await;
        let mut diagnosis = Diagnosis { troubles, call };
        if diagnosis.call != Call::Refused {
            for reported in
                self.health().into_iter().chain(reported(statuses, &self.key(), &self.advice))
            {
                if !diagnosis.troubles.iter().any(|known| known.reason == reported.reason) {
                    diagnosis.troubles.push(reported);
                }
            }
        }
        diagnosis
    }

    pub fn key(&self) -> Key {
        Key::of(self.profile)
    }

    /// What this command can find out by itself.
    async fn check(&self, statuses: &Statuses, calls: CallArgs) -> (Vec<Trouble>, Call) {
        let Some((route, secret)) = &self.access else {
            return (Vec::new(), Call::Skipped("the instance stores no credential for it"));
        };
        let refused = |reason: Reason, why: String| {
            let cause =
                format!("its credential, Secret {}, cannot be used: {why}", Key::of(*secret));
            let fix = match CREDENTIAL_REASONS.contains(&reason) {
                true => self.advice.replace_credential(),
                false => self.explain(),
            };
            (vec![Trouble { reason: reason.to_string(), cause, fix }], Call::Refused)
        };
        if secret.annotations().contains_key(credential::REMOVING_ANNOTATION) {
            return (vec![self.half_removed()], Call::Refused);
        }
        if let Err(problem) = route.release(secret, Pinning::Required, Timestamp::now()) {
            return refused(problem.reason, problem.to_string());
        }
        if calls.hub_only {
            return (Vec::new(), Call::Skipped("--hub-only was given"));
        }
        if route.kind == CredentialKind::HubToken {
            return (Vec::new(), Call::Skipped("only the operator gets a token for it"));
        }
        match self.permissions(route, secret, statuses).await {
            Ok(troubles) => (troubles, Call::Answered),
            Err(ApiError { fault: Fault::Unauthenticated, .. }) => {
                refused(Reason::CredentialRejected, "the cluster rejects it".to_owned())
            }
            Err(ApiError { fault: Fault::Credential(problem), .. }) => {
                refused(problem.reason, problem.to_string())
            }
            Err(error) => (Vec::new(), Call::Failed(error)),
        }
    }

    /// Checks the namespaces that `cluster add` bound, and those that are being delivered to.
    async fn permissions(
        &self,
        route: &Route,
        secret: &Secret,
        statuses: &Statuses,
    ) -> Result<Vec<Trouble>, ApiError> {
        let remote = probe::connect(route, secret).await?;
        let used = statuses.namespaces_on(&self.key(), self.profile.labels());
        let mut namespaces = &credential::bound_namespaces(secret.annotations()) | &used;
        let mut troubles = Vec::new();

        let unbound = probe::lacking(&remote, &delivery_role(), &namespaces).await?;
        if !unbound.is_empty() {
            let mut fix = self.advice.bind(&unbound.join(","));
            if *self.advice.origin() == Origin::Command
                && !unbound.iter().any(|it| used.contains(it))
            {
                let flags = ["--remove-namespaces", &unbound.join(",")];
                fix += &format!(
                    ", or if no longer needed {}",
                    self.advice.remote_command("add", &flags)
                );
            }
            let cause = format!(
                "the operator may not manage Secrets in {}: the namespace or its delivery binding is missing",
                some_of(&unbound)
            );
            troubles.push(Trouble { reason: Reason::Forbidden.to_string(), cause, fix });
        }
        if credential::allows_restarts(secret.annotations()) {
            namespaces.retain(|it| !unbound.contains(it));
            let unbound = probe::lacking(&remote, &restarts_role(), &namespaces).await?;
            troubles.extend((!unbound.is_empty()).then(|| Trouble {
                reason: Reason::RestartFailed.to_string(),
                cause: format!(
                    "the operator may not restart workloads in {}: the restart binding is missing",
                    some_of(&unbound)
                ),
                fix: self.advice.bind(&unbound.join(",")),
            }));
        }
        Ok(troubles)
    }

    fn half_removed(&self) -> Trouble {
        Trouble {
            reason: Reason::CredentialUnavailable.to_string(),
            cause: "its removal has not finished, so the operator leaves it alone".to_owned(),
            fix: format!(
                "run {} to go on, or {} to keep it",
                self.advice.command("remove", &[]),
                self.advice.remote_command("add", &[])
            ),
        }
    }

    fn health(&self) -> Option<Trouble> {
        let health =
            condition::find(&self.profile.status.as_ref()?.conditions, CONTROL_PLANE_HEALTHY);
        let health = health.filter(|it| it.status != ConditionStatus::True)?;
        let reason = health.reason.clone().unwrap_or_else(|| Reason::ClusterUnhealthy.to_string());
        let cause = format!(
            "its profile reports {reason}: {}",
            health.message.as_deref().unwrap_or_default()
        );
        Some(Trouble { reason, cause, fix: self.explain() })
    }

    fn explain(&self) -> String {
        self.advice.see_explain("clusterprofile", &self.key())
    }
}

impl Trouble {
    /// Whether the credential is at fault.
    pub fn is_credentials(&self) -> bool {
        is_among(&self.reason, &CREDENTIAL_REASONS)
            || is_among(&self.reason, &[Reason::PinMismatch])
    }
}

/// Whether a failed copy's `reason` lies with its cluster, and not with its SyncedSecret.
pub fn is_clusters_fault(reason: &str) -> bool {
    is_among(reason, &CREDENTIAL_REASONS) || is_among(reason, &CLUSTER_REASONS)
}

/// Whether a status gives one of `reasons`.
pub fn is_among(reason: &str, reasons: &[Reason]) -> bool {
    reasons.iter().any(|it| it.to_string() == reason)
}

/// One trouble for each reason that SyncedSecrets give for failing on `cluster`.
fn reported(statuses: &Statuses, cluster: &Key, advice: &Advice) -> Vec<Trouble> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for (owner, failure) in
        statuses.failing_on(cluster).filter(|it| is_clusters_fault(&it.1.reason))
    {
        by_reason.entry(&failure.reason).or_default().push((owner, &failure.message));
    }
    let troubles = by_reason.into_iter().filter_map(|(reason, failures)| {
        let (first, message) = failures.first()?;
        let owners = some_of(failures.iter().map(|(owner, _)| owner));
        Some(Trouble {
            reason: reason.clone(),
            cause: format!("{reason} is reported by SyncedSecret {owners}: {message}"),
            fix: advice.see_explain("syncedsecret", first),
        })
    });
    troubles.collect()
}

#[cfg(test)]
mod tests {
    use lanyard_access::enrolment::Entry;
    use serde_json::json;

    use super::*;
    use crate::cluster::statuses::tests::statuses;

    #[test]
    fn a_tenants_own_mistake_is_not_the_clusters() {
        let cases = [
            ("east", "RestartFailed", true),
            ("east", "CacheUnavailable", true),
            ("east", "Forbidden", true),
            ("east", "SecretConflict", false),
            ("west", "RestartFailed", false),
        ];
        for (name, reason, counts) in cases {
            let failing = json!([{"name": name, "reason": reason, "message": "why"}]);
            let status = json!({"clusters": {"selected": 1, "current": 0, "failing": failing}});
            let both = statuses(&[("a", status.clone()), ("b", status)]);
            let east = Key::new("fleet", "east");
            let entry = Entry { instance: Key::new("system", "lanyard"), profile: east.clone() };
            let found = reported(&both, &east, &Advice::new(entry, None, None));
            let expected = format!("{reason} is reported by SyncedSecret a/db, b/db: why");
            let causes = Vec::from_iter(found.into_iter().map(|it| it.cause));
            assert_eq!(causes, Vec::from_iter(counts.then_some(expected)));
        }
    }
}
