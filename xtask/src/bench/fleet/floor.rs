//! The least that a delivery needs: one read of Vault, and one write of each copy.
//!
//! The floor has Secrets of its own, since the operator would undo a change to the real ones.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use lanyard_runtime::Key;
use lanyard_sandbox::Method;
use tokio::task::spawn_blocking;

use super::copies;
use super::rig::Rig;
use crate::bench::bulk;
use crate::bench::plain::{self, Caller};
use crate::example::{ITEM, TEAM};

/// Times the writing of `password` to new Secrets named after `names`, each with its profile's
/// token and on a connection that is already open, as the operator's are.
pub async fn time(rig: &Rig, names: &[String], password: &str) -> Result<Duration> {
    let run = fastrand::u32(..);
    let names: Vec<_> = names.iter().map(|name| format!("floor-{run}-{name}")).collect();
    let mut writes = Vec::new();
    for (profile, name) in names.iter().enumerate() {
        let caller = Caller::new(rig.member(profile), &rig.tokens[profile])?;
        let mut connection = caller.connect()?;
        connection.send(&caller.encode(&bulk::create(&secret(name, "old"))?)?)?;

        let body = serde_json::to_vec(&secret(name, password))?;
        let write =
            bulk::requests::<Secret>(Some(TEAM)).replace(name, &PostParams::default(), body);
        writes.push((connection, caller.encode(&write?)?));
    }
    let change = async {
        rig.vault.request(Method::GET, &format!("secret/data/{TEAM}/{ITEM}"), None).await?;
        // The jobs only borrow, so that no connection closes while others write.
        spawn_blocking(move || {
            plain::at_once(writes.iter_mut().map(|(line, request)| || line.send(request)))
        })
        .await?
    };
    copies::time(rig, &names, password, change).await
}

fn secret(name: &str, password: &str) -> Secret {
    let pairs = [("username", "app"), ("password", password)];
    Secret {
        metadata: Key::new(TEAM, name).metadata(),
        string_data: Some(pairs.map(|(key, value)| (key.into(), value.into())).into()),
        ..Secret::default()
    }
}
