//! The logins that are synced, and the check that they were.

use std::collections::BTreeMap;
use std::iter::repeat_with;

use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use lanyard_api::condition::{self, ConditionStatus, READY};
use lanyard_runtime::Key;
use lanyard_sandbox::connect::Item;

use super::resource::{OnePasswordItem, Spec};
use crate::bench::bulk::list;
use crate::bench::progress;

/// The name of the one vault.
pub const VAULT: &str = "production";

/// How many namespaces share the logins.
pub const NAMESPACES: usize = 10;

/// An item in the vault, with a `OnePasswordItem` and a Secret of the same name.
pub struct Login {
    key: Key,
    username: String,
    password: String,
    website: String,
}

/// What the operator made of one login.
pub struct Synced {
    /// The resource, with its status.
    pub resource: OnePasswordItem,
    pub secret: Secret,
}

/// The name of the namespace for the object with this number.
pub fn namespace(number: usize) -> String {
    format!("team-{}", number % NAMESPACES)
}

impl Login {
    /// The login with this number, and a random password.
    pub fn new(number: usize) -> Self {
        let name = format!("service-{number}");
        Self {
            username: format!("{name}@example.com"),
            password: repeat_with(fastrand::alphanumeric).take(32).collect(),
            website: format!("https://{name}.example.com"),
            key: Key::new(namespace(number), name),
        }
    }

    /// The login as an item in Connect.
    pub fn item(&self) -> Item {
        Item::new(&self.key.name)
            .field("username", &self.username)
            .field("password", &self.password)
            .field("notesPlain", "")
            .url("website", &self.website, true)
    }

    /// The resource that asks for it.
    pub fn resource(&self) -> OnePasswordItem {
        let item_path = format!("vaults/{VAULT}/items/{}", self.key.name);
        let resource = OnePasswordItem::new(&self.key.name, Spec { item_path });
        OnePasswordItem { metadata: self.key.metadata(), ..resource }
    }

    fn data(&self) -> BTreeMap<String, ByteString> {
        [("username", &self.username), ("password", &self.password), ("website", &self.website)]
            .map(|(key, value)| (key.to_owned(), ByteString(value.clone().into_bytes())))
            .into()
    }

    fn check(&self, resource: Option<OnePasswordItem>, secret: Option<Secret>) -> Result<Synced> {
        let resource = resource.context("its OnePasswordItem is gone")?;
        let status = resource.status.as_ref().context("it has no status")?;
        let ready = condition::find(&status.conditions, READY).context("it has no condition")?;
        ensure!(ready.status == ConditionStatus::True, "it is not ready: {:?}", ready.message);
        let secret = secret.context("it has no Secret")?;
        ensure!(secret.data == Some(self.data()), "its Secret has the wrong data");
        Ok(Synced { resource, secret })
    }
}

impl Synced {
    /// The revision of the later of its two writes.
    pub fn revision(&self) -> Result<u64> {
        let [status, secret] = [&self.resource.metadata, &self.secret.metadata]
            .map(|metadata| progress::parse(metadata.resource_version.as_deref()));
        Ok(status?.max(secret?))
    }
}

/// Fails unless every login is ready and has the right Secret.
pub async fn verify(client: &Client, logins: &[Login]) -> Result<Vec<Synced>> {
    let (mut resources, mut secrets) = tokio::try_join!(list(client), list(client))?;
    let check = |login: &Login| {
        let synced = login.check(resources.remove(&login.key), secrets.remove(&login.key));
        synced.with_context(|| format!("{} is not synced", login.key))
    };
    logins.iter().map(check).collect()
}
