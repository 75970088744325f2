//! Standing in for the 1Password operator. Connect is the sandbox's stand-in.

mod deployments;
mod items;
mod migration;
mod polling;
mod teams;
mod token;

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use lanyard_api::onepassword::{ITEM_NAME, ITEM_PATH, OnePasswordItem};
use lanyard_sandbox::connect::{Connect, Item};
use lanyard_sandbox::{Operator, wait};
use serde_json::{Value, json};

use crate::fixture::{Fixture, password};
use crate::fleet::EVENTUALLY;
use crate::test_namespace::TestNamespace;

/// A Connect server with a vault `Team`, which has an item `db`, and a token for it.
pub struct Account {
    pub connect: Connect,
    pub vault: String,
    pub token: String,
    pub db: String,
}

pub const DB: &str = "vaults/Team/items/db";

impl Account {
    pub fn start() -> Result<Self> {
        let connect = Connect::start()?;
        let vault = connect.vault("Team");
        Ok(Self {
            token: connect.token(&[&vault]),
            db: connect.put(&vault, &login("db", 1)),
            vault,
            connect,
        })
    }

    pub fn put(&self, item: &Item) -> String {
        self.connect.put(&self.vault, item)
    }

    /// Starts the operator with this account's token as its default, polling every second.
    pub async fn run(&self, fixture: &Fixture<'_>, flags: &[&str]) -> Result<Operator> {
        self.run_with(fixture, flags, &[]).await
    }

    pub async fn run_with(
        &self,
        fixture: &Fixture<'_>,
        flags: &[&str],
        env: &[(&str, &str)],
    ) -> Result<Operator> {
        let own = [
            ("OP_CONNECT_HOST", self.connect.address()),
            ("OP_CONNECT_TOKEN", &self.token),
            ("POLLING_INTERVAL", "1"),
        ];
        let operator = fixture
            .instance
            .spawn(&[flags, &["--log-level=debug"]].concat(), &[&own, env].concat())
            .await?;
        operator.ready().await?;
        Ok(operator)
    }
}

/// An item with just a password.
pub fn login(title: &str, version: u32) -> Item {
    Item::new(title).field("password", password(version))
}

/// The annotations by which a Deployment asks for a Secret.
pub fn asking(path: &str, name: &str) -> Value {
    json!({ITEM_PATH: path, ITEM_NAME: name})
}

/// A workload that has `annotations` and takes its environment from the Secrets in `uses`.
pub fn workload(annotations: Value, uses: &[&str]) -> Value {
    let from: Vec<_> = uses.iter().map(|name| json!({"secretRef": {"name": name}})).collect();
    let pod = json!({"containers": [{"name": "app", "image": "app", "envFrom": from}]});
    let template = json!({"metadata": {"labels": {"app": "a"}}, "spec": pod});
    json!({"metadata": {"annotations": annotations}, "spec": {"selector": {"matchLabels": {"app": "a"}}, "template": template}})
}

/// Waits for an event on a Deployment.
pub async fn warned(
    ns: &TestNamespace<'_>,
    deployment: &str,
    reason: &str,
    hint: &str,
) -> Result<()> {
    wait::until("a warning", EVENTUALLY, async || {
        let filter = ListParams::default()
            .fields(&format!("involvedObject.name={deployment},reason={reason}"));
        let events = ns.api::<Event>().list(&filter).await?;
        ensure!(
            events
                .iter()
                .any(|event| event.message.as_ref().is_some_and(|message| message.contains(hint))),
            "{events:?}"
        );
        Ok(())
    })
    .await
}

impl TestNamespace<'_> {
    /// Applies a OnePasswordItem for `path`, with more top-level `fields`.
    pub async fn item(&self, name: &str, path: &str, mut fields: Value) -> Result<OnePasswordItem> {
        fields["spec"] = json!({"itemPath": path});
        self.apply(name, fields).await
    }

    /// [`TestNamespace::reports`] for a OnePasswordItem.
    pub async fn item_reports(&self, name: &str, reason: &str) -> Result<OnePasswordItem> {
        self.reports(name, reason, EVENTUALLY).await
    }

    /// Whether a Deployment is as it was created.
    pub async fn never_restarted(&self, name: &str) -> Result<bool> {
        Ok(self.api::<Deployment>().get(name).await?.metadata.generation == Some(1))
    }
}
