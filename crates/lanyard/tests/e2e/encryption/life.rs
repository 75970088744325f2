//! A cluster's encryption from first to last, while the cluster is in use.

use std::fs::File;

use anyhow::Result;
use kube::Api;
use lanyard_sandbox::{ControlPlane, Exit, Loading, Sshd};
use serde_json::{Value, json};

use super::rig::{PLAIN, Rig, SECRETS, Traffic, get};
use crate::fleet;
use crate::kms::rig::Plugin;

const SEEDS: usize = 40;
const SEEDED: &str = "/registry/secrets/default/seed-";

/// A key for tests, in base64.
pub const KEY: &str = "YSBrZXkgdGhhdCBvbmx5IHRlc3RzIGV2ZXIgdXNlISE=";

/// An EncryptionConfiguration for Secrets, as JSON.
pub fn config(providers: Value) -> String {
    let resources = json!([{"resources": ["secrets"], "providers": providers}]);
    let (version, kind) = ("apiserver.config.k8s.io/v1", "EncryptionConfiguration");
    json!({"apiVersion": version, "kind": kind, "resources": resources}).to_string()
}

/// Runs a command with `--yes`, and returns what it printed.
pub async fn change(rig: &Rig, args: &[&str]) -> Result<String> {
    rig.run(&[args, &["--yes"]].concat()).await?.success()
}

/// Sees that a command finds nothing to do, and restarts and writes nothing.
pub async fn assert_idle(rig: &Rig, args: &[&str]) -> Result<()> {
    let before = State::of(rig).await?;
    let said = change(rig, args).await?;
    assert!(said.starts_with("Nothing to do"), "{args:?}: {said}");
    assert!(State::of(rig).await? == before, "{args:?} changed something");
    Ok(())
}

/// Sees that every Secret is stored under one label that starts with `start`, and that `verify`
/// and `status` say so too. Returns the label.
pub async fn assert_under(rig: &Rig, start: &str) -> Result<String> {
    let labels = Vec::from_iter(rig.labels(SECRETS).await?.into_keys());
    assert!(matches!(&labels[..], [only] if only.starts_with(start)), "{labels:?}");
    let key = match labels[0].split(':').collect::<Vec<_>>()[..] {
        [_, _, provider, _, name, _] => format!("{provider}:{name}"),
        _ => "identity".to_owned(),
    };

    let verdict = report(rig, "verify").await?;
    let counts = verdict["counts"].as_array().unwrap().iter();
    let counts: Vec<_> = counts.filter(|count| count["resource"] == "secrets").collect();
    assert!(verdict["verified"] == true && counts.len() == 1, "{verdict:#}");
    assert!(counts[0]["key"] == key && counts[0]["current"] == true, "{verdict:#}");
    let stored = rig.plane.raw(SEEDED).await?.len()..=rig.plane.raw(SECRETS).await?.len();
    assert!(stored.contains(&serde_json::from_value(counts[0]["count"].clone())?), "{verdict:#}");

    let status = report(rig, "status").await?;
    let hosts = status["hosts"].as_array().unwrap();
    assert!(status["healthy"] == true && hosts.len() == rig.plane.servers().len(), "{status:#}");
    for host in hosts {
        let secrets = host["resources"].as_array().unwrap().iter();
        let writers: Vec<_> =
            secrets.filter(|resource| resource["resource"] == "secrets").collect();
        assert!(writers[0]["writer"] == key && host["ready"] == true, "{status:#}");
        assert!(host["diskHash"].is_string() && host["diskHash"] == host["loadedHash"]);
    }
    Ok(labels[0].clone())
}

/// Sees that every server reads the first `count` seeds as they were written.
pub async fn assert_seeds_read(rig: &Rig, count: usize) -> Result<()> {
    for server in rig.plane.servers() {
        let secrets = Api::namespaced(server.client()?, "default");
        for name in (0..count).map(|number| format!("seed-{number}")) {
            assert_eq!(get(&secrets, &name).await?, name);
        }
    }
    Ok(())
}

/// The JSON of `status` or `verify`, which must succeed.
pub async fn report(rig: &Rig, command: &str) -> Result<Value> {
    let exit = rig.run(&[command, "-o", "json"]).await?;
    assert_eq!(exit.code, Some(0), "{}{}", exit.stdout, exit.stderr);
    Ok(serde_json::from_str(&exit.stdout)?)
}

/// What a command that changes nothing leaves as it was. Encrypting anew never gives the same bytes.
#[derive(PartialEq)]
pub struct State {
    restarts: Vec<usize>,
    files: Vec<Option<String>>,
    keys: Vec<String>,
    seeds: Vec<(String, Vec<u8>)>,
}

impl State {
    pub async fn of(rig: &Rig) -> Result<Self> {
        let (keys, seeds) = (Vec::from_iter(rig.keys()), rig.plane.raw(SEEDED).await?);
        Ok(Self { restarts: rig.restarts(), files: rig.files(), keys, seeds })
    }
}

async fn assert_only_planned(rig: &Rig, command: &str) -> Result<()> {
    let before = State::of(rig).await?;
    let plan = rig.run(&[command, "--dry-run"]).await?.success()?;
    assert!(plan.contains("Switch the writer, restarting"), "{plan}");
    let mut asking = rig.command(&[command]);
    asking.stdin(File::open(rig.cli.folder().write("answer", "no\n")?)?);
    let declined = Exit::of(asking).await?;
    assert!(
        declined.code == Some(1) && declined.stderr.contains("not carried out"),
        "{declined:?}"
    );
    assert!(State::of(rig).await? == before, "{command} changed something");
    Ok(())
}

