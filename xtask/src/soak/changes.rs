//! Making the schedule's changes, as users whose servers come and go.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::Patch;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_api::liqo::{Amount, ResourceSlice};
use lanyard_peering::names;
use lanyard_sandbox::connect::Item;
use lanyard_sandbox::git;
use serde_json::json;

use super::idempotent::{delete, unless_absent};
use super::marker::{KEY, Marker};
use super::mistakes;
use super::model::{Change, ClusterName, FIRST_IN_CONNECT, Model, PINNED, item_name, slice_name};
use super::names::{GUEST, PROVIDER, STRANGER};
use super::progress::say;
use super::retry::persist;
use super::schedule::{self, Phase};
use super::tenants::{self, BLUEPRINT};
use super::world::World;
use crate::example::TEAM;
use crate::{checkout, slice};

/// The blueprint's file that differs between revisions.
pub const RELEASE_FILE: &str = "release.yaml";

/// Changes in one lane keep their order. One that waits for a server holds up no other lane.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    Item(usize),
    Secrets(ClusterName),
    Requests,
    Packages,
    Slices,
    Grants,
    Mistakes,
}

/// Makes the changes of `phase`.
pub async fn make(world: &World<'_>, phase: &Phase) -> Result<()> {
    schedule::follow(&phase.changes, lane, async |change| {
        world.model.update(|model| model.after(change));
        let model = world.model.get();
        if change == Change::Rotate(PINNED) {
            world.rotated.set(Some(Timestamp::now()));
        }
        persist(&format!("{change:?}"), async || write(world, change, &model).await).await?;
        if change == Change::Grant(false) {
            persist("the refusal", async || tenants::is_refused(world, GUEST).await).await?;
            world.model.update(|model| Model { withdrawn_at: Some(model.versions), ..model });
        }
        if let Change::Grant(given) = change {
            say(format!("{GUEST} {} its grants", if given { "has" } else { "has lost" }));
        }
        Ok(())
    })
    .await
}

/// Brings what `change` is about in line with `model`. It can be repeated, as it must be when a
/// server dies before it answers.
pub async fn write(world: &World<'_>, change: Change, model: &Model) -> Result<()> {
    let (hub, on_hub) = (&world.servers.hub, world.client(ClusterName::Hub));
    let secrets = |site| Api::<Secret>::namespaced(world.client(site), TEAM);
    match change {
        Change::Rotate(item) => rotate(world, item, model.versions.items[item]).await,
        Change::Place(item, Some(selection)) => {
            hub.apply(&tenants::synced_secret(item, selection).to_string()).await
        }
        Change::Place(item, None) => {
            delete(&Api::<SyncedSecret>::namespaced(on_hub, TEAM), &item_name(item)).await
        }
        Change::Edit(item, site) => {
            let edit = Patch::Merge(json!({"stringData": {KEY: "edited"}}));
            unless_absent(secrets(site).patch(&item_name(item), &Default::default(), &edit).await)
        }
        Change::Delete(item, site) => delete(&secrets(site), &item_name(item)).await,
        Change::Describe(site) => {
            let version = model.versions.descriptions[site as usize];
            hub.apply(&tenants::description(site, version).to_string()).await
        }
        Change::Release => {
            release(world, model.revision)?;
            hub.apply(&tenants::set(model.revision)?).await
        }
        Change::Slice(index, Some(cpu)) => {
            let mut slice = slice::request(PROVIDER, &slice_name(index));
            slice.spec.resources.insert("cpu".into(), Amount::Text(cpu.to_string()));
            hub.apply(&serde_json::to_string(&slice)?).await
        }
        Change::Slice(index, None) => {
            let slices =
                Api::<ResourceSlice>::namespaced(on_hub, &names::tenant_namespace(PROVIDER));
            delete(&slices, &slice_name(index)).await
        }
        Change::Grant(true) => tenants::grant(world).await,
        Change::Grant(false) => tenants::withdraw(world).await,
        Change::Mistake(mistake) => mistakes::make_only(world, mistake).await,
    }
}

/// The line of [`RELEASE_FILE`] that tells a revision.
pub fn release_line(revision: u32) -> String {
    format!("  release: r{revision}\n")
}

fn lane(change: Change) -> Lane {
    match change {
        Change::Rotate(item) => Lane::Item(item),
        Change::Edit(_, site) | Change::Delete(_, site) => Lane::Secrets(site),
        Change::Place(..) => Lane::Requests,
        Change::Describe(_) | Change::Release => Lane::Packages,
        Change::Slice(..) => Lane::Slices,
        Change::Grant(_) => Lane::Grants,
        Change::Mistake(_) => Lane::Mistakes,
    }
}

async fn rotate(world: &World<'_>, item: usize, version: u32) -> Result<()> {
    let value = |owner| Marker::new(owner, item, version).to_string();
    let put = |owner| {
        let login = Item::new(item_name(item)).field(KEY, value(owner));
        world.servers.connect.put(&tenants::vault_id(owner), &login);
    };
    if item == PINNED {
        [STRANGER, GUEST].into_iter().for_each(put);
    }
    if item >= FIRST_IN_CONNECT {
        put(TEAM);
        return Ok(());
    }
    let path = format!("{TEAM}/{}", item_name(item));
    world.servers.vault.put("secret", &path, &json!({KEY: value(TEAM)})).await
}

fn release(world: &World<'_>, revision: u32) -> Result<()> {
    let (blueprints, tag) =
        (world.servers.repository(ClusterName::Hub), format!("{BLUEPRINT}/v{revision}"));
    if blueprints.refs()?.contains_key(&format!("refs/tags/{tag}")) {
        return Ok(());
    }
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: release\ndata:\n";
    let text = format!("{head}{}", release_line(revision));
    let mut files =
        git::Change::folder(BLUEPRINT, &checkout::root().join("examples/packages/dns"))?;
    files.push(git::Change::write(&format!("{BLUEPRINT}/{RELEASE_FILE}"), text));
    blueprints.tag(&tag, &blueprints.commit("main", None, "Release the blueprint", &files)?)
}
