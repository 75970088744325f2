//! `lanyard cluster list`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::stream::{self, StreamExt, TryStreamExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::credential::{self, Credential};
use lanyard_access::enrolment::{MANAGER, parse_name};
use lanyard_access::manager::{check_credential, profile_of};
use lanyard_access::{Advice, BUILT_IN, Pin, Route};
use lanyard_api::condition::{self, Condition, ConditionStatus};
use lanyard_api::multicluster::{
    AccessProvider, CONTROL_PLANE_HEALTHY, CREDENTIAL_RENEWED, ClusterProfile, MANAGER_LABEL,
};
use lanyard_authority::peers::is_peer_profile;
use lanyard_runtime::{Key, Problem, Reason};
use serde::Serialize;

use super::diagnosis::{self, Call, CallArgs, Cluster, Diagnosis, Trouble};
use super::hub::{Hub, HubArgs};
use super::profiles;
use super::statuses::Statuses;
use crate::install::wanted::commas;
use crate::output::{self, Format};
use crate::survey::Survey;

/// The arguments of `lanyard cluster list`.
#[derive(clap::Args)]
pub struct ListArgs {
    /// Only this inventory [default: all that the instance reads]
    #[arg(long, value_name = "NAMESPACE", value_parser = parse_name)]
    inventory: Option<String>,
    /// How to print
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    calls: CallArgs,
    #[command(flatten)]
    hub: HubArgs,
}

/// One cluster. Its fields are the keys of the JSON output.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    inventory: String,
    manager: String,
    server: Option<String>,
    labels: BTreeMap<String, String>,
    namespaces: BTreeSet<String>,
    allow_restarts: bool,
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

/// Prints each cluster, with whatever keeps Secrets from reaching it.
pub async fn list(args: ListArgs) -> Result<()> {
    let hub = args.hub.open().await?;
    let only = args.inventory.map(|asked| hub.inventory(Some(asked))).transpose()?;
    let survey = Survey::new(hub.kube.clone());
    let statuses = Statuses::read(&survey, &hub.scope).await;
    if let Some(why) = survey.unseen().first() {
        eprintln!("warning: STATUS may miss what SyncedSecrets report: {why}");
    }
    let is_asked = |key: &Key| only.as_ref().is_none_or(|only| *only == key.namespace);
    let rows = observe(&hub, is_asked, &statuses, args.calls).await?;
    Ok(output::line(match args.output {
        Format::Json => serde_json::to_string_pretty(&rows)?,
        Format::Table if rows.is_empty() => {
            "No clusters; add one with `lanyard cluster add`.".into()
        }
        Format::Table => output::printable(&table(&rows)),
    })?)
}

async fn observe(
    hub: &Hub,
    is_asked: impl Fn(&Key) -> bool,
    statuses: &Statuses,
    calls: CallArgs,
) -> Result<Vec<Row>> {
    let secrets = hub.credentials().await?;
    // A credential whose profile is missing still opens its cluster, so it is shown too.
    let orphans = secrets.iter().filter_map(|it| Some((profile_of(it, &hub.scope.inventory)?, it)));
    let mut rows =
        BTreeMap::from_iter(orphans.map(|(key, it)| (key.clone(), Row::orphan(hub, key, it))));
    rows.retain(|key, _| is_asked(key));
    let labelled = BTreeMap::from_iter(secrets.into_iter().map(|it| (it.name_any(), it)));

    let row = async |profile: &ClusterProfile| {
        let own =
            |route: Route| route.namespace(&hub.instance.namespace, &[]).map(drop).map(|()| route);
        let route = Route::of(profile).and_then(own);
        let secret = match &route {
            Ok(route) if labelled.contains_key(&route.credential) => {
                labelled.get(&route.credential).cloned()
            }
            Ok(route) => hub.secret_of(route).await?,
            Err(_) => None,
        };
        let credential = secret.as_ref().map(|it| &it.metadata);
        let cluster = Cluster {
            profile,
            advice: Advice::new(hub.entry(Key::of(profile)), Some(profile), credential)
                .on_hub(hub.flags.clone()),
            access: route.clone().ok().zip(secret.as_ref()),
        };
        let row = Row::routed(&cluster, &route);
        anyhow::Ok((cluster.key(), row.diagnosed(cluster.diagnose(statuses, calls).await)))
    };
    let profiles = hub.profiles().await?;
    let asked = profiles.readable.iter().filter(|it| is_asked(&Key::of(*it)));
    let found: Vec<_> =
        stream::iter(asked).map(row).buffered(diagnosis::WIDTH).try_collect().await?;
    rows.extend(found);
    let unreadable = profiles.unreadable.into_iter().filter(&is_asked);
    rows.extend(unreadable.map(|key| (key.clone(), Row::unreadable(hub, key))));
    Ok(rows.into_values().collect())
}

