//! Timing a change by watching its copies, alike for the operator and for the floor.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, ResourceExt};
use tokio::time::timeout;

use super::rig::{PATIENCE, Rig, SERVERS};
use crate::example::TEAM;

/// The time from the start of `change` until every copy holds `password`.
///
/// `names` has a name for each copy, in the order of the profiles whose servers hold them.
pub async fn time(
    rig: &Rig,
    names: &[String],
    password: &str,
    change: impl Future<Output = Result<()>>,
) -> Result<Duration> {
    let mut watches = Vec::new();
    for (server, member) in rig.members.iter().enumerate() {
        let api = Api::<Secret>::namespaced(member.client()?, TEAM);
        let now = api.list_metadata(&ListParams::default().limit(1)).await?.metadata;
        let now = now.resource_version.context("a list has no resource version")?;
        let watch = api.watch(&WatchParams::default(), &now).await?;
        watches.push(watch.map_ok(move |event| (server, event)).boxed());
    }
    let mut events = stream::select_all(watches);
    let mut stale: HashSet<_> = (0..SERVERS).cycle().zip(names.iter().cloned()).collect();

    let started = Instant::now();
    let arrival = async {
        while !stale.is_empty() {
            match events.try_next().await?.context("the watches ended")? {
                (server, WatchEvent::Modified(secret)) if holds(&secret, password) => {
                    stale.remove(&(server, secret.name_any()));
                }
                (_, WatchEvent::Error(status)) => bail!("a watch failed: {status}"),
                _ => {}
            }
        }
        Ok(started.elapsed())
    };
    let both = timeout(PATIENCE, async { tokio::try_join!(change, arrival) }).await;
    let ((), time) = both.with_context(|| format!("{} copies are stale", stale.len()))??;
    Ok(time)
}

fn holds(secret: &Secret, password: &str) -> bool {
    let value = secret.data.as_ref().and_then(|data| data.get("password"));
    value.is_some_and(|value| value.0 == password.as_bytes())
}
