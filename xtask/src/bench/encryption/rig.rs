//! One API server whose Secrets can all be made stale.

use std::time::Duration;
use std::{fs, iter};

use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use kube::api::ListParams;
use lanyard_runtime::Key;
use lanyard_sandbox::{ApiServer, ControlPlane, wait};
use serde_json::json;
use tokio::time::sleep;

use crate::bench::bulk;

const SECRET_BYTES: usize = 1024;
const PATIENCE: Duration = Duration::from_secs(180);

/// A server has settled when it takes less than this share of a core for a second. Reporting its
/// metrics is part of that.
const QUIET: f64 = 0.2;

/// A control plane, its Secrets, and every key that it has had.
pub struct Rig {
    /// A control plane with one API server.
    pub plane: ControlPlane,
    count: usize,
    /// Oldest first. Each is named for its place.
    keys: Vec<ByteString>,
}

impl Rig {
    /// Starts a control plane with one key and no Secrets.
    pub async fn start() -> Result<Self> {
        let keys = vec![random(32)];
        let plane = ControlPlane::builder().servers(1).config(file(&keys)).start().await?;
        Ok(Self { plane, count: 0, keys })
    }

    /// Creates `count` Secrets.
    pub async fn fill(&mut self, count: usize) -> Result<()> {
        self.count = count;
        let writes = self.secrets().map(|key| {
            let data = Some([("value".into(), random(SECRET_BYTES))].into());
            bulk::create(&Secret { metadata: key.metadata(), data, ..Secret::default() })
        });
        bulk::send(&self.server().client()?, writes).await
    }

    pub fn server(&self) -> &ApiServer {
        &self.plane.servers()[0]
    }

    /// The names of the Secrets.
    pub fn secrets(&self) -> impl Iterator<Item = Key> {
        (0..self.count).map(|index| Key::new("default", format!("secret-{index:05}")))
    }

    /// The encryption configuration that is in force.
    pub fn file(&self) -> String {
        file(&self.keys)
    }

    /// Restarts the server with a new first key and lets it settle. Then `rewrite` must bring
    /// every Secret under that key.
    pub async fn under_new_key<T>(
        &mut self,
        who: &str,
        rewrite: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        self.keys.push(random(32));
        fs::write(self.server().config_file(), self.file())?;
        self.server().start().await?;
        ensure!(self.fresh().await? == 0, "Secrets were under the new key before {who} ran");
        self.settle().await?;

        let figure = rewrite(self).await?;
        let (fresh, count) = (self.fresh().await?, self.count);
        ensure!(fresh == count, "{who} brought only {fresh} of {count} Secrets under the new key");
        Ok(figure)
    }

    /// How many Secrets etcd holds under the newest key.
    async fn fresh(&self) -> Result<usize> {
        let values = self.plane.raw("/registry/secrets/").await?;
        let (found, count) = (values.len(), self.count);
        ensure!(found == count, "etcd holds {found} Secrets, not {count}");
        let prefix = format!("k8s:enc:secretbox:v1:{}:", name(self.keys.len() - 1));
        Ok(values.iter().filter(|(_, value)| value.starts_with(prefix.as_bytes())).count())
    }

    /// A server is ready before its caches are full, and is slower until they are.
    async fn settle(&self) -> Result<()> {
        let client = self.server().client()?;
        wait::until("the API server to settle", PATIENCE, async || {
            let cached = ListParams::default().match_any();
            client.request_text(bulk::requests::<Secret>(None).list_metadata(&cached)?).await?;
            let before = cpu_seconds(&client).await?;
            sleep(Duration::from_secs(1)).await;
            let taken = cpu_seconds(&client).await? - before;
            ensure!(taken < QUIET, "it took {taken:.2} s of processor time in a second");
            Ok(())
        })
        .await
    }
}

/// The processor time that the server has had.
async fn cpu_seconds(client: &Client) -> Result<f64> {
    let metrics = client.request_text(http::Request::get("/metrics").body(Vec::new())?).await?;
    let value = metrics.lines().find_map(|line| line.strip_prefix("process_cpu_seconds_total "));
    Ok(value.context("the API server reports no processor time")?.parse()?)
}

/// An encryption configuration that writes with the last of `keys`, and reads with all.
fn file(keys: &[ByteString]) -> String {
    let keys = keys.iter().enumerate().rev();
    let keys = Vec::from_iter(keys.map(|(index, key)| json!({"name": name(index), "secret": key})));
    let file = json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": [{"secretbox": {"keys": keys}}]}],
    });
    format!("{file:#}\n")
}

fn name(index: usize) -> String {
    format!("key-{index}")
}

fn random(length: usize) -> ByteString {
    ByteString(iter::repeat_with(|| fastrand::u8(..)).take(length).collect())
}
