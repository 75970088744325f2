//! `lanyard cluster list`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::enrolment::{MANAGER, Stored, allows_restarts, parse_name};
use lanyard_access::{Pin, Route, credential};
use lanyard_api::multicluster::{ClusterProfile, MANAGER_LABEL};
use lanyard_runtime::{Key, Problem, Reason};
use serde::Serialize;

use super::hub::{Hub, HubArgs};
use super::joined;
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
    /// `OK`, or the reason that the operator would give.
    status: String,
    message: Option<String>,
}

/// Prints what the hub knows. No other cluster is called.
pub async fn list(args: ListArgs) -> Result<()> {
    let hub = args.hub.open().await?;
    let only = args.inventory.map(|asked| hub.inventory(Some(asked))).transpose()?;
    let mut rows = observe(&hub).await.context("on the hub")?;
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
    let orphans = secrets.iter().filter_map(Stored::read);
    let mut rows = BTreeMap::from_iter(orphans.map(|it| (it.profile.clone(), Row::orphan(it))));
    let labelled = BTreeMap::from_iter(secrets.into_iter().map(|it| (it.name_any(), it)));
    for inventory in &hub.inventories {
        for profile in hub.kube.list::<ClusterProfile>(Some(inventory), "").await? {
            let secret = match Route::of(&profile).map(|route| route.credential) {
                Ok(name) if labelled.contains_key(&name) => labelled.get(&name).cloned(),
                Ok(name) => hub.kube.get(&Key::new(&hub.instance.namespace, name)).await?,
                Err(_) => None,
            };
            rows.insert(Key::of(&profile), Row::of(&profile, secret.as_ref()));
        }
    }
    Ok(rows.into_values().collect())
}

impl Row {
    fn of(profile: &ClusterProfile, secret: Option<&Secret>) -> Self {
        let stored = secret.and_then(Stored::read);
        let expires = stored.as_ref().map(|stored| stored.expires);
        let problem = check(profile, secret, expires).err();
        let mut labels = profile.labels().clone();
        labels.remove(MANAGER_LABEL);
        Self {
            name: profile.name_any(),
            inventory: profile.namespace().unwrap_or_default(),
            manager: profile.spec.cluster_manager.name.clone(),
            server: server(profile),
            labels,
            namespaces: stored.map(|stored| stored.namespaces).unwrap_or_default(),
            allow_restarts: secret.is_some_and(allows_restarts),
            expires,
            status: problem.as_ref().map_or("OK".to_owned(), |it| it.reason.to_string()),
            message: problem.map(|problem| problem.to_string()),
        }
    }

    fn orphan(stored: Stored) -> Self {
        let message = "a token is stored, but the instance reads no such profile; run `lanyard \
                       cluster add` again, or `lanyard cluster remove`";
        Self {
            name: stored.profile.name,
            inventory: stored.profile.namespace,
            manager: MANAGER.to_owned(),
            server: Some(stored.endpoint.server),
            namespaces: stored.namespaces,
            allow_restarts: stored.allow_restarts,
            expires: Some(stored.expires),
            status: Reason::InvalidProfile.to_string(),
            message: Some(message.to_owned()),
            ..Self::default()
        }
    }
}

/// The operator's own checks before it connects, and the token's expiry.
fn check(
    profile: &ClusterProfile,
    secret: Option<&Secret>,
    expires: Option<Timestamp>,
) -> Result<(), Problem> {
    let route = Route::of(profile)?;
    let about = |problem: Problem| problem.about(format!("credential {}", route.credential));
    let again =
        |reason, why| about(Problem::new(reason, format!("{why}; run `lanyard cluster add`")));
    let secret =
        secret.ok_or_else(|| again(Reason::CredentialUnavailable, "there is no such Secret"))?;
    Pin::read(secret.annotations()).and_then(|pin| pin.admit(&route.endpoint)).map_err(about)?;
    route.config(credential::token(secret).map_err(about)?)?;
    if expires.is_some_and(|expires| expires <= Timestamp::now()) {
        return Err(again(Reason::CredentialRejected, "its token has expired"));
    }
    Ok(())
}

/// The address that the operator would call, or else the first that the profile offers.
fn server(profile: &ClusterProfile) -> Option<String> {
    Route::of(profile).ok().map(|route| route.endpoint.server).or_else(|| {
        let status = profile.status.as_ref()?;
        let mut providers = status.access_providers.iter().chain(&status.credential_providers);
        providers.find_map(|provider| Some(provider.cluster.as_ref()?.server.clone()))
    })
}

fn table(rows: &[Row]) -> String {
    let mut table = Table::new();
    let header = [
        "NAME",
        "INVENTORY",
        "MANAGER",
        "SERVER",
        "LABELS",
        "NAMESPACES",
        "RESTARTS",
        "EXPIRES",
        "STATUS",
    ];
    table.load_style(presets::NOTHING).set_header(header);
    for row in rows {
        let cells = [
            row.name.clone(),
            row.inventory.clone(),
            row.manager.clone(),
            joined(&row.server),
            joined(row.labels.iter().map(|(key, value)| format!("{key}={value}"))),
            joined(&row.namespaces),
            if row.allow_restarts { "yes" } else { "no" }.to_owned(),
            joined(row.expires),
            row.status.clone(),
        ];
        table.add_row(cells.map(|cell| if cell.is_empty() { "-".to_owned() } else { cell }));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    let notes = rows.iter().filter_map(|Row { inventory, name, message, .. }| {
        Some(format!("\n\n{inventory}/{name}: {}", message.as_ref()?))
    });
    table.trim_fmt() + &notes.collect::<String>()
}
