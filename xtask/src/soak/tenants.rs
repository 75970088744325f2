//! The manifests of the team, and of two tenants who ask for what the team has.
//!
//! The stranger and the guest make the same requests. So the guest, while it is granted, shows that
//! the stranger lacks nothing but the grants.

use anyhow::Result;
use kube::Api;
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_api::porch::{PackageVariant, PackageVariantSet};
use lanyard_runtime::Key;
use serde_json::{Value, json};

use super::marker::MARK;
use super::model::{ClusterName, FIRST_IN_CONNECT, ITEMS, PINNED, Selection, item_name};
use super::names::{GIT_USER, GUEST, STRANGER};
use super::schedule::Route;
use super::servers::documents;
use super::world::World;
use super::{conditions, idempotent};
use crate::example::{self, INVENTORY, TEAM};

/// Their SyncedSecret that reads the pinned item through the team's source.
pub const BORROWED: &str = "borrowed";
/// Their SyncedSecret that sends an item of their own to both clusters.
pub const SPREAD: &str = "spread";
/// Their variant, which goes to east. Their set goes to west.
pub const TRIAL: &str = "trial";

/// The name of the blueprint, of each set, and of the team's packages.
pub const BLUEPRINT: &str = "dns";
/// The team's OnePasswordItem, and the item that it reads.
pub const LOGIN: (&str, usize) = ("login", ITEMS - 1);
/// The team's Deployment on each cluster.
pub const APP: &str = "app";

/// Each tenant's source for its vault in Connect. OnePasswordItems look for this name.
pub const CONNECT: &str = "onepassword";

/// Applies all that no change touches.
pub async fn set_up(world: &World<'_>) -> Result<()> {
    let servers = world.servers;
    let hub = &servers.hub;
    example::git_secret(hub, GIT_USER, MARK).await?;
    let inventory = example::text("packages/inventory.yaml")?
        .replace(example::GIT_ADDRESS, servers.git.url())
        .replace(&format!("[{TEAM}]"), &format!("[{TEAM}, {STRANGER}, {GUEST}]"));
    hub.apply(&inventory).await?;
    let source = example::read("secret-source.yaml", &servers.vault)?
        .replace(servers.vault.address(), servers.network.url(Route::Vault));
    hub.apply(&source.replace("refreshInterval: 5s", "refreshInterval: 1s")).await?;
    for file in ["reference-grant.yaml", "packages/grant.yaml"] {
        hub.apply(&example::text(file)?).await?;
    }
    for site in ClusterName::ALL {
        servers.apply(site, &deployment().to_string()).await?;
    }
    for tenant in [TEAM, STRANGER, GUEST] {
        let token = servers.connect.token(&[&vault_id(tenant)]);
        hub.apply(&documents(connect_source(tenant, servers.connect.address(), &token))).await?;
        world.tokens.borrow_mut().push(token);
    }
    let login = json!({"itemPath": connect_path(TEAM, LOGIN.1)});
    hub.apply(&object("onepassword.com/v1", "OnePasswordItem", TEAM, LOGIN.0, login).to_string())
        .await?;
    hub.apply(&documents([STRANGER, GUEST].into_iter().flat_map(requests))).await
}

/// The ID and name of a tenant's vault in Connect.
pub fn vault_id(tenant: &str) -> String {
    format!("{:0<26}", tenant.replace('-', ""))
}

/// The team's SyncedSecret for `item`.
pub fn synced_secret(item: usize, selection: Selection) -> Value {
    let from = match item {
        ..FIRST_IN_CONNECT => json!({"sourceRef": {"name": "vault"}, "path": item_name(item)}),
        _ => json!({"sourceRef": {"name": CONNECT}, "path": connect_path(TEAM, item)}),
    };
    synced(TEAM, &item_name(item), from, selection)
}

/// The team's set, which publishes each change in both repositories.
pub fn set(revision: u32) -> Result<String> {
    let set = example::text("packages/set.yaml")?.replace("policy: initial", "policy: always");
    Ok(set.replace("revision: 1", &format!("revision: {revision}")))
}

/// What is injected into the packages of `site`.
pub fn description(site: ClusterName, version: u32) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": Key::new(INVENTORY, site.name()).metadata(),
        "data": {"region": site.name(), "resolver": format!("{}-{version}", site.name())},
    })
}

/// The name of the other tenants' packages.
pub fn package(tenant: &str) -> String {
    format!("{BLUEPRINT}-{tenant}")
}

/// The variant that a set makes for `package` on `site`.
pub fn child(site: ClusterName, package: &str) -> String {
    format!("{BLUEPRINT}-{}-{package}", site.name())
}

