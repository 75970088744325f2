//! What `lanyard cluster list` shows of each cluster. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::condition::{self, Condition, ConditionStatus};
use lanyard_api::multicluster::{
    AccessProvider, CONTROL_PLANE_HEALTHY, CREDENTIAL_RENEWED, ClusterProfile, MANAGER_LABEL,
};
use lanyard_authority::peers::is_peer_profile;
use lanyard_runtime::text::{self, commas};
use lanyard_runtime::{Key, Problem, Reason};
use serde::Serialize;

use super::diagnosis::{ClusterProblem, Diagnosis, InventoryCluster, ProbeOutcome};
use super::profiles;
use crate::advice::Advice;
use crate::credential::{self, Credential, unavailable};
use crate::entry::MANAGER;
use crate::manager::check_credential;
use crate::pin::Pin;
use crate::route::{BUILT_IN, Route};

/// The clusters of an instance. It serializes as the JSON output, and displays as the table.
#[derive(Serialize)]
pub struct ClusterList(pub(super) Vec<ClusterRow>);

impl fmt::Display for ClusterList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0[..] {
            [] => f.write_str("No clusters; add one with `lanyard cluster add`."),
            rows => f.write_str(&text::printable(&table(rows))),
        }
    }
}

/// One cluster. Its fields are the keys of the JSON output.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ClusterRow {
    name: String,
    inventory: String,
    manager: String,
    server: Option<String>,
    labels: BTreeMap<String, String>,
    namespaces: BTreeSet<String>,
    all_namespaces: bool,
    allow_restarts: bool,
    allow_adoption: bool,
    expires: Option<Timestamp>,
    /// `OK`, `Plugin`, `Peer`, or the reason that the operator would give.
    status: String,
    message: Option<String>,
    /// The condition `ControlPlaneHealthy`, as the profile's manager last wrote it.
    health: Option<Condition>,
    version: Option<String>,
    /// The condition `CredentialRenewed`, while it is false.
    renewal_failure: Option<Condition>,
    /// What else is wrong, or was not checked.
    notes: Vec<String>,
}

impl ClusterRow {
    /// What the profile itself says.
    fn of(profile: &ClusterProfile) -> Self {
        let mut labels = profile.labels().clone();
        labels.remove(MANAGER_LABEL);
        let status = profile.status.clone().unwrap_or_default();
        let condition = |type_| condition::find(&status.conditions, type_).cloned();
        Self {
            name: profile.name_any(),
            inventory: profile.namespace().unwrap_or_default(),
            manager: profile.spec.cluster_manager.name.clone(),
            server: providers(profile)
                .find_map(|provider| Some(provider.cluster.as_ref()?.server.clone())),
            labels,
            all_namespaces: credential::has_all_namespaces(profile.annotations()),
            allow_restarts: credential::allows_restarts(profile.annotations()),
            allow_adoption: credential::allows_adoption(profile.annotations()),
            status: "OK".to_owned(),
            health: condition(CONTROL_PLANE_HEALTHY),
            renewal_failure: condition(CREDENTIAL_RENEWED)
                .filter(|renewed| renewed.status == ConditionStatus::False),
            version: status.version.and_then(|version| version.kubernetes),
            ..Self::default()
        }
    }

    /// What the profile and its credential say.
    pub(super) fn routed(cluster: &InventoryCluster, route: &Result<Route, Problem>) -> Self {
        let (profile, row) = (cluster.profile, Self::of(cluster.profile));
        match (route, &cluster.access) {
            (_, Some((route, secret))) => Self {
                server: Some(route.endpoint.server.clone()),
                expires: route.inspect(secret).ok().and_then(|credential| credential.expires),
                ..row.with_permissions(secret)
            },
            (Ok(route), None) => {
                let problem = unavailable(format!("there is no Secret {}", route.credential));
                row.failing(&cluster.advice.complete(problem))
            }
            (Err(_), None) if is_peer_profile(profile) => Self { status: "Peer".to_owned(), ..row },
            (Err(_), None) if needs_plugin(profile) => Self { status: "Plugin".to_owned(), ..row },
            (Err(problem), None) => row.failing(problem),
        }
    }

    /// The first thing that is wrong gives the status, and the others are notes.
    pub(super) fn diagnosed(mut self, diagnosis: Diagnosis) -> Self {
        let Diagnosis { mut problems, warnings, probe } = diagnosis;
        if let ProbeOutcome::Failed(error) = probe {
            if self.health.is_some() {
                self.notes.push(format!("not checked from here: {error}"));
            } else {
                problems.push(ClusterProblem {
                    reason: Reason::ClusterUnreachable.to_string(),
                    cause: error.to_string(),
                    fix: "the operator has not reported on the cluster either, so see that it runs"
                        .to_owned(),
                });
            }
        }
        for ClusterProblem { reason, cause, fix } in problems {
            if self.message.is_none() {
                (self.status, self.message) = (reason, Some(format!("{cause}; {fix}")));
            } else if reason != self.status {
                self.notes.push(format!("{cause}; {fix}"));
            }
        }
        self.notes.extend(
            warnings.into_iter().map(|warning| format!("{}; {}", warning.cause, warning.fix)),
        );
        self
    }

    /// A cluster whose profile cannot be decoded.
    pub(super) fn unreadable(profile: Key, advice: &Advice) -> Self {
        let row = Self { name: profile.name, inventory: profile.namespace, ..Self::default() };
        row.failing(
            &Problem::new(Reason::Unreadable, profiles::UNREADABLE).fix(advice.correct_profile()),
        )
    }

