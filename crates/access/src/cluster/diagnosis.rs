//! What keeps Secrets from reaching one cluster. `cluster list` and `doctor` both show this.
//!
//! There are four sources, and the first that finds the credential at fault ends the search: the
//! stored credential, a call to the cluster, the profile's health, and the SyncedSecrets' statuses.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::condition::{self, ConditionStatus};
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile};
use lanyard_runtime::inspect::is_among;
use lanyard_runtime::text::some_of;
use lanyard_runtime::{ApiError, Fault, Key, Kube, Reason};

use super::delivery::DeliveryState;
use super::probe;
use crate::advice::{Advice, Origin};
use crate::enrolment::{ACCESS_NAMESPACE, RemotePermissions};
use crate::route::{CredentialKind, Pinning, Route};
use crate::{argo, credential};

/// How many clusters are called at once.
pub const CONCURRENCY: usize = 32;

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

/// Whether a command calls other clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probing {
    /// It calls each with its stored credential.
    CallClusters,
    /// It relies on what the operator reports.
    HubOnly,
}

/// One cluster, as the hub has it.
pub struct InventoryCluster<'a> {
    /// Any manager may have published it.
    pub profile: &'a ClusterProfile,
    /// Its built-in route and its credential, if the instance holds one.
    pub access: Option<(Route, &'a Secret)>,
    /// Words the fix for each problem.
    pub advice: Advice,
}

/// What was found out about one cluster.
pub struct Diagnosis {
    /// The most basic one first.
    pub problems: Vec<ClusterProblem>,
    /// What may be wrong, and does not keep any Secret from being Ready.
    pub warnings: Vec<ClusterProblem>,
    /// Whether the cluster itself was heard.
    pub probe: ProbeOutcome,
}

impl Diagnosis {
    fn new(problems: Vec<ClusterProblem>, probe: ProbeOutcome) -> Self {
        Self { problems, warnings: Vec::new(), probe }
    }
}

/// One thing that is wrong with a cluster.
#[derive(Debug, PartialEq)]
pub struct ClusterProblem {
    /// A [`Reason`], or the word of the profile's manager.
    pub reason: String,
    /// What is wrong, without the cluster's name.
    pub cause: String,
    /// What to do, with any command in full.
    pub fix: String,
}

/// How the call to a cluster went.
#[derive(Debug, PartialEq)]
pub enum ProbeOutcome {
    /// The cluster accepted the credential, and answered.
    Answered,
    /// The credential cannot be used, which is among the problems.
    Refused,
    /// No call was tried, for this reason.
    Skipped(&'static str),
    /// The call failed for a reason that may lie with this machine.
    Failed(ApiError),
}

impl InventoryCluster<'_> {
    /// Consults the four sources in turn.
    pub async fn diagnose(&self, state: &DeliveryState, probing: Probing) -> Diagnosis {
        let mut diagnosis = self.check(state, probing).await;
        if diagnosis.probe != ProbeOutcome::Refused {
            for reported in
                self.health().into_iter().chain(reported(state, &self.key(), &self.advice))
            {
                if !diagnosis.problems.iter().any(|known| known.reason == reported.reason) {
                    diagnosis.problems.push(reported);
                }
            }
        }
        diagnosis
    }

    /// The inventory and the name of its profile.
    pub fn key(&self) -> Key {
        Key::of(self.profile)
    }

    /// What this command can find out by itself.
    async fn check(&self, state: &DeliveryState, probing: Probing) -> Diagnosis {
        let skipped = |why| Diagnosis::new(Vec::new(), ProbeOutcome::Skipped(why));
        let Some((route, secret)) = &self.access else {
            return skipped("the instance stores no credential for it");
        };
        let refused = |reason: Reason, why: String| {
            let cause =
                format!("its credential, Secret {}, cannot be used: {why}", Key::of(*secret));
            let fix = match CREDENTIAL_REASONS.contains(&reason) {
                true => self.advice.replace_credential(),
                false => self.explain(),
            };
            let problem = ClusterProblem { reason: reason.to_string(), cause, fix };
            Diagnosis::new(vec![problem], ProbeOutcome::Refused)
        };
        if secret.annotations().contains_key(credential::REMOVING_ANNOTATION) {
            return Diagnosis::new(vec![self.half_removed()], ProbeOutcome::Refused);
        }
        if let Err(problem) = route.release(secret, Pinning::Required, Timestamp::now()) {
            return refused(problem.reason, problem.to_string());
        }
        if probing == Probing::HubOnly {
            return skipped("--hub-only was given");
        }
        if route.kind == CredentialKind::HubToken {
            return skipped("only the operator gets a token for it");
        }
        match self.permissions(route, secret, state).await {
            Ok(diagnosis) => diagnosis,
            Err(ApiError { fault: Fault::Unauthenticated, .. }) => {
                refused(Reason::CredentialRejected, "the cluster rejects it".to_owned())
            }
            Err(ApiError { fault: Fault::Credential(problem), .. }) => {
                refused(problem.reason, problem.to_string())
            }
            Err(error) => Diagnosis::new(Vec::new(), ProbeOutcome::Failed(error)),
        }
    }