/// Gives the guest all that it asks for.
pub async fn grant(world: &World<'_>) -> Result<()> {
    let hub = &world.servers.hub;
    for file in ["reference-grant.yaml", "packages/grant.yaml"] {
        hub.apply(&example::text(file)?.replace(TEAM, GUEST)).await?;
    }
    let spec = json!({
        "from": [{"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": GUEST}],
        "to": [{"group": "lanyard.dev", "kind": "SecretSource"}],
    });
    let grant = object("gateway.networking.k8s.io/v1beta1", "ReferenceGrant", TEAM, GUEST, spec);
    hub.apply(&grant.to_string()).await
}

/// Undoes [`grant`].
pub async fn withdraw(world: &World<'_>) -> Result<()> {
    let for_packages = format!("{GUEST}-packages");
    for (namespace, name) in [(INVENTORY, GUEST), (INVENTORY, &for_packages), (TEAM, GUEST)] {
        let grants = Api::<ReferenceGrant>::namespaced(world.client(ClusterName::Hub), namespace);
        idempotent::delete(&grants, name).await?;
    }
    Ok(())
}

/// Succeeds if each request of `tenant` says that it is refused.
pub async fn is_refused(world: &World<'_>, tenant: &str) -> Result<()> {
    for name in [BORROWED, SPREAD] {
        conditions::refused::<SyncedSecret>(world, tenant, name).await?;
    }
    conditions::refused::<PackageVariant>(world, tenant, TRIAL).await?;
    if tenant == GUEST {
        conditions::refused::<PackageVariant>(
            world,
            tenant,
            &child(ClusterName::West, &package(tenant)),
        )
        .await?;
    }
    conditions::refused::<PackageVariantSet>(world, tenant, BLUEPRINT).await
}

fn requests(tenant: &str) -> [Value; 4] {
    let teams =
        json!({"sourceRef": {"namespace": TEAM, "name": "vault"}, "path": item_name(PINNED)});
    let own = json!({"sourceRef": {"name": CONNECT}, "path": connect_path(tenant, PINNED)});
    let upstream =
        json!({"namespace": INVENTORY, "repo": "blueprints", "package": BLUEPRINT, "revision": 1});
    let injectors = |site: ClusterName| json!([{"namespace": INVENTORY, "kind": "ConfigMap", "name": site.name()}]);
    let variant = json!({
        "upstream": upstream,
        "downstream": {"namespace": INVENTORY, "repo": ClusterName::East.name(), "package": package(tenant)},
        "injectors": injectors(ClusterName::East),
    });
    let west = json!({"namespace": INVENTORY, "name": ClusterName::West.name(), "packageNames": [package(tenant)]});
    let set = json!({
        "upstream": upstream,
        "targets": [{"repositories": [west], "template": {"injectors": injectors(ClusterName::West)}}],
    });
    [
        synced(tenant, BORROWED, teams, Selection::Hub),
        synced(tenant, SPREAD, own, Selection::Everywhere),
        object("config.porch.kpt.dev/v1alpha1", "PackageVariant", tenant, TRIAL, variant),
        object("config.porch.kpt.dev/v1alpha2", "PackageVariantSet", tenant, BLUEPRINT, set),
    ]
}

fn synced(tenant: &str, name: &str, from: Value, selection: Selection) -> Value {
    let mut spec = json!({"from": [from]});
    if selection != Selection::Hub {
        let sites = ClusterName::REMOTE
            .into_iter()
            .filter(|site| selection.covers(*site))
            .map(ClusterName::name);
        let among = json!({"key": "site", "operator": "In", "values": Vec::from_iter(sites)});
        spec["clusters"] =
            json!({"namespace": INVENTORY, "selector": {"matchExpressions": [among]}});
    }
    object("lanyard.dev/v1alpha1", "SyncedSecret", tenant, name, spec)
}

fn connect_source(tenant: &str, address: &str, token: &str) -> [Value; 2] {
    let metadata = Key::new(tenant, CONNECT).metadata();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": token}});
    let connect = json!({"address": address, "tokenSecretRef": {"name": CONNECT}});
    let spec = json!({"refreshInterval": "1s", "onePasswordConnect": connect});
    [secret, object("lanyard.dev/v1alpha1", "SecretSource", tenant, CONNECT, spec)]
}

fn connect_path(tenant: &str, item: usize) -> String {
    format!("vaults/{}/items/{}", vault_id(tenant), item_name(item))
}

fn deployment() -> Value {
    let container =
        json!({"name": APP, "image": APP, "envFrom": [{"secretRef": {"name": item_name(PINNED)}}]});
    let spec = json!({
        "selector": {"matchLabels": {"app": APP}},
        "template": {"metadata": {"labels": {"app": APP}}, "spec": {"containers": [container]}},
    });
    let mut deployment = object("apps/v1", "Deployment", TEAM, APP, spec);
    deployment["metadata"]["annotations"] = json!({"lanyard.dev/auto-restart": "true"});
    deployment
}

fn object(api_version: &str, kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    let metadata = Key::new(namespace, name).metadata();
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}
