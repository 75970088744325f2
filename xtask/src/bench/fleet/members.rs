//! Drives `lanyard-members`, the stand-in for the member clusters.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use lanyard_members::{Binding, Command, Copies, Counts, Identity, Namespaces, Setup, Work};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{self, Child, ChildStdin, ChildStdout};

use crate::{example, proc};

/// The process, which ends when its input is closed.
pub struct Members {
    /// Where each cluster is, and how it is known.
    pub clusters: Vec<(SocketAddr, Identity)>,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    child: Child,
}

impl Members {
    /// Starts `program` to play `count` clusters.
    pub async fn start(program: &Path, count: usize, binding: Binding) -> Result<Self> {
        let mut command = process::Command::new(program);
        command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().context("cannot start the stand-in")?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
        let output = BufReader::new(output).lines();
        let mut members = Self { clusters: Vec::new(), input, output, child };

        let identities = (0..count).map(|_| identity()).collect::<Result<_>>()?;
        let setup = Setup { identities, binding };
        let addresses: Vec<SocketAddr> = members.ask(&setup).await?;
        members.clusters = addresses.into_iter().zip(setup.identities).collect();
        Ok(members)
    }

    /// Fails if the operator has asked for something that the stand-in lacks.
    pub async fn counts(&mut self) -> Result<Counts> {
        match self.ask(&Command::Count).await? {
            Counts { unsupported: Some(request), .. } => {
                bail!("the stand-in cannot serve {request}")
            }
            counts => Ok(counts),
        }
    }

    /// Creates these on every cluster.
    pub async fn add(&mut self, namespaces: Namespaces) -> Result<()> {
        self.ask(&Command::AddNamespaces(namespaces)).await
    }

    /// Fails unless every cluster has these Secrets and no others.
    pub async fn check(&mut self, copies: Copies) -> Result<()> {
        self.ask(&Command::Check(copies)).await
    }

    /// The time that a plain client takes for `work` on every cluster.
    pub async fn floor(&mut self, work: Work, copies: Copies) -> Result<Duration> {
        self.ask(&Command::Floor(work, copies)).await
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        proc::cpu_time(self.child.id().context("the stand-in has ended")?)
    }

    async fn ask<T: DeserializeOwned>(&mut self, question: &impl Serialize) -> Result<T> {
        self.input.write_all((serde_json::to_string(question)? + "\n").as_bytes()).await?;
        let line = self.output.next_line().await?.context("the stand-in has ended")?;
        serde_json::from_str::<Result<T, String>>(&line)?.map_err(|message| anyhow!(message))
    }
}

fn identity() -> Result<Identity> {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let (certificate, key) = (made.cert.pem(), made.signing_key.serialize_pem());
    Ok(Identity { token: example::password(), certificate, key })
}
