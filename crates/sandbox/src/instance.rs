//! Drives the `lanyard` binary as an administrator would.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use crate::{Cluster, Folder, Port, Process, http, wait};

const STARTUP: Duration = Duration::from_secs(60);

/// The binary, run with an empty environment so that it finds no kubeconfig by itself.
#[derive(Debug)]
pub struct Cli {
    binary: PathBuf,
    folder: Folder,
}

/// How a command ended.
#[derive(Debug)]
pub struct Exit {
    /// The exit status; `None` after a signal.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Exit {
    /// Runs `command` to its end.
    pub async fn of(command: impl Into<tokio::process::Command>) -> Result<Self> {
        let output = command.into().kill_on_drop(true).output().await.context("cannot run it")?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        })
    }

    /// The standard output, if the command succeeded.
    pub fn success(self) -> Result<String> {
        ensure!(self.code == Some(0), "the command ended with {:?}: {}", self.code, self.stderr);
        Ok(self.stdout)
    }
}

impl Cli {
    /// The binary at `binary`.
    pub fn new(binary: impl Into<PathBuf>) -> Result<Self> {
        Ok(Self { binary: binary.into(), folder: Folder::new("cli")? })
    }

    /// A scratch folder, which is also the commands' home and working directory.
    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// The command `lanyard <args>`.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.folder.command(&self.binary);
        command.args(args).current_dir(self.folder.path());
        command
    }

    /// Runs `lanyard <args>`.
    pub async fn run(&self, args: &[&str]) -> Result<Exit> {
        Exit::of(self.command(args)).await
    }

    /// Runs `lanyard <args>` as the administrator of `cluster`.
    pub async fn run_on(&self, cluster: &Cluster, args: &[&str]) -> Result<Exit> {
        let mut command = self.command(args);
        command.arg("--kubeconfig").arg(cluster.kubeconfig());
        Exit::of(command).await
    }
}

/// An instance called `<name>`, installed in the namespace `<name>-system`.
#[derive(Debug)]
pub struct Instance<'a> {
    cli: Cli,
    hub: &'a Cluster,
    name: String,
    namespace: String,
    scope: Vec<String>,
    runs: AtomicU32,
    /// Where its operators find the hub.
    hub_url: Mutex<String>,
}

impl<'a> Instance<'a> {
    /// Runs `lanyard install` with the scope flags `scope`.
    pub async fn install(
        binary: &Path,
        hub: &'a Cluster,
        name: &str,
        scope: &[&str],
    ) -> Result<Self> {
        let instance = Self {
            cli: Cli::new(binary)?,
            hub,
            name: name.to_owned(),
            namespace: format!("{name}-system"),
            scope: scope.iter().map(|&flag| flag.to_owned()).collect(),
            runs: AtomicU32::new(0),
            hub_url: Mutex::new(hub.server().to_owned()),
        };
        instance.reinstall().await?;
        Ok(instance)
    }

    /// Runs the same `lanyard install` again, and waits until its permissions are in force.
    pub async fn reinstall(&self) -> Result<()> {
        let args: Vec<_> = ["install"].into_iter().chain(self.scope()).collect();
        self.admin(&args).await?.success()?;
        self.hub.authorizer_synced().await
    }

    /// The instance's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The instance's namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The operator's user name on the hub.
    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }

    /// Runs `lanyard <args>` for this instance, as the hub's administrator.
    pub async fn admin(&self, args: &[&str]) -> Result<Exit> {
        self.cli.run_on(self.hub, &[args, &self.identity()].concat()).await
    }

    /// Runs `lanyard cluster add` for `cluster`, under its own name.
    pub async fn add_cluster(&self, cluster: &Cluster, flags: &[&str]) -> Result<String> {
        let kubeconfig = format!("--remote-kubeconfig={}", cluster.kubeconfig().display());
        let args = [&["cluster", "add", cluster.name(), &kubeconfig], flags].concat();
        self.admin(&args).await?.success()
    }

    /// Has the operators that start from now on reach the hub at `url`, such as a relay's.
    pub fn reach_hub_at(&self, url: &str) {
        url.clone_into(&mut self.hub_url.lock());
    }

    /// Starts the operator on its own ServiceAccount's token, and waits until it is ready.
    pub async fn run(&self, flags: &[&str]) -> Result<Operator> {
        let operator = self.spawn(flags, &[]).await?;
        operator.ready().await?;
        Ok(operator)
    }

    /// Starts the operator with the variables in `env`, without waiting for it.
    pub async fn spawn(&self, flags: &[&str], env: &[(&str, &str)]) -> Result<Operator> {
        let kubeconfig = self.hub.service_account_kubeconfig(&self.namespace, &self.name).await?;
        let direct = fs::read_to_string(&kubeconfig)?;
        fs::write(&kubeconfig, direct.replace(self.hub.server(), &self.hub_url.lock()))?;
        let port = Port::reserve()?;
        let mut command = self.cli.command(&["run"]);
        command.args(self.identity()).args(self.scope()).args(flags).envs(env.iter().copied());
        command
            .arg("--kubeconfig")
            .arg(kubeconfig)
            .arg(format!("--admin-address={}", port.address()));
        let log = format!("operator-{}.log", self.runs.fetch_add(1, Ordering::Relaxed));
        Ok(Operator { process: Process::spawn(command, self.cli.folder.path().join(log))?, port })
    }

    fn identity(&self) -> [&str; 4] {
        ["--name", &self.name, "--namespace", &self.namespace]
    }

    fn scope(&self) -> impl Iterator<Item = &str> {
        self.scope.iter().map(String::as_str)
    }
}

/// A running `lanyard run`.
#[derive(Debug)]
pub struct Operator {
    /// For signals, the exit status and the log.
    pub process: Process,
    port: Port,
}

impl Operator {
    /// Waits until `/readyz` succeeds.
    pub async fn ready(&self) -> Result<()> {
        let ready = wait::until_send("the operator to be ready", STARTUP, || self.get("/readyz"));
        ready.await.map(drop).with_context(|| self.process.log())
    }

    /// The body of a page of its admin server, such as `/metrics`.
    pub async fn get(&self, path: &str) -> Result<String> {
        let request = http::client()?.get(format!("http://{}{path}", self.port.address()));
        Ok(request.send().await?.error_for_status()?.text().await?)
    }
}
