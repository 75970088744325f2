//! What a test can do with a running node.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::forward::Forward;
use super::identity;
use super::image::{self, Image};
use super::machine::{Machine, utf8};
use crate::{Exit, Folder, Process};

/// A running node. All of it goes on drop, or when this process ends.
#[derive(Debug)]
pub struct Node {
    pub(super) daemons: Vec<(&'static str, Process)>,
    pub(super) machine: Machine,
}

impl Node {
    /// The node's name, which is also its host name.
    pub const NAME: &str = identity::NAME;

    /// The node's address, which only it and its pods can reach.
    pub const ADDRESS: &str = identity::ADDRESS;

    /// The administrator's kubeconfig, inside the node.
    pub const KUBECONFIG: &str = "/etc/kubernetes/admin.conf";

    /// The issuer of its ServiceAccounts' tokens.
    pub const ISSUER: &str = "https://kubernetes.default.svc.cluster.local";

    /// A command that runs inside the node, in `/`, as the cluster's administrator.
    ///
    /// `kubeadm`, `kubectl`, `helm` and `etcdctl` are on its path.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.machine.command(program);
        command.env("KUBECONFIG", Self::KUBECONFIG);
        command
    }

    /// Runs `program` inside the node, and returns its output if it succeeds.
    pub async fn run(&self, program: &str, args: &[&str]) -> Result<String> {
        let mut command = self.command(program);
        command.args(args);
        let output = Exit::of(command).await?.success();
        output.with_context(|| format!("{program} {} failed", args.join(" ")))
    }

    /// [`run`](Self::run)s `kubectl`.
    pub async fn kubectl(&self, args: &[&str]) -> Result<String> {
        self.run("kubectl", args).await
    }

    /// [`run`](Self::run)s `helm`.
    pub async fn helm(&self, args: &[&str]) -> Result<String> {
        self.run("helm", args).await
    }

    /// Lets the node and its pods reach a server of the sandbox, at the same port of
    /// [`ADDRESS`](Self::ADDRESS). `server` is its URL.
    pub fn expose(&self, server: &str) -> Result<Forward> {
        let port = url::Url::parse(server)?.port().context("the server's URL names no port")?;
        Forward::start(&self.machine, SocketAddr::new(Self::ADDRESS.parse()?, port))
    }

    /// Gives the node the images in an OCI or `docker save` archive.
    pub async fn import_image(&self, archive: &Path) -> Result<()> {
        let archive = std::path::absolute(archive)?;
        let args = ["--namespace", "k8s.io", "images", "import", utf8(&archive)?];
        self.run("ctr", &args).await.map(drop)
    }

    /// Gives the node an image called `reference` whose one layer is `folder`.
    pub async fn import_folder(
        &self,
        reference: &str,
        folder: &Path,
        entrypoint: &[&str],
    ) -> Result<()> {
        let scratch = Folder::new("image")?;
        let archive = scratch.path().join("image.tar");
        Image { reference, entrypoint, ..Image::default() }.pack(folder, &archive)?;
        self.import_image(&archive).await
    }

    /// Gives the node an image called `reference` that runs `program` with `args`.
    pub async fn import_program(
        &self,
        reference: &str,
        program: &Path,
        args: &[&str],
    ) -> Result<()> {
        let root = Folder::new("layer")?;
        let installed = image::install(program, root.path())?;
        self.import_folder(reference, root.path(), &[&[utf8(&installed)?], args].concat()).await
    }

    /// All that `daemon` has logged, which is `containerd` or `kubelet`.
    pub fn log(&self, daemon: &str) -> String {
        self.daemons
            .iter()
            .filter(|(name, _)| *name == daemon)
            .map(|(_, process)| process.log())
            .collect()
    }

    /// The last lines of each daemon's log, to show after a failure.
    pub fn last_logs(&self) -> String {
        let tail = |(name, daemon): &(&str, Process)| {
            let log = daemon.log();
            let lines: Vec<_> = log.lines().collect();
            format!("{name}:\n{}\n", lines[lines.len().saturating_sub(10)..].join("\n"))
        };
        self.daemons.iter().map(tail).collect()
    }

    pub(super) fn start_daemon(&mut self, program: &'static str, args: &[&str]) -> Result<()> {
        let mut command = self.machine.command(program);
        command.args(args);
        let log = self.machine.folder().path().join(format!("{program}.log"));
        self.daemons.push((program, Process::spawn(command, log)?));
        Ok(())
    }
}
