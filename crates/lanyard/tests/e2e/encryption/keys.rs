//! Keys that are retired, lost and brought back, and files that would put keys at risk.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, ListParams};
use lanyard_sandbox::{ApiServer, ControlPlane, wait};
use serde_json::json;

use super::rig::{PLAIN, Rig, SECRETS, Traffic, get};
use crate::fleet::EVENTUALLY;

pub const ROTATE: &[&str] = &["rotate", "--yes"];
pub const PRUNE: &[&str] = &["prune", "--compact", "--yes"];
pub const RESTORE: &[&str] = &["restore-keys", "--yes"];

pub const OLD: &str = "b2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xkb2w=";
pub const OLD_LABEL: &str = "k8s:enc:secretbox:v1:old:";
const SPARE: &str = "c3BhcmVzcGFyZXNwYXJlc3BhcmVzcGFyZXNwYXJlc3A=";
pub const OTHER: &str = "b3RoZXJvdGhlcm90aGVyb3RoZXJvdGhlcm90aGVyb3Q=";

const EXAMPLE: &str = include_str!("../../../../../examples/encryption/custom.yaml");
const SEEDS: usize = 12;

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn a_pruned_or_lost_key_comes_back() -> Result<()> {
    let config = file("secrets", &[&key("old", OLD)]);
    let rig = Rig::start(ControlPlane::builder().servers(1).config(&config)).await?;
    let server = &rig.plane.servers()[0];
    rig.seed(SEEDS).await?;
    let snapshot = rig.plane.snapshot().await?;

    let page = ListParams::default().limit(5);
    let token = secrets(server)?.list(&page).await?.metadata.continue_.context("one page")?;
    let page = page.continue_token(&token);
    rig.run(ROTATE).await?.success()?;
    refused(&rig, &["prune", "--yes"], "etcd still has revisions").await?;
    assert_eq!(code(secrets(server)?.list(&page).await)?, 200);
    rig.run(PRUNE).await?.success()?;
    assert_eq!(code(secrets(server)?.list(&page).await)?, 410);

    rig.run(&["export", "keys.json"]).await?.success()?;
    let export = rig.cli.folder().path().join("keys.json");
    assert_eq!(fs::metadata(&export)?.permissions().mode() & 0o777, 0o600);
    let taken = rig.cli.folder().write("taken", "an older export")?;
    refused(&rig, &["export", "taken"], "cannot write the new file").await?;
    assert_eq!(fs::read_to_string(taken)?, "an older export");

    // From the host's archive.
    rig.plane.restore(&snapshot).await?;
    start_blind(&rig).await?;
    server.stop();
    rig.run(RESTORE).await?.success()?;
    server.start().await?;
    reads_seeds(&rig, SEEDS).await?;
    refused(&rig, PRUNE, "not under their writer").await?;
    let rotated = assert_mended(&rig).await?;

    // From the export, when the host has lost everything.
    rig.plane.restore(&snapshot).await?;
    fs::remove_dir_all(server.config_file().parent().unwrap())?;
    refused(&rig, RESTORE, "the hosts have archived no keys").await?;
    rig.run(&["restore-keys", "keys.json", "--yes"]).await?.success()?;
    assert_eq!(fs::metadata(server.config_file())?.permissions().mode() & 0o777, 0o600);
    server.start().await?;
    reads_seeds(&rig, SEEDS).await?;
    assert_eq!(assert_mended(&rig).await?, rotated);

    // A rebuilt host writes in clear, and nothing is decrypted for that.
    server.stop();
    fs::remove_dir_all(server.config_file().with_added_extension("lanyard"))?;
    fs::write(server.config_file(), ControlPlane::IDENTITY_ONLY)?;
    rig.run(&["restore-keys", "keys.json", "--yes"]).await?.success()?;
    server.start().await?;
    assert_eq!(assert_mended(&rig).await?, rotated);

    // A secret is altered under its name.
    let good = fs::read_to_string(server.config_file())?;
    let name = rotated.split(':').nth(4).context("a key's name")?;
    fs::write(server.config_file(), file("secrets", &[&key(name, OTHER)]))?;
    refused(&rig, RESTORE, "is not restored").await?;
    fs::write(server.config_file(), good + "# A note changes nothing.\n")?;
    rig.run(&["status"]).await?.success()?;

    // The key in use is dropped by hand: first from the file, and then from memory too.
    fs::write(server.config_file(), &config)?;
    refused(&rig, ROTATE, "do not restart it").await?;
    start_blind(&rig).await?;
    refused(&rig, ROTATE, "which no API server has").await?;
    refused(&rig, PRUNE, "which no API server has").await?;
    let restarts = rig.restarts();
    rig.run(RESTORE).await?.success()?;
    rig.run(&["apply", "--dry-run"]).await?.success()?;
    assert_eq!(rig.restarts(), restarts);
    rig.run(&["apply", "--yes"]).await?.success()?;
    rig.run(&["verify"]).await?.success()?;
    reads_seeds(&rig, SEEDS).await
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn an_unsafe_file_is_refused_and_a_removed_resource_is_decrypted() -> Result<()> {
    let (old, spare) = (key("old", OLD), key("spare", SPARE));
    let config = file("secrets, configmaps", &[&old, &spare]);
    let mut rig = Rig::start(ControlPlane::builder().config(&config)).await?;
    rig.seed(SEEDS).await?;
    let socket = rig.cli.folder().path().join("absent.sock");
    let kms = |more| format!("kms: {{name: k, endpoint: 'unix://{}'{more}}}", socket.display());
    let new = key("new", OTHER);
    let cases = [
        (config.replace("providers", "provider"), "cannot use goal.yaml"),
        (file("secrets", &[&key("new", &OTHER[4..])]), "the key has 29 bytes"),
        (file("secrets", &[&format!("{new}, identity: {{}}")]), "several providers"),
        (file("secrets", &[&key("old", OTHER)]), "secretbox:old already names another"),
        (file("secret", &[&new]), "this cluster stores no secret,"),
        (file("secrets", &[&kms("")]), "add `apiVersion: v2`"),
        (file("secrets", &[&kms(", apiVersion: v2")]), "absent.sock on cp-1"),
        (EXAMPLE.to_owned(), "is the example's key"),
    ];
    let apply = &["apply", "goal.yaml", "--yes"];
    for (text, cause) in cases {
        rig.cli.folder().write("goal.yaml", text)?;
        refused(&rig, apply, cause).await?;
    }

    let stranger = ControlPlane::builder().servers(1).start().await?;
    stranger.servers()[0].stop();
    let mut misplaced = rig.plane.hosts(None)["etcd"].take();
    misplaced["prefix"] = json!("/elsewhere");
    for etcd in [stranger.hosts(None)["etcd"].take(), misplaced] {
        let mut hosts = rig.plane.hosts(None);
        hosts["etcd"] = etcd;
        rig.hosts = rig.plane.write_hosts(&hosts)?;
        for args in [ROTATE, PRUNE, &["verify"]] {
            refused(&rig, args, "check `etcd` in the hosts file").await?;
        }
    }
    drop(stranger);
    rig.hosts = rig.plane.hosts_file(None)?;
    rig.run(&["apply", "--yes"]).await?.success()?;
    let mut fewer = rig.plane.hosts(None);
    fewer["hosts"].as_array_mut().unwrap().pop();
    rig.hosts = rig.plane.write_hosts(&fewer)?;
    refused(&rig, ROTATE, "cp-2 took part in the last change").await?;
    rig.run(&["rotate", "--dry-run", "--without=cp-2"]).await?.success()?;
    rig.hosts = rig.plane.hosts_file(None)?;
    rig.run(&["status"]).await?.success()?;

    let (traffic, goal) = (Traffic::start(&rig.plane)?, file("configmaps", &[&old]));
    rig.cli.folder().write("goal.yaml", &goal)?;
    assert!(rig.run(apply).await?.success()?.contains("This stores secrets IN CLEAR"));
    assert_eq!(Vec::from_iter(rig.labels(SECRETS).await?.into_keys()), [PLAIN]);
    assert_eq!(Vec::from_iter(rig.labels("/registry/configmaps/").await?.into_keys()), [OLD_LABEL]);
    rig.run(PRUNE).await?.success()?;
    assert_eq!(rig.files(), vec![Some(goal); 2]);
    reads_seeds(&rig, SEEDS).await?;
    traffic.finish().await?;

    rig.cli.folder().write("goal.yaml", file("configmaps", &[&key("spare", OTHER)]))?;
    refused(&rig, apply, "secretbox:spare already names another").await
}

/// An EncryptionConfiguration of one entry.
pub fn file(resources: &str, providers: &[&str]) -> String {
    let providers: String =
        providers.iter().map(|provider| format!("  - {{{provider}}}\n")).collect();
    format!(
        "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources:\n\
         - resources: [{resources}]\n  providers:\n{providers}"
    )
}

/// A provider of one key.
pub fn key(name: &str, secret: &str) -> String {
    format!("secretbox: {{keys: [{{name: {name}, secret: '{secret}'}}]}}")
}

pub fn secrets(server: &ApiServer) -> Result<Api<Secret>> {
    Ok(Api::namespaced(server.client()?, "default"))
}

/// Sees that a command fails for `cause`, shows no key, and changes no file, key or server.
pub async fn refused(rig: &Rig, args: &[&str], cause: &str) -> Result<()> {
    let state = || (rig.files(), rig.keys(), rig.restarts());
    let (before, exit) = (state(), rig.run(args).await?);
    let output = exit.stdout + &exit.stderr;
    ensure!(exit.code == Some(1) && output.contains(cause), "{args:?}, not {cause:?}: {output}");
    ensure!(!output.contains(&OTHER[4..]), "{args:?} showed a key: {output}");
    ensure!(state() == before, "{args:?} changed something: {output}");
    Ok(())
}

/// Reads every seed through every server.
pub async fn reads_seeds(rig: &Rig, count: usize) -> Result<()> {
    for server in rig.plane.servers() {
        let secrets = secrets(server)?;
        for name in (0..count).map(|number| format!("seed-{number}")) {
            ensure!(get(&secrets, &name).await? == name, "{name} has changed");
        }
    }
    Ok(())
}

/// Starts a server that lacks the seeds' key, and sees that `verify` says so.
async fn start_blind(rig: &Rig) -> Result<()> {
    let server = &rig.plane.servers()[0];
    server.spawn()?;
    wait::until("a read to fail", EVENTUALLY, async || {
        let code = code(secrets(server)?.get("seed-0").await)?;
        ensure!(code == 500, "the answer is {code}");
        Ok(())
    })
    .await?;
    refused(rig, &["verify"], "restart no API server").await
}

/// Has `apply` move the seeds off the key `old`, and returns how they are stored then.
async fn assert_mended(rig: &Rig) -> Result<String> {
    for args in [&["apply", "--yes"][..], &["verify"], &["status"]] {
        rig.run(args).await?.success()?;
    }
    match &Vec::from_iter(rig.labels(SECRETS).await?)[..] {
        [(label, SEEDS)] if label.contains(":lanyard-") => Ok(label.clone()),
        labels => bail!("the Secrets are under {labels:?}"),
    }
}

fn code<T>(answer: kube::Result<T>) -> Result<u16> {
    match answer {
        Ok(_) => Ok(200),
        Err(kube::Error::Api(status)) => Ok(status.code),
        Err(error) => Err(error.into()),
    }
}
