//! The servers that tests share, each started on first use.
//!
//! No test may change what another sees. On a shared server, a test keeps to instance names,
//! namespaces and Vault paths of its own. It needs a server of its own to do any of these, even for
//! a moment:
//!
//! - give an instance no watch list, which overlaps with every other instance;
//! - add, change or delete a CRD, or a role or policy that applies beyond its own namespaces;
//! - stop, seal or restore the server.

mod cleanup;
pub mod commands;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::Result;
use lanyard_sandbox::{Cli, Cluster, Instance, Vault, prerequisite};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

pub use self::cleanup::Cleanup;

/// For what is bound to happen, however busy the machine.
pub const EVENTUALLY: Duration = Duration::from_secs(60);

/// The variable that names the folder of other projects' files.
const CONFORMANCE_FILES: &str = "LANYARD_CONFORMANCE_FILES";

static HUB: OnceCell<Cluster> = OnceCell::const_new();
static EAST: OnceCell<Cluster> = OnceCell::const_new();
static WEST: OnceCell<Cluster> = OnceCell::const_new();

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
    HUB.get_or_try_init(start_hub).await.expect("the hub starts")
}

/// A new hub, with Lanyard's CRDs and an audit log.
pub async fn start_hub() -> Result<Cluster> {
    let hub = Cluster::builder("hub").audit_log().busy().start().await?;
    let modules = "--modules=secrets,access,packages";
    let first = Instance::install(binary(), &hub, "first", &[modules]).await?;
    first.admin(&["uninstall"]).await?.success()?;
    // The garbage collector would take half a minute to notice the new kinds.
    hub.restart_controllers().await?;
    Ok(hub)
}

/// A shared cluster to deliver to.
pub async fn east() -> &'static Cluster {
    EAST.get_or_try_init(|| start_member("east")).await.expect("east starts")
}

/// Another shared cluster to deliver to.
pub async fn west() -> &'static Cluster {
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

/// Waits for a core, in a test that keeps one busy for long. Most tests only wait, so more of them
/// run at once than there are cores.
pub async fn reserve_core() -> SemaphorePermit<'static> {
    static CORES: LazyLock<Semaphore> =
        LazyLock::new(|| Semaphore::new(thread::available_parallelism().map_or(1, NonZero::get)));
    CORES.acquire().await.expect("it is never closed")
}

/// A file that another project wrote. With no folder of those, the test is skipped.
pub fn upstream(path: &str) -> Option<String> {
    upstream_path(path).map(|path| fs::read_to_string(path).expect("a readable file"))
}

/// Where such a file or folder is, by the same rule.
pub fn upstream_path(path: &str) -> Option<PathBuf> {
    let folder = env::var_os(CONFORMANCE_FILES).filter(|folder| !folder.is_empty());
    let folder = prerequisite::or_skip(&format!("{path} in ${CONFORMANCE_FILES}"), folder)?;
    let path = Path::new(&folder).join(path);
    assert!(
        path.is_absolute() && path.exists(),
        "there is no {}; set {CONFORMANCE_FILES} to the absolute path of the conformance files",
        path.display()
    );
    Some(path)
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
