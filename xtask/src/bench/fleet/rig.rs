//! A hub, Vault, and a few API servers that stand behind many profiles.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use lanyard_api::lanyard::SecretSource;
use lanyard_runtime::Key;
use lanyard_sandbox::{Cluster, Vault};
use serde_json::{Value, json};

use crate::bench::{bulk, credential};
use crate::example::{self, INVENTORY, TEAM};

/// How many API servers the profiles share.
pub const SERVERS: usize = 3;

/// The name of the team's SecretSource.
pub const SOURCE: &str = "vault";

/// A label of the profiles. Each of its values is on one profile of each server.
pub const GROUP: &str = "group";

/// How long anything may take: many times what even a debug build needs.
pub const PATIENCE: Duration = Duration::from_secs(60);

const ACCOUNTS: &str = "accounts";

/// The servers, and an account for each profile.
pub struct Rig {
    /// Where the operator runs.
    pub hub: Cluster,
    /// A client with the permissions of the hub's administrator.
    pub admin: Client,
    /// Where the secret comes from.
    pub vault: Vault,
    /// The [`SERVERS`] clusters that it goes to.
    pub members: Vec<Cluster>,
    /// Each profile's token, for its [`Rig::member`].
    pub tokens: Vec<String>,
}

impl Rig {
    /// Starts the servers, with accounts for this many `profiles`.
    pub async fn start(profiles: usize) -> Result<Self> {
        let start = |name: &str| Cluster::builder(name).without_controllers().start();
        let members = try_join_all((0..SERVERS).map(|number| start(&format!("member-{number}"))));
        let (hub, members, vault) = tokio::try_join!(start("hub"), members, Vault::start())?;
        example::namespaces(&hub, &[TEAM, INVENTORY]).await?;
        example::trust(&vault, &hub).await?;
        for member in &members {
            example::namespaces(member, &[TEAM, ACCOUNTS]).await?;
            let verbs = "get, list, watch, create, update, delete";
            credential::allow(member, ACCOUNTS, verbs, TEAM).await?;
        }

        let mut rig = Self { admin: hub.client()?, hub, vault, members, tokens: Vec::new() };
        let accounts = (0..profiles).map(async |profile| {
            let member = rig.member(profile);
            credential::account(member, &member.client()?, &Key::new(ACCOUNTS, name(profile))).await
        });
        rig.tokens = try_join_all(accounts).await?;
        Ok(rig)
    }

    /// The cluster behind the profile with this number.
    pub fn member(&self, profile: usize) -> &Cluster {
        &self.members[profile % SERVERS]
    }

    /// Gives the team its grant, and a source that is read only on [`Rig::refresh`].
    pub async fn add_source(&self) -> Result<()> {
        for file in ["reference-grant.yaml", "secret-source.yaml"] {
            self.hub.apply(&example::read(file, &self.vault)?).await?;
        }
        self.patch_source(json!({"spec": {"refreshInterval": "1h"}})).await
    }

    /// Asks the operator to read Vault now.
    pub async fn refresh(&self) -> Result<()> {
        let annotations = json!({"lanyard.dev/refresh": fastrand::u64(..).to_string()});
        self.patch_source(json!({"metadata": {"annotations": annotations}})).await
    }

    /// Stores the credentials of `profiles` in the operator's `namespace`, for it to publish.
    pub async fn add_profiles(&self, namespace: &str, profiles: Range<usize>) -> Result<()> {
        let writes = profiles.map(|profile| {
            let key = Key::new(namespace, name(profile));
            let mut secret = credential::secret(&key, self.member(profile), &self.tokens[profile]);
            secret.labels_mut().extend([
                ("lanyard.dev/cluster".to_owned(), key.name),
                (GROUP.to_owned(), (profile / SERVERS).to_string()),
            ]);
            bulk::create(&secret)
        });
        bulk::send(&self.admin, writes).await
    }

    async fn patch_source(&self, changes: Value) -> Result<()> {
        let sources = Api::<SecretSource>::namespaced(self.admin.clone(), TEAM);
        sources.patch(SOURCE, &PatchParams::default(), &Patch::Merge(changes)).await?;
        Ok(())
    }
}

fn name(profile: usize) -> String {
    format!("cluster-{profile}")
}
