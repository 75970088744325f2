//! One idle poll of one store.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::DeleteParams;
use lanyard_api::lanyard::SecretSource;
use lanyard_runtime::Key;
use lanyard_sandbox::tokens::Issuer;
use lanyard_sandbox::wait;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::store::{Store, Tally};
use crate::bench::rig::Rig;
use crate::bench::running::Running;
use crate::bench::{bulk, team};
use crate::example;

/// How many secrets the store has.
pub const COUNT: usize = 1000;

/// The entries of one SyncedSecret. With few objects, the first sync is soon over.
const ENTRIES: usize = 50;

const SOURCE: &str = "cloud";

/// Long enough that one poll ends well before the next begins.
const INTERVAL: &str = "3s";

/// How often the count of polls is looked at.
const GLANCE: Duration = Duration::from_millis(50);

pub struct Figures {
    pub idle: Tally,
    pub hourly_reads: usize,
    /// What the operator has counted of the same poll.
    pub in_metric: usize,
    /// The values that were read up to the end of the first sync, each with a call.
    pub first_reads: usize,
}

/// The counts at the end of a poll.
struct Counts {
    server: Tally,
    hourly_reads: usize,
    in_metric: usize,
}

/// Syncs the secrets, watches one poll, and checks that such polls notice a change. No other source
/// may be polled meanwhile, so this one is deleted afterwards.
pub async fn idle_poll(rig: &Rig<'_>, operator: &Running, store: Store<'_>) -> Result<Figures> {
    let namespace = store.team();
    let mut passwords =
        BTreeMap::from_iter((0..COUNT).map(|number| (path(number), example::password())));
    for (path, password) in &passwords {
        put(store, path, password).await?;
    }
    rig.add_teams(&[namespace.as_str()]).await?;
    let mut spec = store.admit(&Issuer::of(rig.hub)?).await?;
    spec["refreshInterval"] = INTERVAL.into();
    let (source, start) =
        (team::object("SecretSource", &Key::new(&namespace, SOURCE), spec), store.tally());
    rig.create([source].into_iter().chain(synced_secrets(&namespace))).await?;
    delivered(rig, &namespace, &passwords).await?;
    let first_reads = store.tally().since(start).values;

    let before = end_of_poll(operator, store).await?;
    let after = end_of_poll(operator, store).await?;

    let (changed, password) = (path(COUNT - 1), example::password());
    put(store, &changed, &password).await?;
    passwords.insert(changed, password);
    delivered(rig, &namespace, &passwords).await?;
    let sources = Api::<SecretSource>::namespaced(rig.admin.clone(), &namespace);
    sources.delete(SOURCE, &DeleteParams::default()).await?;
    Ok(Figures {
        idle: after.server.since(before.server),
        hourly_reads: after.hourly_reads - before.hourly_reads,
        in_metric: after.in_metric - before.in_metric,
        first_reads,
    })
}

fn path(number: usize) -> String {
    format!("service-{number}")
}

/// The value is a JSON object whose one member has the secret's own name, so no two keys collide.
async fn put(store: Store<'_>, path: &str, password: &str) -> Result<()> {
    store.put(path, &json!({path: password}).to_string()).await
}

fn synced_secrets(namespace: &str) -> Vec<Value> {
    let entry = |number: usize| json!({"sourceRef": {"name": SOURCE}, "path": path(number), "extract": true});
    let object = |first: usize| {
        let from = Vec::from_iter((first..COUNT.min(first + ENTRIES)).map(entry));
        team::object(
            "SyncedSecret",
            &Key::new(namespace, format!("from-{first}")),
            json!({"from": from}),
        )
    };
    (0..COUNT).step_by(ENTRIES).map(object).collect()
}

/// Waits until the Secrets of `namespace` together hold the `passwords`.
async fn delivered(
    rig: &Rig<'_>,
    namespace: &str,
    passwords: &BTreeMap<String, String>,
) -> Result<()> {
    wait::until("every Secret", rig.subject.patience, async || {
        let secrets = bulk::list_in::<Secret>(&rig.admin, namespace).await?;
        let data: BTreeMap<String, ByteString> =
            secrets.into_values().flat_map(|secret| secret.data.unwrap_or_default()).collect();
        let is_there =
            |key: &str, password: &str| data.get(key).is_some_and(|it| it.0 == password.as_bytes());
        let missing = passwords.iter().filter(|(key, password)| !is_there(key, password)).count();
        ensure!(missing == 0, "{missing} values are missing or wrong");
        Ok(())
    })
    .await
}

/// Waits until the operator next counts a poll.
async fn end_of_poll(operator: &Running, store: Store<'_>) -> Result<Counts> {
    const POLLS: &str = "lanyard_source_polls_total";
    const CALLS: &str = "lanyard_store_calls_total";
    let polls = total(&operator.metrics().await?, POLLS, "");
    loop {
        sleep(GLANCE).await;
        let page = operator.metrics().await?;
        if total(&page, POLLS, "") > polls {
            let (hourly_reads, in_metric) =
                (total(&page, CALLS, "\"hourly_read\""), total(&page, CALLS, ""));
            return Ok(Counts { server: store.tally(), hourly_reads, in_metric });
        }
    }
}

/// The sum of the series of `counter` that have `label`.
fn total(page: &str, counter: &str, label: &str) -> usize {
    let series = page.lines().filter(|line| line.starts_with(counter) && line.contains(label));
    series.filter_map(|line| line.rsplit(' ').next()?.parse::<usize>().ok()).sum()
}