    /// Checks the bindings that `cluster add` made, and those of the namespaces that are being
    /// delivered to.
    async fn permissions(
        &self,
        route: &Route,
        secret: &Secret,
        state: &DeliveryState,
    ) -> Result<Diagnosis, ApiError> {
        let (remote, needed) = (probe::connect(route, secret).await?, &state.permissions);
        let is_everywhere = credential::has_all_namespaces(secret.annotations());
        let (problem, bound) = if is_everywhere {
            self.delivery_everywhere(&remote, needed).await?
        } else {
            self.delivery_in_each(&remote, secret, state).await?
        };
        let mut diagnosis = Diagnosis::new(Vec::from_iter(problem), ProbeOutcome::Answered);
        if !credential::allows_restarts(secret.annotations()) {
            return Ok(diagnosis);
        }
        let place = |namespaces: &[String]| match is_everywhere {
            true => "all namespaces".to_owned(),
            false => some_of(namespaces),
        };
        let unbound = probe::lacking(&remote, &needed.restarts, &bound).await?;
        if !unbound.is_empty() {
            diagnosis.problems.push(ClusterProblem {
                reason: Reason::RestartFailed.to_string(),
                cause: format!(
                    "the operator may not restart workloads in {}: the restart binding is missing",
                    place(&unbound)
                ),
                fix: self.advice.bind(&unbound.join(",")),
            });
        } else if argo::has_rollouts(&remote).await? {
            // Without the permission, the operator cannot see whether any Rollout has opted in.
            let unbound = probe::lacking(&remote, &needed.argo_restarts, &bound).await?;
            let listed = credential::bound_namespaces(secret.annotations());
            let is_listed = is_everywhere || unbound.iter().all(|name| listed.contains(name));
            diagnosis.warnings.extend((!unbound.is_empty()).then(|| ClusterProblem {
                reason: Reason::RestartFailed.to_string(),
                cause: format!(
                    "Argo Rollouts that opt in are not restarted in {}: the operator may not list \
                     or patch them",
                    place(&unbound)
                ),
                fix: match self.advice.origin() {
                    // A team that was bound from Git gets no binding from a plain rerun.
                    Origin::Command | Origin::Git if !is_listed => {
                        self.advice.bind(&unbound.join(","))
                    }
                    _ => self.advice.bind_argo_restarts(),
                },
            }));
        }
        Ok(diagnosis)
    }

    /// What keeps a credential for all namespaces from delivering, and where to check its restarts.
    async fn delivery_everywhere(
        &self,
        remote: &Kube,
        needed: &RemotePermissions,
    ) -> Result<(Option<ClusterProblem>, BTreeSet<String>), ApiError> {
        // No team is bound in this namespace, so what holds there comes from a ClusterRoleBinding.
        let witness = BTreeSet::from([ACCESS_NAMESPACE.to_owned()]);
        let checks = [
            (&needed.delivery, "manage Secrets in all namespaces"),
            (&needed.namespaces, "list and watch namespaces"),
        ];
        for (rules, action) in checks {
            if !probe::lacking(remote, rules, &witness).await?.is_empty() {
                let problem = ClusterProblem {
                    reason: Reason::Forbidden.to_string(),
                    cause: format!(
                        "the operator may not {action}: a ClusterRoleBinding is missing"
                    ),
                    fix: self.advice.bind_everywhere(),
                };
                return Ok((Some(problem), BTreeSet::new()));
            }
        }
        Ok((None, witness))
    }

