//! The least that any operator must do: log in for each team, read each item once, and write each
//! Secret and each status once.
//!
//! It works on twins of the operator's objects, which is quicker than deleting those.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::api::PostParams;
use kube::core::PartialObjectMeta;
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_runtime::Key;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use crate::bench::bulk::{self, WIDTH, Write};
use crate::bench::plain::{self, Caller, Connection};
use crate::bench::rig::Rig;
use crate::bench::team::{self, DELEGATE, Login, SOURCE, Synced};
use crate::proc;

/// What the bare requests took.
pub struct Floor {
    /// From the first request to the last reply.
    pub time: Duration,
    /// The client's processor time.
    pub cpu_time: Duration,
}

/// One team's requests. Those to the hub are encoded; those to Vault wait for their token.
struct Job {
    team: String,
    token_request: Vec<u8>,
    source_status: Vec<u8>,
    /// The read of an item, and the writes of its Secret and its status.
    items: Vec<(Write, [Vec<u8>; 2])>,
}

/// Does again what the operator did for `synced`. The operator must have stopped.
pub async fn first_sync(rig: &Rig<'_>, synced: &[Synced]) -> Result<Floor> {
    let hub = rig.as_operator().await?;
    let jobs = Mutex::new(prepare(rig, &hub, synced).await?);
    let vault = Caller::of_vault(&rig.vault, None)?;
    let work = || {
        let (mut to_hub, mut to_vault) = (hub.connect()?, vault.connect()?);
        let take = || jobs.lock().ok()?.pop();
        iter::from_fn(take).try_for_each(|job| job.run(&mut to_hub, &vault, &mut to_vault))
    };
    let (started, cpu_before) = (Instant::now(), proc::own_cpu_time()?);
    block_in_place(|| plain::at_once([work; WIDTH]))?;
    Ok(Floor { time: started.elapsed(), cpu_time: proc::own_cpu_time()? - cpu_before })
}

/// The time of one read of `login` and one update of a Secret like its own, on open connections.
pub async fn change(rig: &Rig<'_>, login: &Login) -> Result<Duration> {
    let key = Key::new(&login.key.namespace, format!("change-{}", fastrand::u32(..)));
    let [old, new] = [&Login::new(key.clone()), login].map(|login| Secret {
        metadata: key.metadata(),
        data: Some(login.data()),
        ..Secret::default()
    });
    let requests = bulk::requests::<Secret>(Some(&key.namespace));
    let update = requests.replace(&key.name, &PostParams::default(), serde_json::to_vec(&new)?)?;
    let hub = rig.as_operator().await?;
    let (create, update) = (hub.encode(&bulk::create(&old)?)?, hub.encode(&update)?);
    block_in_place(|| {
        let mut connection = hub.connect()?;
        connection.send(&create)?;
        let (read, started) = (rig.time_read(login)?, Instant::now());
        connection.send(&update)?;
        Ok(read + started.elapsed())
    })
}

async fn prepare(rig: &Rig<'_>, hub: &Caller, synced: &[Synced]) -> Result<Vec<Job>> {
    let twin = |key: &Key| Key::new(&key.namespace, format!("floor-{}", key.name));
    let sources = bulk::list::<SecretSource>(&rig.admin).await?;
    let source_twins = sources
        .iter()
        .map(|(key, source)| team::object("SecretSource", &twin(key), json!(source.spec)));
    let twins = synced.iter().map(|Synced { resource, .. }| {
        team::object("SyncedSecret", &twin(&Key::of(resource)), json!(resource.spec))
    });
    rig.create(source_twins.chain(twins)).await?;
    let owners = bulk::list::<PartialObjectMeta<SyncedSecret>>(&rig.admin).await?;

    let mut items = BTreeMap::<_, Vec<_>>::new();
    for Synced { resource, secret } in synced {
        let key = Key::of(resource);
        let owner = owners.get(&twin(&key)).context("a twin is gone")?;
        let secret = hub.encode(&bulk::create_like(secret, owner)?)?;
        let status =
            hub.encode(&bulk::patch_status::<SyncedSecret>(&twin(&key), &resource.status)?)?;
        let read = team::read(&key.to_string())?;
        items.entry(key.namespace).or_default().push((read, [secret, status]));
    }
    let job = |(team, items): (String, _)| {
        let key = Key::new(&team, SOURCE);
        let status = &sources.get(&key).context("a SecretSource is gone")?.status;
        let source_status =
            hub.encode(&bulk::patch_status::<SecretSource>(&twin(&key), status)?)?;
        Ok(Job { token_request: hub.encode(&token_request(&team)?)?, source_status, team, items })
    };
    items.into_iter().map(job).collect()
}

fn token_request(team: &str) -> Result<Write> {
    let body = json!({"spec": {"audiences": ["vault"], "expirationSeconds": 600}}).to_string();
    let requests = bulk::requests::<ServiceAccount>(Some(team));
    Ok(requests.create_subresource("token", DELEGATE, &PostParams::default(), body.into_bytes())?)
}

impl Job {
    fn run(self, hub: &mut Connection, nobody: &Caller, vault: &mut Connection) -> Result<()> {
        let issued: Value = serde_json::from_slice(&hub.fetch(&self.token_request)?)?;
        let login = json!({"role": self.team, "jwt": issued["status"]["token"]}).to_string();
        let login = http::Request::post("/v1/auth/jwt/login").body(login.into_bytes())?;
        let session: Value = serde_json::from_slice(&vault.fetch(&nobody.encode(&login)?)?)?;
        let team = nobody.holding(session["auth"]["client_token"].as_str().context("no token")?);
        hub.send(&self.source_status)?;
        self.items.iter().try_for_each(|(read, writes)| {
            vault.send(&team.encode(read)?)?;
            writes.iter().try_for_each(|write| hub.send(write))
        })
    }
}
