//! Building the `lanyard` binary, and its floor.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

const PACKAGE: &str = "kube-lanyard";
const BINARY: &str = "lanyard";

/// The name of both the package and its binary.
const FLOOR: &str = "lanyard-floor";

/// What `cargo run` tells a program about its own package. Build scripts watch these, so passing
/// them on would rebuild their crates, and all that depend on them.
const OWN_VARIABLES: [&str; 2] = ["CARGO_PKG_", "CARGO_MANIFEST_"];

/// The part of cargo's `compiler-artifact` message that names an executable.
#[derive(Deserialize)]
struct Artifact {
    target: Target,
    executable: PathBuf,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

/// Builds the binary for debugging, and returns its path.
pub fn lanyard() -> Result<PathBuf> {
    // `--workspace` chooses the features that the tests and this task were built with.
    build(BINARY, &["--workspace"])
}

/// Builds the binary as `cargo install` would, and returns its path.
pub fn release() -> Result<PathBuf> {
    build(BINARY, &["--release", "--package", PACKAGE])
}

/// Builds the plugin's floor with the profile and features of [`release`], and returns its path.
pub fn floor() -> Result<PathBuf> {
    build(FLOOR, &["--release", "--package", PACKAGE, "--package", FLOOR])
}

/// Builds with the cargo that runs this task.
fn build(binary: &str, flags: &[&str]) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--bin", binary]).args(flags);
    cargo.arg("--message-format=json-render-diagnostics");
    for (name, _) in env::vars_os() {
        if OWN_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    let output = cargo.current_dir(crate::root()).stderr(Stdio::inherit()).output();
    let output = output.context("cannot run cargo")?;
    ensure!(output.status.success(), "{binary} does not build; see cargo's errors above");

    let messages = output.stdout.split(|&byte| byte == b'\n');
    let mut artifacts = messages.filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let built = artifacts.find(|artifact| artifact.target.name == binary);
    Ok(built.with_context(|| format!("cargo built no executable {binary}"))?.executable)
}