    /// What keeps a credential with RoleBindings from delivering, and the namespaces where it can.
    async fn delivery_in_each(
        &self,
        remote: &Kube,
        secret: &Secret,
        state: &DeliveryState,
    ) -> Result<(Option<ClusterProblem>, BTreeSet<String>), ApiError> {
        let used = state.needed_on(&self.key(), self.profile.labels());
        let mut namespaces = &credential::bound_namespaces(secret.annotations()) | &used;
        let unbound = probe::lacking(remote, &state.permissions.delivery, &namespaces).await?;
        if unbound.is_empty() {
            return Ok((None, namespaces));
        }
        let mut fix = self.advice.bind(&unbound.join(","));
        if *self.advice.origin() == Origin::Command
            && !unbound.iter().any(|name| used.contains(name))
        {
            let flags = ["--remove-namespaces", &unbound.join(",")];
            fix +=
                &format!(", or if no longer needed {}", self.advice.remote_command("add", &flags));
        }
        let cause = format!(
            "the operator may not manage Secrets in {}: the namespace or its delivery binding is missing",
            some_of(&unbound)
        );
        namespaces.retain(|name| !unbound.contains(name));
        Ok((Some(ClusterProblem { reason: Reason::Forbidden.to_string(), cause, fix }), namespaces))
    }

    fn half_removed(&self) -> ClusterProblem {
        ClusterProblem {
            reason: Reason::CredentialUnavailable.to_string(),
            cause: "its removal has not finished, so the operator leaves it alone".to_owned(),
            fix: format!(
                "run {} to go on, or {} to keep it",
                self.advice.command("remove", &[]),
                self.advice.remote_command("add", &[])
            ),
        }
    }

    fn health(&self) -> Option<ClusterProblem> {
        let health =
            condition::find(&self.profile.status.as_ref()?.conditions, CONTROL_PLANE_HEALTHY);
        let health = health.filter(|condition| condition.status != ConditionStatus::True)?;
        let reason = health.reason.clone().unwrap_or_else(|| Reason::ClusterUnhealthy.to_string());
        let cause = format!(
            "its profile reports {reason}: {}",
            health.message.as_deref().unwrap_or_default()
        );
        Some(ClusterProblem { reason, cause, fix: self.explain() })
    }

    fn explain(&self) -> String {
        self.advice.see_explain("clusterprofile", &self.key())
    }
}

impl ClusterProblem {
    /// Whether the credential is at fault.
    pub fn concerns_credential(&self) -> bool {
        is_among(&self.reason, &CREDENTIAL_REASONS)
            || is_among(&self.reason, &[Reason::PinMismatch])
    }
}

/// Whether a failed copy's `reason` lies with its cluster, and not with its SyncedSecret.
pub fn is_clusters_fault(reason: &str) -> bool {
    is_among(reason, &CREDENTIAL_REASONS) || is_among(reason, &CLUSTER_REASONS)
}

/// One problem for each reason that SyncedSecrets give for failing on `cluster`.
fn reported(state: &DeliveryState, cluster: &Key, advice: &Advice) -> Vec<ClusterProblem> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for (owner, failure) in state
        .failing_on(cluster)
        .into_iter()
        .filter(|(_, failure)| is_clusters_fault(&failure.reason))
    {
        by_reason.entry(&failure.reason).or_default().push((owner, &failure.message));
    }
    let problems = by_reason.into_iter().filter_map(|(reason, failures)| {
        let (first, message) = failures.first()?;
        let owners = some_of(failures.iter().map(|(owner, _)| owner));
        Some(ClusterProblem {
            reason: reason.clone(),
            cause: format!("{reason} is reported by SyncedSecret {owners}: {message}"),
            fix: advice.see_explain("syncedsecret", first),
        })
    });
    problems.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::delivery::CopyOwner;
    use crate::entry::Entry;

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
            let owners = ["a", "b"].map(|namespace| CopyOwner::selecting_prod(namespace, &status));
            let both = DeliveryState { owners: owners.into(), ..Default::default() };
            let east = Key::new("fleet", "east");
            let entry = Entry { instance: Key::new("system", "lanyard"), profile: east.clone() };
            let found = reported(&both, &east, &Advice::new(entry, None, None));
            let expected = format!("{reason} is reported by SyncedSecret a/db, b/db: why");
            let causes = Vec::from_iter(found.into_iter().map(|problem| problem.cause));
            assert_eq!(causes, Vec::from_iter(counts.then_some(expected)));
        }
    }
}
