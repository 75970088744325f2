//! The clouds' own Python SDKs, to check our stand-ins against.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::programs::{Entry, Environment, entry, environment};
use crate::{Folder, process};

/// Wheels, because conda-forge's builds lag the clouds' APIs. The environment has the rest that
/// they import.
const SDKS: &str = include_str!("python/sdks.txt");
const RUNNER: &str = include_str!("python/runner.py");

const INSTALL_TIMEOUT: Duration = Duration::from_secs(600);
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(300);

const INSTALL_FLAGS: &[&str] = &[
    "--require-hashes",
    "--no-deps",
    "--only-binary=:all:",
    "--no-compile",
    "--no-cache-dir",
    "--no-user",
    "--no-input",
    "--disable-pip-version-check",
];

/// Where Google's client has a description of each of its APIs, 100 MB in all.
const DISCOVERY_DOCUMENTS: &str = "googleapiclient/discovery_cache/documents";
const KEPT_DOCUMENTS: [&str; 3] =
    ["iamcredentials.v1.json", "secretmanager.v1.json", "sts.v1.json"];

/// These keep an SDK from looking for a metadata service or for real credentials.
const NO_CLOUD: [(&str, &str); 4] = [
    ("AWS_ACCESS_KEY_ID", "dummy"),
    ("AWS_SECRET_ACCESS_KEY", "dummy"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("NO_GCE_CHECK", "true"),
];

/// Runs Python source in `folder`, and returns all that it printed. A failure has the traceback.
///
/// The script can import Google's and Azure's SDKs, `requests` and `jsonschema`. It inherits no
/// environment, sees `variables`, and cannot resolve or connect to anything but loopback.
pub async fn run_with_sdks(
    folder: &Folder,
    script: &str,
    variables: &[(&str, &str)],
) -> Result<String> {
    let python = Python::find().await?;
    let sdks = python.sdks().await?;
    let name = format!("script-{:016x}", fastrand::u64(..));
    let script = folder.write(&format!("{name}.py"), script)?;
    let mut command = Command::new(python.program());
    command.args(["-u", "-c", RUNNER]).arg(script).current_dir(folder.path());
    command.envs(python.variables()).envs(variables.iter().copied());
    command.env("PYTHONPATH", env::join_paths([sdks, python.packages()])?);
    process::run(command, folder.path().join(format!("{name}.log")), SCRIPT_TIMEOUT).await
}

/// The pinned interpreter and its packages.
pub(crate) struct Python(PathBuf);

impl Python {
    /// Finds it in the cache, or downloads it.
    pub(crate) async fn find() -> Result<Self> {
        Ok(Self(environment(Environment::Python).await?))
    }

    pub(crate) fn program(&self) -> PathBuf {
        self.0.join("bin/python3")
    }

    /// The environment in which it finds its packages, and no cloud.
    pub(crate) fn variables(&self) -> Vec<(&'static str, String)> {
        let mut variables = NO_CLOUD.map(|(name, value)| (name, value.to_owned())).to_vec();
        variables.push(("PYTHONPATH", self.packages().display().to_string()));
        variables
    }

    fn packages(&self) -> PathBuf {
        self.0.join("site-packages")
    }

    /// The folder with the SDKs, which pip fills on first use.
    async fn sdks(&self) -> Result<PathBuf> {
        let staging = match entry("sdks", SDKS).await? {
            Entry::Cached(folder) => return Ok(folder),
            Entry::Missing(staging) => staging,
        };
        let folder = Folder::new("pip")?;
        let mut pip = Command::new(self.program());
        pip.args(["-s", "-m", "pip", "install"]).args(INSTALL_FLAGS);
        pip.arg("--requirement").arg(folder.write("sdks.txt", SDKS)?);
        pip.arg("--target").arg(staging.path()).current_dir(folder.path());
        // Like every download, this one needs the caller's mirror, proxy and CA certificates.
        pip.envs(env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("PYTHON")));
        pip.env("PYTHONPATH", self.packages()).env("PIP_REQUIRE_VIRTUALENV", "0");
        pip.env("TMPDIR", folder.path());
        let installed = process::run(pip, folder.path().join("pip.log"), INSTALL_TIMEOUT).await;
        installed.context("cannot download the clouds' SDKs; check the network")?;
        remove_other_documents(&staging.path().join(DISCOVERY_DOCUMENTS))?;
        staging.publish()
    }
}

fn remove_other_documents(folder: &Path) -> Result<()> {
    for document in fs::read_dir(folder)? {
        let document = document?;
        if !KEPT_DOCUMENTS.iter().any(|&name| document.file_name() == name) {
            fs::remove_file(document.path())?;
        }
    }
    Ok(())
}
