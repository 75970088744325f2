//! The servers that tests share, each started on first use.
//!
//! No test may change what another sees. On a shared server, a test keeps to instance names,
//! namespaces and Vault paths of its own. It needs a server of its own to do any of these, even for
//! a moment:
//!
//! - give an instance no watch list, which overlaps with every other instance;
//! - add, change or delete a CRD, or a role or policy that applies beyond its own namespaces;
//! - stop, seal or restore the server.

pub mod commands;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use lanyard_sandbox::{Cli, Cluster, Instance, Vault};
use tokio::sync::OnceCell;

/// For what is bound to happen, however busy the machine.
pub const EVENTUALLY: Duration = Duration::from_secs(60);

/// The binary under test.
pub fn binary() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_lanyard"))
}

/// The binary, with a scratch folder.
pub fn cli() -> Cli {
    Cli::new(binary()).expect("a scratch folder")
}

/// The shared hub, with Lanyard's CRDs and an audit log.
pub async fn hub() -> &'static Cluster {
    static HUB: OnceCell<Cluster> = OnceCell::const_new();
    HUB.get_or_try_init(start_hub).await.expect("the hub starts")
}

/// A hub for one test, with Lanyard's CRDs and an audit log.
pub async fn start_hub() -> Result<Cluster> {
    let hub = Cluster::builder("hub").audit_log().start().await?;
    let modules = "--modules=secrets,access,packages";
    let first = Instance::install(binary(), &hub, "first", &[modules]).await?;
    first.admin(&["uninstall"]).await?.success()?;
    // The garbage collector would take half a minute to notice the new kinds.
    hub.restart_controllers().await?;
    Ok(hub)
}

/// A shared cluster to deliver to.
pub async fn east() -> &'static Cluster {
    static EAST: OnceCell<Cluster> = OnceCell::const_new();
    EAST.get_or_try_init(|| start_member("east")).await.expect("east starts")
}

/// Another shared cluster to deliver to.
pub async fn west() -> &'static Cluster {
    static WEST: OnceCell<Cluster> = OnceCell::const_new();
    WEST.get_or_try_init(|| start_member("west")).await.expect("west starts")
}

/// A cluster to deliver to, for one test.
pub async fn start_member(name: &str) -> Result<Cluster> {
    Cluster::builder(name).without_controllers().start().await
}

/// The shared Vault.
pub async fn vault() -> &'static Vault {
    static VAULT: OnceCell<Vault> = OnceCell::const_new();
    VAULT.get_or_try_init(Vault::start).await.expect("Vault starts")
}

/// A file that another project wrote, from the folder `shared/upstream` beside the checkout.
///
/// Where that is absent the test says so and is skipped, except under CI.
pub fn upstream(path: &str) -> Option<String> {
    upstream_path(path).map(|path| std::fs::read_to_string(path).expect("a readable file"))
}

/// Where such a file or folder is, by the same rule.
pub fn upstream_path(path: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/upstream").join(path);
    let found = path.exists().then(|| path.clone());
    if found.is_none() {
        assert!(std::env::var_os("CI").is_none(), "CI needs {}", path.display());
        // Not `eprintln!`, which the test harness would swallow.
        _ = writeln!(std::io::stderr(), "skipped: there is no {}", path.display());
    }
    found
}

/// Creates namespaces.
pub async fn create_namespaces(cluster: &Cluster, names: &[&str]) -> Result<()> {
    for name in names {
        cluster
            .apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}"))
            .await?;
    }
    Ok(())
}
