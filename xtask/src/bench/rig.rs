//! A hub with Lanyard installed for all namespaces, and a Vault that trusts it.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::stream::{self, StreamExt, TryStreamExt};
use kube::Client;
use kube::api::{Patch, PatchParams};
use lanyard_runtime::{Key, Kind};
use lanyard_sandbox::{Cluster, Instance, Vault};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::audit::{self, Traffic};
use super::bulk::{self, WIDTH, Write};
use super::plain::{Batch, Caller};
use super::team::{self, DELEGATE, Login};
use crate::example::{self, HUB_ID, INSTANCE, INVENTORY};

/// What is measured, and how.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub binary: &'a Path,
    /// How long any one step may take.
    pub patience: Duration,
    /// How often to time one change.
    pub changes: usize,
}

/// The servers of one measurement.
pub struct Rig<'a> {
    pub subject: Subject<'a>,
    pub hub: &'a Cluster,
    /// A client with the permissions of the hub's administrator.
    pub admin: Client,
    pub vault: Vault,
    pub instance: Instance<'a>,
    /// What the operator gets beside the flags of `install`.
    pub run_flags: Vec<String>,
}

/// Starts a hub. Controllers would only add the same work to the operator's time and to the floor's.
pub async fn hub() -> Result<Cluster> {
    Cluster::builder("hub").audit_log().without_controllers().start().await
}

impl<'a> Rig<'a> {
    /// Installs Lanyard on `hub` with any further scope `flags`, and starts Vault.
    pub async fn new(subject: Subject<'a>, hub: &'a Cluster, flags: &[&str]) -> Result<Self> {
        example::namespaces(hub, &[INVENTORY]).await?;
        let scope = [&["--hub-id", HUB_ID, "--inventory-namespaces", INVENTORY], flags].concat();
        let (instance, vault) = tokio::try_join!(
            Instance::install(subject.binary, hub, INSTANCE, &scope),
            Vault::start()
        )?;
        vault.trust_cluster("jwt", hub).await?;
        Ok(Self { subject, hub, admin: hub.client()?, vault, instance, run_flags: Vec::new() })
    }

    /// Gives each team a namespace, and a delegate that may read its items.
    pub async fn add_teams(&self, teams: &[impl AsRef<str>]) -> Result<()> {
        let teams = || teams.iter().map(AsRef::as_ref);
        let core =
            |kind, key: Key| json!({"apiVersion": "v1", "kind": kind, "metadata": key.metadata()});
        self.create(teams().map(|team| core("Namespace", Key::cluster_scoped(team)))).await?;
        self.create(teams().map(|team| core("ServiceAccount", Key::new(team, DELEGATE)))).await?;
        let admit = |team| example::admit(&self.vault, team);
        stream::iter(teams()).map(Ok).try_for_each_concurrent(WIDTH, admit).await
    }

    /// Creates `objects` on the hub, several at once.
    pub async fn create(&self, objects: impl IntoIterator<Item = Value>) -> Result<()> {
        let caller = Caller::of_kubeconfig(self.hub.kubeconfig()).await?;
        send(caller, Vec::from_iter(objects), |object| bulk::create_any(&object)).await
    }

    /// Writes items to Vault, each a path and its pairs.
    pub async fn put(&self, items: impl IntoIterator<Item = (String, Value)>) -> Result<()> {
        let caller = Caller::of_vault(&self.vault, Some(self.vault.root_token()))?;
        send(caller, Vec::from_iter(items), |(path, pairs)| {
            let request = http::Request::post(format!("/v1/secret/data/{path}"));
            Ok(request.body(format!(r#"{{"data":{pairs}}}"#).into_bytes())?)
        })
        .await
    }

    /// Gives `logins` new passwords, in Vault too.
    pub async fn rotate(&self, logins: &mut [Login]) -> Result<()> {
        logins.iter_mut().for_each(|login| login.password = example::password());
        self.put(logins.iter().map(Login::item)).await
    }

    /// Merges `changes` into an object on the hub.
    pub async fn patch<K: Kind>(&self, key: &Key, changes: Value) -> Result<()> {
        let requests = bulk::requests::<K>(Some(&key.namespace));
        let write = requests.patch(&key.name, &PatchParams::default(), &Patch::Merge(changes))?;
        self.admin.request_text(write).await?;
        Ok(())
    }

    /// Asks the operator to read now what an object reads. Returns how long the asking took.
    pub async fn refresh<K: Kind>(&self, key: &Key) -> Result<Duration> {
        let annotations = json!({"lanyard.dev/refresh": fastrand::u64(..).to_string()});
        let started = Instant::now();
        self.patch::<K>(key, json!({"metadata": {"annotations": annotations}})).await?;
        Ok(started.elapsed())
    }

    /// Does `work`, and counts the operator's requests to the hub meanwhile.
    pub async fn counting<T>(&self, work: impl Future<Output = Result<T>>) -> Result<(T, Traffic)> {
        audit::count(self.hub, &self.instance.user(), work).await
    }

    /// A plain client with the operator's identity, so that its writes meet the same checks.
    pub async fn as_operator(&self) -> Result<Caller> {
        let (namespace, name) = (self.instance.namespace(), self.instance.name());
        Caller::new(self.hub, &self.hub.service_account_token(namespace, name, &[]).await?)
    }

    /// The time of one read of `login` from Vault, by a plain client on an open connection.
    pub fn time_read(&self, login: &Login) -> Result<Duration> {
        let caller = Caller::of_vault(&self.vault, Some(self.vault.root_token()))?;
        let read = caller.encode(&team::read(&login.key.to_string())?)?;
        let mut connection = caller.connect()?;
        let started = Instant::now();
        connection.send(&read)?;
        Ok(started.elapsed())
    }
}

/// On other threads, so that this one is free to see what happens meanwhile.
async fn send<T: Send + 'static>(
    caller: Caller,
    subjects: Vec<T>,
    write: fn(T) -> Result<Write>,
) -> Result<()> {
    spawn_blocking(move || {
        Batch::by(caller, &subjects.into_iter().map(write).collect::<Result<Vec<_>>>()?)?.send()
    })
    .await?
}
