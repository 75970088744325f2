//! What a team keeps in Vault and on the hub, and the checks that it has been synced.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{WatchEvent, WatchParams};
use kube::{Api, Client, ResourceExt};
use lanyard_api::condition::{self, ConditionStatus, READY};
use lanyard_api::lanyard::SyncedSecret;
use lanyard_runtime::Key;
use lanyard_sandbox::wait;
use serde_json::{Value, json};

use super::bulk::{self, Write};
use super::progress;
use crate::example;

/// The name of a team's SecretSource.
pub const SOURCE: &str = "vault";

/// The ServiceAccount that logs in to Vault.
pub const DELEGATE: &str = "lanyard-delegate";

/// So long that Vault is read again only when somebody asks.
pub const RARELY: Duration = Duration::from_hours(1);

/// How long the last statuses may take.
const LAST_WRITES: Duration = Duration::from_secs(45);

/// An item in Vault, with a SyncedSecret and a Secret of the same name.
#[derive(Clone)]
pub struct Login {
    pub key: Key,
    pub password: String,
}

/// What the operator made of one login.
pub struct Synced {
    /// The SyncedSecret, with its status.
    pub resource: SyncedSecret,
    pub secret: Secret,
}

/// The names of this many teams.
pub fn names(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("team-{number}")).collect()
}

/// An object of Lanyard's own API.
pub fn object(kind: &str, key: &Key, spec: Value) -> Value {
    json!({"apiVersion": "lanyard.dev/v1alpha1", "kind": kind, "metadata": key.metadata(), "spec": spec})
}

/// The SecretSource by which `team` reads its items at `address`, as its delegate.
pub fn source(team: &str, address: &str, interval: Duration) -> Value {
    let login = json!({"serviceAccount": {"name": DELEGATE, "mount": "jwt", "role": team}});
    let spec = json!({
        "refreshInterval": format!("{}s", interval.as_secs()),
        "vault": {"address": address, "pathPrefix": team, "auth": login},
    });
    object("SecretSource", &Key::new(team, SOURCE), spec)
}

/// The ReferenceGrant in `namespace` that opens its objects of one kind to the SyncedSecrets of `team`.
pub fn grant(namespace: &str, team: &str, (group, kind): (&str, &str)) -> Value {
    json!({
        "apiVersion": "gateway.networking.k8s.io/v1beta1",
        "kind": "ReferenceGrant",
        "metadata": {"namespace": namespace, "name": team},
        "spec": {
            "from": [{"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": team}],
            "to": [{"group": group, "kind": kind}],
        },
    })
}

/// The request that reads the item at `path` from Vault.
pub fn read(path: &str) -> Result<Write> {
    Ok(http::Request::get(format!("/v1/secret/data/{path}")).body(Vec::new())?)
}

impl Login {
    /// A login with a new password.
    pub fn new(key: Key) -> Self {
        Self { key, password: example::password() }
    }

    /// Its path in Vault, and its pairs.
    pub fn item(&self) -> (String, Value) {
        (self.key.to_string(), json!({"username": "app", "password": self.password}))
    }

    /// The SyncedSecret that asks for it.
    pub fn resource(&self) -> Value {
        let from = json!([{"sourceRef": {"name": SOURCE}, "path": self.key.name}]);
        object("SyncedSecret", &self.key, json!({"from": from}))
    }

    /// The data of its Secret.
    pub fn data(&self) -> BTreeMap<String, ByteString> {
        let pairs = [("username", "app"), ("password", &self.password)];
        pairs.map(|(key, value)| (key.to_owned(), ByteString(value.into()))).into()
    }

    fn is_in(&self, secret: &Secret) -> bool {
        secret.data == Some(self.data())
    }

    fn check(&self, resource: Option<SyncedSecret>, secret: Option<Secret>) -> Result<Synced> {
        let resource = resource.context("its SyncedSecret is gone")?;
        let status = resource.status.as_ref().context("it has no status")?;
        let ready = condition::find(&status.conditions, READY).context("it has no condition")?;
        ensure!(ready.status == ConditionStatus::True, "it is not ready: {:?}", ready.message);
        let secret = secret.context("it has no Secret")?;
        ensure!(self.is_in(&secret), "its Secret has the wrong data");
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

/// Waits until every login is ready and has the right Secret on the hub, for work that seems done.
pub async fn verified(client: &Client, logins: &[Login]) -> Result<Vec<Synced>> {
    wait::until("every Secret and status", LAST_WRITES, async || verify(client, logins).await).await
}

async fn verify(client: &Client, logins: &[Login]) -> Result<Vec<Synced>> {
    let (mut resources, mut secrets) = match logins {
        [first, rest @ ..]
            if rest.iter().all(|login| login.key.namespace == first.key.namespace) =>
        {
            let namespace = &first.key.namespace;
            tokio::try_join!(bulk::list_in(client, namespace), bulk::list_in(client, namespace))?
        }
        _ => tokio::try_join!(bulk::list(client), bulk::list(client))?,
    };
    let check = |login: &Login| {
        let synced = login.check(resources.remove(&login.key), secrets.remove(&login.key));
        synced.with_context(|| format!("{} is not synced", login.key))
    };
    logins.iter().map(check).collect()
}

/// Sees when Secrets get the data of their logins.
pub struct Arrivals {
    api: Api<Secret>,
    events: BoxStream<'static, kube::Result<WatchEvent<Secret>>>,
}

impl Arrivals {
    /// Starts to watch the Secrets of `namespace`.
    pub async fn watch(client: &Client, namespace: &str) -> Result<Self> {
        Self::on(Api::namespaced(client.clone(), namespace)).await
    }

    async fn on(api: Api<Secret>) -> Result<Self> {
        // From version 0, a watch first shows what there is.
        let events = api.watch(&WatchParams::default(), "0").await?.boxed();
        Ok(Self { api, events })
    }

    /// Waits for `logins`, and notes in `arrived` when each did, by its name.
    pub async fn of(
        &mut self,
        logins: &[Login],
        arrived: &mut HashMap<String, Instant>,
    ) -> Result<()> {
        let wanted: HashMap<_, _> = logins.iter().map(|login| (&login.key.name, login)).collect();
        while arrived.len() < wanted.len() {
            match self.events.try_next().await? {
                Some(WatchEvent::Added(secret) | WatchEvent::Modified(secret)) => {
                    let name = secret.name_any();
                    if wanted.get(&name).is_some_and(|login| login.is_in(&secret)) {
                        arrived.entry(name).or_insert_with(Instant::now);
                    }
                }
                Some(WatchEvent::Error(status)) => bail!("a watch failed: {status}"),
                Some(_) => {}
                None => *self = Self::on(self.api.clone()).await?,
            }
        }
        Ok(())
    }
}
