//! Running cargo: building the `lanyard` binary, and what the benchmark sets beside it.

use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use lanyard_sandbox::Folder;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::checkout;

/// The binary's package.
pub const PACKAGE: &str = "kube-lanyard";
const BINARY: &str = "lanyard";

/// The name of both the package and its binary.
const FLOOR: &str = "lanyard-floor";

/// The stand-in for member clusters, likewise.
pub const MEMBERS: &str = "lanyard-members";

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

/// The binary that a flag names, or else a new build.
pub fn given_or(given: Option<PathBuf>, build: fn() -> Result<PathBuf>) -> Result<PathBuf> {
    let Some(given) = given else { return build() };
    ensure!(given.is_file(), "{} is not a file; name a binary that exists", given.display());
    Ok(path::absolute(given)?)
}

/// Copies `binary` into `folder`, where no later build changes it. Linux also counts more of a file
/// as resident while it is cached as the linker wrote it.
pub fn install(binary: &Path, folder: &Folder, name: &str) -> Result<PathBuf> {
    let copy = folder.path().join(name);
    fs::copy(binary, &copy).with_context(|| format!("cannot copy {}", binary.display()))?;
    Ok(copy)
}

/// Builds the binary for debugging, and returns its path.
pub fn lanyard() -> Result<PathBuf> {
    // `--workspace` chooses the features that the tests and this task were built with.
    build(BINARY, cargo(&["build", "--workspace"]))
}

/// Builds the static binary of a release, and returns its path.
pub fn release() -> Result<PathBuf> {
    build(BINARY, statically(&["--package", PACKAGE])?)
}

/// Builds the plugin's floor with the settings and features of [`release`], and returns its path.
pub fn floor() -> Result<PathBuf> {
    build(FLOOR, statically(&["--package", PACKAGE, "--package", FLOOR])?)
}

/// Builds the stand-in for member clusters likewise, and returns its path.
pub fn members() -> Result<PathBuf> {
    build(MEMBERS, statically(&["--package", PACKAGE, "--package", MEMBERS])?)
}

/// The stand-in that was built beside `binary`, and so is optimised alike.
pub fn members_beside(binary: &Path) -> Result<PathBuf> {
    let members = binary.with_file_name(MEMBERS);
    ensure!(
        members.is_file(),
        "{} is missing; add `--package {MEMBERS}` to the build of that binary, or pass --members-binary",
        members.display()
    );
    Ok(members)
}

/// What `cargo <args>` prints.
pub fn ask(args: &[&str]) -> Result<String> {
    output(cargo(args))
}

/// The packages that `cargo metadata <flag>` lists, each read as a `P`.
pub fn packages<P: DeserializeOwned>(flag: &str) -> Result<Vec<P>> {
    #[derive(Deserialize)]
    struct Metadata<P> {
        packages: Vec<P>,
    }
    let metadata = ask(&["metadata", "--format-version=1", flag])?;
    Ok(serde_json::from_str::<Metadata<P>>(&metadata)?.packages)
}

fn statically(packages: &[&str]) -> Result<Command> {
    ensure!(
        cfg!(target_os = "linux"),
        "a static binary needs Linux; build there, or pass --binary"
    );
    let mut flags = vec!["-Ctarget-feature=+crt-static".to_owned()];
    if cfg!(target_env = "gnu") {
        let services = checkout::root().join("crates/lanyard/static.c");
        flags.push(format!("-Clink-arg={}", services.display()));
    }
    // With a target named, the flags stay off build scripts and macros, which cannot be static.
    let mut cargo = cargo(&["build", "--profile=dist", "--locked", "--target=host-tuple"]);
    // Cargo's own folder for this profile would be target/dist, where a release's files go.
    cargo.arg("--target-dir=target/static");
    cargo.args(packages).env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    Ok(cargo)
}

fn build(binary: &str, mut cargo: Command) -> Result<PathBuf> {
    cargo.args(["--bin", binary, "--message-format=json-render-diagnostics"]);
    let messages = output(cargo).with_context(|| format!("{binary} does not build"))?;
    let mut artifacts =
        messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    let built = artifacts.find(|artifact| artifact.target.name == binary);
    Ok(built.with_context(|| format!("cargo built no executable {binary}"))?.executable)
}

/// The cargo that runs this task, at the top of the checkout.
fn cargo(args: &[&str]) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    for (name, _) in env::vars_os() {
        if OWN_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo.args(args).current_dir(checkout::root()).stderr(Stdio::inherit());
    cargo
}

fn output(mut cargo: Command) -> Result<String> {
    let output = cargo.output().context("cannot run cargo")?;
    ensure!(output.status.success(), "cargo failed; see its errors above");
    Ok(String::from_utf8(output.stdout)?)
}
