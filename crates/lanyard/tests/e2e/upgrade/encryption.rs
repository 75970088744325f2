//! A control-plane host whose keys a release has made, rotated, pruned and exported.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use lanyard_sandbox::{ApiServer, Cli, ControlPlane, Exit, Snapshot};
use serde_json::{Value, json};

use super::variables::Variables;
use crate::fixture::MARKER;
use crate::fleet;

/// In a recording: the folder of the API server's file, with Lanyard's records and archive.
const HOST: &str = "host";
const EXPORT: &str = "export.json";
/// The file that was in force when the snapshot was taken.
const FIRST: &str = "first.yaml";

pub struct Host {
    plane: ControlPlane,
    /// From before the rotation, so only a retired key opens it.
    snapshot: Snapshot,
    first: String,
    export: String,
}

impl Host {
    /// Has `binary` enable encryption, rotate, prune and export.
    pub async fn encrypted_by(binary: &Path) -> Result<Self> {
        let (plane, cli) = (ControlPlane::builder().servers(1).start().await?, Cli::new(binary)?);
        write_secret(&plane).await?;
        run(&cli, &plane, &["enable", "--yes"]).await?;
        let (snapshot, first) = (plane.snapshot().await?, config(&plane)?);
        for args in
            [&["rotate", "--yes"][..], &["prune", "--compact", "--yes"], &["export", EXPORT]]
        {
            run(&cli, &plane, args).await?;
        }
        let export = fs::read_to_string(cli.folder().path().join(EXPORT))?;
        Ok(Self { plane, snapshot, first, export })
    }

    pub async fn save(&self, folder: &Path) -> Result<()> {
        let (variables, home) = (variables(&self.plane).await?, home(&self.plane)?);
        copy(home, &folder.join(HOST), &|text| variables.hide(text))?;
        fs::write(folder.join(FIRST), &self.first)?;
        Ok(fs::write(folder.join(EXPORT), &self.export)?)
    }

    /// The host that [`Host::save`] recorded. The API server itself makes the ciphertext again.
    pub async fn load(folder: &Path) -> Result<Self> {
        let first = fs::read_to_string(folder.join(FIRST))?;
        let plane = ControlPlane::builder().servers(1).config(&first).start().await?;
        write_secret(&plane).await?;
        let snapshot = plane.snapshot().await?;
        secrets(&plane)?.delete("db", &Default::default()).await?;

        let variables = variables(&plane).await?;
        copy(&folder.join(HOST), home(&plane)?, &|text| variables.fill(text))?;
        server(&plane).start().await?;
        write_secret(&plane).await?;
        Ok(Self { plane, snapshot, first, export: fs::read_to_string(folder.join(EXPORT))? })
    }

    /// This binary finds nothing to do, loses no key, and can rotate and restore.
    pub async fn take_over(&self) -> Result<()> {
        let (plane, cli) = (&self.plane, fleet::cli());
        let state = async || {
            let stored = plane.raw("/registry/secrets/").await?;
            anyhow::Ok((config(plane)?, stored, server(plane).restarts()))
        };
        let before = state().await?;
        let (retired, current) = (writing_key(&self.first)?, writing_key(&before.0)?);
        ensure!(!before.0.contains(&retired), "the first key was not pruned");
        for args in [&["status"][..], &["verify"], &["apply", "--yes"]] {
            run(&cli, plane, args).await?;
        }
        assert_eq!(state().await?, before);

        run(&cli, plane, &["rotate", "--yes"]).await?;
        assert_ne!(state().await?.1, before.1);
        reads_secret(plane).await?;
        run(&cli, plane, &["export", "new.json"]).await?;
        let export = fs::read_to_string(cli.folder().path().join("new.json"))?;
        assert!(export.contains(&retired) && export.contains(&current), "a key is not exported");

        // The retired key comes back from the release's archive, and then from its export alone.
        plane.restore(&self.snapshot).await?;
        run(&cli, plane, &["restore-keys", "--yes"]).await?;
        assert!(config(plane)?.contains(&retired), "the archive's key is not restored");
        fs::remove_dir_all(home(plane)?)?;
        cli.folder().write(EXPORT, &self.export)?;
        run(&cli, plane, &["restore-keys", EXPORT, "--yes"]).await?;
        assert!(config(plane)?.contains(&current), "the export's key is not restored");
        server(plane).start().await?;
        reads_secret(plane).await
    }
}

async fn run(cli: &Cli, plane: &ControlPlane, args: &[&str]) -> Result<String> {
    let mut command = cli.command(&[&["encryption"], args].concat());
    command.arg("--hosts").arg(plane.hosts_file(None)?).arg("--kubeconfig").arg(plane.kubeconfig());
    let exit = Exit::of(command).await?;
    ensure!(exit.code == Some(0), "{args:?}: {exit:?}");
    Ok(exit.stdout)
}

fn server(plane: &ControlPlane) -> &ApiServer {
    &plane.servers()[0]
}

fn home(plane: &ControlPlane) -> Result<&Path> {
    server(plane).config_file().parent().context("the file is in no folder")
}

fn config(plane: &ControlPlane) -> Result<String> {
    Ok(fs::read_to_string(server(plane).config_file())?)
}

/// The secret of the key that writes.
fn writing_key(config: &str) -> Result<String> {
    let file: Value = serde_saphyr::from_str(config)?;
    let writer =
        file["resources"][0]["providers"][0].as_object().and_then(|fields| fields.values().next());
    Ok(writer
        .and_then(|provider| provider["keys"][0]["secret"].as_str())
        .context("no key writes")?
        .to_owned())
}

fn secrets(plane: &ControlPlane) -> Result<Api<Secret>> {
    Ok(Api::namespaced(server(plane).client()?, "default"))
}

async fn write_secret(plane: &ControlPlane) -> Result<()> {
    let secret = json!({"metadata": {"name": "db"}, "stringData": {"password": MARKER}});
    secrets(plane)?.create(&Default::default(), &serde_json::from_value(secret)?).await?;
    Ok(())
}

async fn reads_secret(plane: &ControlPlane) -> Result<()> {
    let data = secrets(plane)?.get("db").await?.data.unwrap_or_default();
    ensure!(
        data.get("password").is_some_and(|value| value.0 == MARKER.as_bytes()),
        "it has changed"
    );
    Ok(())
}

/// A host's records name its machine and its file.
async fn variables(plane: &ControlPlane) -> Result<Variables> {
    let mut uname = Command::new("uname");
    uname.arg("-n");
    let hostname = Exit::of(uname).await?.success()?;
    let mut variables = Variables::default();
    // With its quotes, since a short name may be a part of anything.
    variables.set("hostname|json", &json!(hostname.trim()).to_string());
    variables.set("folder", &home(plane)?.display().to_string());
    Ok(variables)
}

/// Copies a folder of text files through `rewrite`, for their owner alone to read.
fn copy(from: &Path, to: &Path, rewrite: &impl Fn(&str) -> Result<String>) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy(&entry.path(), &target, rewrite)?;
        } else {
            fs::write(&target, rewrite(&fs::read_to_string(entry.path())?)?)?;
            fs::set_permissions(target, Permissions::from_mode(0o600))?;
        }
    }
    Ok(())
}