    /// A cluster that has a credential, `secret`, and no profile.
    pub(super) fn orphan(profile: Key, secret: &Secret, advice: &Advice) -> Self {
        let unpublished = Problem::new(
            Reason::InvalidProfile,
            "a credential is stored, but the instance reads no such profile",
        )
        .fix(format!(
            "start the operator, which publishes it, or run {}",
            advice.command("remove", &[])
        ));
        let row = Self {
            name: profile.name,
            inventory: profile.namespace,
            manager: MANAGER.to_owned(),
            server: Pin::read(secret.annotations()).ok().map(|pin| pin.server),
            expires: Credential::new(credential::token(secret).ok(), None).expires,
            ..Self::default()
        };
        let unpublishable = check_credential(secret)
            .err()
            .map(|problem| problem.about(format!("credential {}", secret.name_any())));
        row.with_permissions(secret).failing(&unpublishable.unwrap_or(unpublished))
    }

    fn with_permissions(self, secret: &Secret) -> Self {
        Self {
            namespaces: credential::bound_namespaces(secret.annotations()),
            all_namespaces: credential::has_all_namespaces(secret.annotations()),
            allow_restarts: credential::allows_restarts(secret.annotations()),
            allow_adoption: credential::allows_adoption(secret.annotations()),
            ..self
        }
    }

    fn failing(self, problem: &Problem) -> Self {
        Self { status: problem.reason.to_string(), message: Some(problem.to_string()), ..self }
    }

    /// The messages that are too long for the table.
    fn footnotes(&self) -> impl Iterator<Item = String> {
        let renewal = self.renewal_failure.as_ref().and_then(|failure| failure.message.as_ref());
        let renewal = renewal.map(|message| format!("renewal fails: {message}"));
        let notes = self.message.iter().chain(&self.notes).cloned().chain(renewal);
        notes.map(|note| format!("\n\n{}/{}: {note}", self.inventory, self.name))
    }
}

fn providers(profile: &ClusterProfile) -> impl Iterator<Item = &AccessProvider> {
    profile
        .status
        .iter()
        .flat_map(|status| status.access_providers.iter().chain(&status.credential_providers))
}

/// Whether it offers a provider, and none that is built in. The provider file is not known here.
fn needs_plugin(profile: &ClusterProfile) -> bool {
    providers(profile).any(|provider| provider.cluster.is_some())
        && !providers(profile).any(|provider| BUILT_IN.contains(&provider.name.as_str()))
}

fn health(condition: &Condition) -> String {
    match condition.status {
        ConditionStatus::True => "Healthy".to_owned(),
        status => condition.reason.clone().unwrap_or_else(|| format!("{status:?}")),
    }
}

fn table(rows: &[ClusterRow]) -> String {
    let header = [
        "NAME",
        "INVENTORY",
        "MANAGER",
        "SERVER",
        "LABELS",
        "NAMESPACES",
        "RESTARTS",
        "VERSION",
        "HEALTH",
        "EXPIRES",
        "STATUS",
    ];
    let cells = |row: &ClusterRow| {
        [
            row.name.clone(),
            row.inventory.clone(),
            row.manager.clone(),
            commas(&row.server),
            commas(row.labels.iter().map(|(key, value)| format!("{key}={value}"))),
            if row.all_namespaces { "(all)".to_owned() } else { commas(&row.namespaces) },
            if row.allow_restarts { "yes" } else { "no" }.to_owned(),
            commas(&row.version),
            commas(row.health.as_ref().map(health)),
            commas(row.expires) + row.renewal_failure.as_ref().map_or("", |_| " (not renewed)"),
            row.status.clone(),
        ]
    };
    text::table(header, rows.iter().map(cells))
        + &rows.iter().flat_map(ClusterRow::footnotes).collect::<String>()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::entry::Entry;

    fn problem(reason: &str) -> ClusterProblem {
        ClusterProblem {
            reason: reason.to_owned(),
            cause: reason.to_lowercase(),
            fix: "fix".to_owned(),
        }
    }

    #[test]
    fn the_first_problem_is_the_status_and_other_reasons_are_notes() {
        let problems = ["Forbidden", "Forbidden", "RestartFailed"].map(problem).into();
        let row = ClusterRow::default().diagnosed(Diagnosis {
            problems,
            warnings: Vec::new(),
            probe: ProbeOutcome::Answered,
        });
        assert_eq!(
            (row.status.as_str(), row.message.as_deref()),
            ("Forbidden", Some("forbidden; fix"))
        );
        assert_eq!(row.notes, ["restartfailed; fix"]);
    }

    #[test]
    fn a_cluster_without_a_usable_profile_gets_a_command_for_this_hub() {
        let east = Key::new("fleet", "east");
        let entry =
            Entry { instance: Key::new("lanyard-system", "lanyard"), profile: east.clone() };
        let advice = Advice::new(entry, None, None).on_hub(vec!["--context hub".to_owned()]);
        let metadata = json!({"annotations": {"lanyard.dev/server": "https://east.example"}});
        let secret = serde_json::from_value(json!({"metadata": metadata})).unwrap();
        let cases = [
            (
                ClusterRow::orphan(east.clone(), &secret, &advice),
                "`lanyard cluster remove east --inventory fleet --context hub`",
            ),
            (
                ClusterRow::unreadable(east, &advice),
                "`kubectl get clusterprofile east -n fleet -o yaml --context hub`",
            ),
        ];
        for (row, command) in cases {
            assert!(row.message.as_ref().unwrap().contains(command), "{:?}", row.message);
        }
    }
}