async fn assert_remote_key(rig: &Rig, key_id: &str) -> Result<()> {
    assert_under(rig, "k8s:enc:kms:v2:vault:").await?;
    for (name, value) in rig.plane.raw(SECRETS).await? {
        assert!(String::from_utf8_lossy(&value).contains(key_id), "{name} is not under {key_id}");
    }
    Ok(())
}

#[tokio::test]
async fn a_cluster_in_use_goes_through_every_provider_and_back() -> Result<()> {
    // Without an sshd, which has then said that it is skipped, the hosts are reached locally.
    let sshd = Sshd::start().await?;
    let plugin = Plugin::start(fleet::vault().await, "life").await?;
    let mut rig = Rig::start(ControlPlane::builder()).await?;
    rig.hosts = rig.plane.hosts_file(sshd.as_ref())?;
    rig.seed(SEEDS).await?;
    let traffic = Traffic::start(&rig.plane)?;

    assert_only_planned(&rig, "enable").await?;
    change(&rig, &["enable"]).await?;
    let first = assert_under(&rig, "k8s:enc:secretbox:v1:").await?;
    assert_eq!((rig.restarts(), rig.keys().len()), (vec![2, 2], 1));
    assert_idle(&rig, &["enable"]).await?;

    assert_only_planned(&rig, "rotate").await?;
    change(&rig, &["rotate"]).await?;
    assert_ne!(assert_under(&rig, "k8s:enc:secretbox:v1:").await?, first);

    let kms = include_str!("../../../../../examples/encryption/kms.yaml")
        .replace("unix:///run/lanyard-kms/kms.sock", &plugin.endpoint());
    rig.cli.folder().write("kms.yaml", format!("\u{feff}{}", kms.replace('\n', "\r\n")))?;
    change(&rig, &["apply", "kms.yaml"]).await?;
    assert_remote_key(&rig, &plugin.key_id().await?).await?;
    assert_idle(&rig, &["apply", "kms.yaml"]).await?;

    let (before, key_id) = ((rig.restarts(), rig.files()), plugin.rotate().await?);
    change(&rig, &["rotate"]).await?;
    assert_remote_key(&rig, &key_id).await?;
    assert!((rig.restarts(), rig.files()) == before, "a remote key needs no new file");

    let own = config(json!([{"aesgcm": {"keys": [{"name": "own", "secret": KEY}]}}]));
    rig.cli.folder().write("own.json", own)?;
    change(&rig, &["apply", "own.json"]).await?;
    assert_under(&rig, "k8s:enc:aesgcm:v1:own:").await?;
    assert_idle(&rig, &["apply", "own.json"]).await?;

    change(&rig, &["disable"]).await?;
    assert_under(&rig, PLAIN).await?;
    change(&rig, &["prune", "--compact"]).await?;
    plugin.stop().await?;
    assert_under(&rig, PLAIN).await?;
    for host in report(&rig, "status").await?["hosts"].as_array().unwrap() {
        assert_eq!(host["resources"][0]["readers"], json!(["identity"]));
    }
    assert_eq!(rig.keys().len(), 3, "retired keys stay in the archive");
    assert_seeds_read(&rig, SEEDS).await?;
    traffic.finish().await
}

const WIDGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";

const AWKWARD: &str = "
{apiVersion: example.com/v1, kind: Widget, metadata: {name: one, namespace: default}}
---
{apiVersion: v1, kind: Secret, metadata: {name: fixed, namespace: default}, immutable: true}
";

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn servers_that_reload_encrypt_everything_without_a_restart() -> Result<()> {
    let rig = Rig::start(ControlPlane::builder().all_apis().loading(Loading::Reload)).await?;
    rig.seed(SEEDS).await?;
    rig.plane.apply(WIDGETS).await?;
    rig.plane.apply(AWKWARD).await?;
    let odd = "a:b c?d#é+&";
    let role: k8s_openapi::api::rbac::v1::Role =
        serde_json::from_value(json!({"metadata": {"name": odd}}))?;
    let roles = Api::namespaced(rig.plane.servers()[0].client()?, "default");
    roles.create(&Default::default(), &role).await?;
    let traffic = Traffic::start(&rig.plane)?;

    change(&rig, &["enable", "--resources", "*.*"]).await?;
    let label = assert_under(&rig, "k8s:enc:secretbox:v1:").await?;
    let stored = rig.plane.raw("/registry/").await?;
    for name in ["example.com/widgets/default/one", "secrets/default/fixed", odd] {
        assert!(stored.iter().any(|(key, _)| key.ends_with(name)), "there is no {name}");
    }
    // The API server's own bookkeeping is no resource, and no configuration covers it.
    let own = ["/registry/ranges/", "/registry/masterleases/", "/registry/peerserverleases/"];
    for (key, value) in
        stored.iter().filter(|(key, _)| !own.iter().any(|prefix| key.starts_with(prefix)))
    {
        assert!(value.starts_with(label.as_bytes()), "{key} is not encrypted");
    }
    assert_eq!(rig.restarts(), [0, 0]);
    assert_seeds_read(&rig, SEEDS).await?;
    traffic.finish().await
}
