//! `lanyard cluster list`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::credential::{self, Credential};
use lanyard_access::enrolment::{MANAGER, Stored, parse_name};
use lanyard_access::manager::{check_credential, profile_of};
use lanyard_access::{BUILT_IN, Pin, Route};
use lanyard_api::condition::{self, Condition, ConditionStatus};
use lanyard_api::multicluster::{
    AccessProvider, CONTROL_PLANE_HEALTHY, CREDENTIAL_RENEWED, ClusterProfile, MANAGER_LABEL,
};
use lanyard_runtime::{Key, Problem, Reason};
use serde::Serialize;

use super::hub::{Hub, HubArgs};
use crate::install::wanted::commas;
use crate::output::{self, Format};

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
    /// `OK`, `Plugin`, or the reason that the operator would give.
    status: String,
    message: Option<String>,
    /// The condition `ControlPlaneHealthy`, as the profile's manager last wrote it.
    health: Option<Condition>,
    version: Option<String>,
    /// The condition `CredentialRenewed`, while it is false.
    renewal_failure: Option<Condition>,
}

/// Prints what the hub knows. No other cluster is called.
pub async fn list(args: ListArgs) -> Result<()> {
    let hub = args.hub.open().await?;
    let only = args.inventory.map(|asked| hub.inventory(Some(asked))).transpose()?;
    let mut rows = observe(&hub).await?;
    rows.retain(|row| only.as_ref().is_none_or(|only| *only == row.inventory));
    Ok(output::line(match args.output {
        Format::Json => serde_json::to_string_pretty(&rows)?,
        Format::Table if rows.is_empty() => {
            "No clusters; add one with `lanyard cluster add`.".into()
        }
        Format::Table => table(&rows),
    })?)
}

async fn observe(hub: &Hub) -> Result<Vec<Row>> {
    let secrets = hub.credentials().await?;
    // A credential whose profile is missing still opens its cluster, so it is shown too.
    let orphans = secrets.iter().filter_map(|it| Some((profile_of(it, &hub.inventories)?, it)));
    let mut rows =
        BTreeMap::from_iter(orphans.map(|(key, it)| (key.clone(), Row::orphan(key, it))));
    let labelled = BTreeMap::from_iter(secrets.into_iter().map(|it| (it.name_any(), it)));
    for profile in hub.profiles().await? {
        let own = |route: Route| {
            route.namespace(&hub.instance.namespace, &[]).map(drop).map(|()| route.clone())
        };
        let row = match Route::of(&profile).and_then(own) {
            Ok(route) => match labelled.get(&route.credential) {
                Some(secret) => Row::routed(&profile, &route, Some(secret)),
                None => Row::routed(&profile, &route, hub.secret_of(&route).await?.as_ref()),
            },
            Err(_) if needs_plugin(&profile) => {
                Row { status: "Plugin".to_owned(), ..Row::of(&profile) }
            }
            Err(problem) => Row::of(&profile).failing(&problem),
        };
        rows.insert(Key::of(&profile), row);
    }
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

    /// A profile with a built-in provider, judged as the operator judges it before it connects.
    fn routed(profile: &ClusterProfile, route: &Route, secret: Option<&Secret>) -> Self {
        let missing = || {
            Problem::new(
                Reason::CredentialUnavailable,
                "there is no such Secret; run `lanyard cluster add`",
            )
        };
        let released = secret.ok_or_else(missing).and_then(|it| route.inspect(it));
        let row = Self {
            server: Some(route.endpoint.server.clone()),
            expires: released.as_ref().ok().and_then(|it| it.expires),
            ..Self::of(profile).with_rights(secret)
        };
        match released.and_then(|it| it.valid_at(Timestamp::now())) {
            Ok(_) => row,
            Err(problem) => row.failing(&problem.about(format!("credential {}", route.credential))),
        }
    }

    fn orphan(profile: Key, secret: &Secret) -> Self {
        let message = "a credential is stored, but the instance reads no such profile; start the \
                       operator, or run `lanyard cluster add` again or `lanyard cluster remove`";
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
        row.with_rights(Some(secret)).failing(
            &unpublishable.unwrap_or_else(|| Problem::new(Reason::InvalidProfile, message)),
        )
    }

    fn with_rights(self, secret: Option<&Secret>) -> Self {
        let namespaces = secret.and_then(Stored::read).map(|it| it.namespaces).unwrap_or_default();
        Self {
            namespaces,
            allow_restarts: secret.is_some_and(|it| credential::allows_restarts(it.annotations())),
            ..self
        }
    }

    fn failing(self, problem: &Problem) -> Self {
        Self { status: problem.reason.to_string(), message: Some(problem.to_string()), ..self }
    }

    /// What the table has no room for.
    fn notes(&self) -> impl Iterator<Item = String> {
        let said = |condition: &Condition| condition.message.clone();
        let unhealthy = self.health.as_ref().filter(|it| it.status != ConditionStatus::True);
        let renewal =
            self.renewal_failure.as_ref().and_then(said).map(|it| format!("renewal fails: {it}"));
        let notes =
            self.message.clone().or_else(|| unhealthy.and_then(said)).into_iter().chain(renewal);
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
        + &rows.iter().flat_map(Row::notes).collect::<String>()
}
