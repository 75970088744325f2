//! A control plane, and the command pointed at it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, Patch, PatchParams};
use lanyard_sandbox::{ApiServer, Cli, ControlPlane, ControlPlaneBuilder, Exit};
use serde_json::json;

pub use super::traffic::Traffic;
use crate::fleet;

/// Where etcd has the Secrets.
pub const SECRETS: &str = "/registry/secrets/";

/// What [`Rig::labels`] calls a value that is not encrypted.
pub const PLAIN: &str = "plain";

/// A control plane of a test's own.
pub struct Rig {
    pub plane: ControlPlane,
    /// The hosts file, which at first reaches every server locally.
    pub hosts: PathBuf,
    pub cli: Cli,
}

impl Rig {
    pub async fn start(builder: ControlPlaneBuilder) -> Result<Self> {
        let plane = builder.start().await?;
        Ok(Self { hosts: plane.hosts_file(None)?, plane, cli: fleet::cli() })
    }

    /// `lanyard encryption ARGS` for this control plane.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.cli.command(&["encryption"]);
        command.args(args).arg("--hosts").arg(&self.hosts);
        command.arg("--kubeconfig").arg(self.plane.kubeconfig());
        command
    }

    /// Runs [`command`](Self::command), and sees that it shows no current or retired key.
    pub async fn run(&self, args: &[&str]) -> Result<Exit> {
        let mut keys = self.keys();
        let exit = Exit::of(self.command(args)).await?;
        keys.extend(self.keys());
        let shown = |key: &String| exit.stdout.contains(key) || exit.stderr.contains(key);
        ensure!(!keys.iter().any(shown), "{args:?} showed a key");
        Ok(exit)
    }

    /// Writes the Secrets `seed-0` and onwards in `default`, each holding its own name.
    pub async fn seed(&self, count: usize) -> Result<()> {
        let secrets = Api::namespaced(self.plane.servers()[0].client()?, "default");
        let names: Vec<_> = (0..count).map(|number| format!("seed-{number}")).collect();
        for names in names.chunks(8) {
            try_join_all(names.iter().map(|name| put(&secrets, name, name))).await?;
        }
        Ok(())
    }

    /// Counts the values in etcd under `prefix` by how they start: with the likes of
    /// `k8s:enc:aescbc:v1:name:`, or else as [`PLAIN`].
    pub async fn labels(&self, prefix: &str) -> Result<BTreeMap<String, usize>> {
        let mut labels = BTreeMap::new();
        for (_, value) in self.plane.raw(prefix).await? {
            let label = if value.starts_with(b"k8s:enc:") {
                String::from_utf8_lossy(&value).split_inclusive(':').take(5).collect()
            } else {
                PLAIN.to_owned()
            };
            *labels.entry(label).or_default() += 1;
        }
        Ok(labels)
    }

    /// How often each server has been restarted by its command.
    pub fn restarts(&self) -> Vec<usize> {
        self.plane.servers().iter().map(ApiServer::restarts).collect()
    }

    /// Each server's file, if it has one.
    pub fn files(&self) -> Vec<Option<String>> {
        self.plane
            .servers()
            .iter()
            .map(|server| fs::read_to_string(server.config_file()).ok())
            .collect()
    }

    /// Every file beside the servers' own, and in the folders there, with what it holds.
    pub fn tree(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let folders =
            self.plane.servers().iter().filter_map(|server| server.config_file().parent());
        folders.flat_map(files_under).collect()
    }

    /// The keys in the servers' files and archives, in base64.
    pub fn keys(&self) -> BTreeSet<String> {
        self.tree().values().flat_map(|bytes| keys_in(bytes)).collect()
    }
}

/// Creates or changes a Secret, so that its field `value` holds `value`.
pub async fn put(secrets: &Api<Secret>, name: &str, value: &str) -> kube::Result<Secret> {
    let data = json!({"value": ByteString(value.into())});
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data});
    secrets.patch(name, &PatchParams::apply("test"), &Patch::Apply(secret)).await
}

/// Reads that field by name, which no cache answers.
pub async fn get(secrets: &Api<Secret>, name: &str) -> kube::Result<String> {
    let value = secrets.get(name).await?.data.and_then(|mut data| data.remove("value"));
    Ok(String::from_utf8_lossy(&value.unwrap_or_default().0).into_owned())
}

fn files_under(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| files_under(&entry.path())).collect(),
        Err(_) => Vec::from_iter(fs::read(path).map(|bytes| (path.to_owned(), bytes))),
    }
}

/// Goes by the text alone, so that an invalid file counts too.
fn keys_in(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes);
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let keys = words.windows(2).filter(|pair| pair[0] == "secret" && pair[1].len() >= 16);
    keys.map(|pair| pair[1].to_owned()).collect()
}
