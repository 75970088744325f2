//! `lanyard encryption` with no hosts file, as an administrator runs it on a control-plane node.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lanyard_sandbox::node::{Node, image};
use lanyard_sandbox::{Exit, Folder, Program, program, wait};

use super::observe::{self, MANIFESTS};
use super::progress::step;

const VALUE: &str = "a value that etcd must not show";
const ETCD_KEY: &str = "/registry/secrets/default/canary";
const DIRECTORY: &str = "/etc/kubernetes/encryption";
const FILE: &str = "/etc/kubernetes/encryption/config.yaml";
const RECOVERY: Duration = Duration::from_secs(120);

struct Fixture<'a> {
    node: &'a Node,
    binary: &'a Path,
}

pub async fn test(node: &Node, binary: &Path) -> Result<()> {
    let fixture = Fixture { node, binary };
    step("A new Secret is plaintext in etcd", fixture.create_secret()).await?;
    step("An API server that does not return gets its manifest back", fixture.roll_back()).await?;
    let first = step("Enabling encrypts it", fixture.enable()).await?;
    step("An upgrade would keep the settings", fixture.upgrade()).await?;
    let second = step("Rotating moves it to another key", fixture.rotate(&first)).await?;
    step("Pruning drops the first key", fixture.prune(&first, &second)).await?;
    step("Lanyard finds all in order", async {
        fixture.succeed(&["verify"]).await?;
        fixture.succeed(&["status"]).await
    })
    .await
}

impl Fixture<'_> {
    async fn create_secret(&self) -> Result<()> {
        let literal = format!("--from-literal=value={VALUE}");
        self.node.kubectl(&["create", "secret", "generic", "canary", &literal]).await?;
        ensure!(observe::stored(self.node, ETCD_KEY).await?.contains(VALUE), "etcd lacks it");
        Ok(())
    }

    async fn roll_back(&self) -> Result<()> {
        let (before, names) = (observe::manifest(self.node).await?, self.manifest_names().await?);
        let server = observe::pod(&before)?.containers.into_iter().next();
        let reference =
            server.and_then(|container| container.image).context("the manifest names no image")?;
        let binary = program(Program::KubeApiServer).await?;

        // A file in the image where the new mount must go: only the edited manifest cannot start.
        let root = Folder::new("layer")?;
        image::install(&binary, root.path())?;
        fs::create_dir_all(root.path().join("etc/kubernetes"))?;
        root.write(DIRECTORY.trim_start_matches('/'), "")?;
        self.node.import_folder(&reference, root.path(), &[]).await?;

        let exit = self.lanyard(&["enable", "--yes", "--timeout", "40s"]).await?;
        ensure!(exit.code != Some(0), "Lanyard reports success");
        ensure!(observe::manifest(self.node).await? == before, "the manifest is not as it was");
        ensure!(self.manifest_names().await? == names, "a file was left in {MANIFESTS}");
        let refused = |line: &str| line.contains(DIRECTORY) && line.contains("not a directory");
        let tried = self.node.log("kubelet").lines().any(refused);
        ensure!(tried, "the kubelet never tried the edited manifest");
        let read = ["get", "secret", "canary"];
        wait::until("the API server", RECOVERY, async || self.node.kubectl(&read).await).await?;
        self.node.import_program(&reference, &binary, &[]).await
    }

    async fn enable(&self) -> Result<String> {
        let before = self.manifest_names().await?;
        self.succeed(&["enable", "--yes"]).await?;
        let after = self.manifest_names().await?;
        ensure!(after == before, "{MANIFESTS} has come to hold:\n{after}");
        has_the_settings(&observe::manifest(self.node).await?)?;
        self.key_in_use().await
    }

    async fn upgrade(&self) -> Result<()> {
        has_the_settings(&observe::rebuilt_manifest(self.node).await?)
    }

    async fn rotate(&self, first: &str) -> Result<String> {
        self.succeed(&["rotate", "--yes"]).await?;
        let second = self.key_in_use().await?;
        ensure!(second != first, "the Secret is still under {first}");
        Ok(second)
    }

    async fn prune(&self, first: &str, second: &str) -> Result<()> {
        let has =
            async |key| Ok::<_, anyhow::Error>(self.node.run("cat", &[FILE]).await?.contains(key));
        ensure!(has(first).await?, "{first} went before it was pruned");
        self.succeed(&["prune", "--compact", "--yes"]).await?;
        ensure!(!has(first).await?, "{FILE} still has {first}");
        ensure!(self.key_in_use().await? == second, "the Secret has left {second}");
        Ok(())
    }

    /// The name of the key that the Secret is stored under, once it is seen to read back.
    async fn key_in_use(&self) -> Result<String> {
        let decoded = "--output=go-template={{.data.value | base64decode}}";
        let read = self.node.kubectl(&["get", "secret", "canary", decoded]).await?;
        ensure!(read == VALUE, "the Secret reads back changed");
        let stored = observe::stored(self.node, ETCD_KEY).await?;
        ensure!(!stored.contains(VALUE), "etcd shows the Secret's value");
        let rest = stored.strip_prefix("k8s:enc:secretbox:v1:").context("it is not secretbox")?;
        Ok(rest.split_once(':').context("the stored value names no key")?.0.to_owned())
    }

    async fn manifest_names(&self) -> Result<String> {
        self.node.run("ls", &["--almost-all", MANIFESTS]).await
    }

    async fn succeed(&self, args: &[&str]) -> Result<()> {
        self.lanyard(args).await?.success().map(drop)
    }

    async fn lanyard(&self, args: &[&str]) -> Result<Exit> {
        println!("  $ lanyard encryption {}", args.join(" "));
        let mut command = self.node.command(self.binary);
        command.arg("encryption").args(args);
        let exit = Exit::of(command).await?;
        exit.stderr.lines().chain(exit.stdout.lines()).for_each(|line| println!("  | {line}"));
        Ok(exit)
    }
}

/// Checks for both flags, and a read-only mount of the file's directory.
fn has_the_settings(manifest: &str) -> Result<()> {
    let pod = observe::pod(manifest)?;
    let server = pod.containers.first().context("the pod has no container")?;
    for flag in [
        format!("--encryption-provider-config={FILE}"),
        "--encryption-provider-config-automatic-reload=true".into(),
    ] {
        ensure!(
            server.command.iter().flatten().any(|argument| *argument == flag),
            "no {flag} in:\n{manifest}"
        );
    }
    let mount = server.volume_mounts.iter().flatten().find(|mount| mount.mount_path == DIRECTORY);
    let mount = mount.with_context(|| format!("no mount at {DIRECTORY} in:\n{manifest}"))?;
    ensure!(mount.read_only == Some(true), "{DIRECTORY} is mounted writable");
    let volume = pod.volumes.iter().flatten().find(|volume| volume.name == mount.name);
    let source = volume.and_then(|volume| volume.host_path.as_ref()).map(|host| host.path.as_str());
    ensure!(source == Some(DIRECTORY), "{DIRECTORY} is mounted from {source:?}");
    Ok(())
}