impl Row {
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
            server: providers(profile).find_map(|it| Some(it.cluster.as_ref()?.server.clone())),
            labels,
            allow_restarts: credential::allows_restarts(profile.annotations()),
            status: "OK".to_owned(),
            health: condition(CONTROL_PLANE_HEALTHY),
            renewal_failure: condition(CREDENTIAL_RENEWED)
                .filter(|it| it.status == ConditionStatus::False),
            version: status.version.and_then(|version| version.kubernetes),
            ..Self::default()
        }
    }

    /// What the profile and its credential say.
    fn routed(cluster: &Cluster, route: &Result<Route, Problem>) -> Self {
        let (profile, row) = (cluster.profile, Self::of(cluster.profile));
        match (route, &cluster.access) {
            (_, Some((route, secret))) => Self {
                server: Some(route.endpoint.server.clone()),
                expires: route.inspect(secret).ok().and_then(|it| it.expires),
                ..row.with_rights(secret)
            },
            (Ok(route), None) => {
                let message = format!("there is no Secret {}", route.credential);
                row.failing(
                    &cluster.advice.complete(Problem::new(Reason::CredentialUnavailable, message)),
                )
            }
            (Err(_), None) if is_peer_profile(profile) => Self { status: "Peer".to_owned(), ..row },
            (Err(_), None) if needs_plugin(profile) => Self { status: "Plugin".to_owned(), ..row },
            (Err(problem), None) => row.failing(problem),
        }
    }

    /// The first thing that is wrong gives the status, and the others are notes.
    fn diagnosed(mut self, Diagnosis { mut troubles, call }: Diagnosis) -> Self {
        if let Call::Failed(error) = call {
            if self.health.is_some() {
                self.notes.push(format!("not checked from here: {error}"));
            } else {
                troubles.push(Trouble {
                    reason: Reason::ClusterUnreachable.to_string(),
                    cause: error.to_string(),
                    fix: "the operator has not reported on the cluster either, so see that it runs"
                        .to_owned(),
                });
            }
        }
        for Trouble { reason, cause, fix } in troubles {
            if self.message.is_none() {
                (self.status, self.message) = (reason, Some(format!("{cause}; {fix}")));
            } else if reason != self.status {
                self.notes.push(format!("{cause}; {fix}"));
            }
        }
        self
    }

    fn unreadable(hub: &Hub, profile: Key) -> Self {
        let cause = profiles::UNREADABLE;
        let fix = hub.advice(hub.entry(profile.clone()), None).correct_profile();
        let row = Self { name: profile.name, inventory: profile.namespace, ..Self::default() };
        row.failing(&Problem::new(Reason::Unreadable, format!("{cause}")).fix(format!("{fix}")))
    }

    fn orphan(hub: &Hub, profile: Key, secret: &Secret) -> Self {
        let message = format!(
            "a credential is stored, but the instance reads no such profile; start the operator, \
             which publishes it, or run {}",
            hub.advice(hub.entry(profile.clone()), None).command("remove", &[])
        );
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
            .map(|it| it.about(format!("credential {}", secret.name_any())));
        row.with_rights(secret).failing(
            &unpublishable.unwrap_or_else(|| Problem::new(Reason::InvalidProfile, message)),
        )
    }

    fn with_rights(self, secret: &Secret) -> Self {
        Self {
            namespaces: credential::bound_namespaces(secret.annotations()),
            allow_restarts: credential::allows_restarts(secret.annotations()),
            ..self
        }
    }

    fn failing(self, problem: &Problem) -> Self {
        Self { status: problem.reason.to_string(), message: Some(problem.to_string()), ..self }
    }

    /// What the table has no room for.
    fn footnotes(&self) -> impl Iterator<Item = String> {
        let renewal = self.renewal_failure.as_ref().and_then(|it| it.message.as_ref());
        let renewal = renewal.map(|it| format!("renewal fails: {it}"));
        let notes = self.message.iter().chain(&self.notes).cloned().chain(renewal);
        notes.map(|note| format!("\n\n{}/{}: {note}", self.inventory, self.name))
    }
}

fn providers(profile: &ClusterProfile) -> impl Iterator<Item = &AccessProvider> {
    profile.status.iter().flat_map(|it| it.access_providers.iter().chain(&it.credential_providers))
}

/// Whether it offers a way in, and none that is built in. The provider file is not known here.
fn needs_plugin(profile: &ClusterProfile) -> bool {
    providers(profile).any(|it| it.cluster.is_some())
        && !providers(profile).any(|it| BUILT_IN.contains(&it.name.as_str()))
}

fn health(condition: &Condition) -> String {
    match condition.status {
        ConditionStatus::True => "Healthy".to_owned(),
        status => condition.reason.clone().unwrap_or_else(|| format!("{status:?}")),
    }
}

fn table(rows: &[Row]) -> String {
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
    let cells = |row: &Row| {
        [
            row.name.clone(),
            row.inventory.clone(),
            row.manager.clone(),
            commas(&row.server),
            commas(row.labels.iter().map(|(key, value)| format!("{key}={value}"))),
            commas(&row.namespaces),
            if row.allow_restarts { "yes" } else { "no" }.to_owned(),
            commas(&row.version),
            commas(row.health.as_ref().map(health)),
            commas(row.expires) + row.renewal_failure.as_ref().map_or("", |_| " (not renewed)"),
            row.status.clone(),
        ]
    };
    output::table(header, rows.iter().map(cells))
        + &rows.iter().flat_map(Row::footnotes).collect::<String>()
}
