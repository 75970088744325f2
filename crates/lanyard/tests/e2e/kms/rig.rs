//! A running `lanyard kms` on a transit key of its own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::client::conn::http2;
use hyper::http::uri::{PathAndQuery, Uri};
use hyper_util::rt::{TokioExecutor, TokioIo};
use lanyard_encryption::kms::wire::{
    DECRYPT, DecryptRequest, DecryptResponse, ENCRYPT, EncryptRequest, EncryptResponse, STATUS,
    StatusResponse,
};
use lanyard_sandbox::{Cli, Process, Vault, wait};
use prost::Message;
use tokio::net::UnixStream;

use crate::fleet::{self, EVENTUALLY};

/// A plugin whose token has only the policy in the manual.
pub struct Plugin<'a> {
    process: Option<Process>,
    vault: &'a Vault,
    key: String,
    socket: PathBuf,
    cli: Cli,
}

impl<'a> Plugin<'a> {
    /// Creates the transit key `key`, which no other test may use, and starts a healthy plugin.
    pub async fn start(vault: &'a Vault, key: &str) -> Result<Self> {
        let mut plugin = Self::prepare(vault, key).await?;
        plugin.write("token", &vault.periodic_token(key, Duration::from_secs(3600)).await?)?;
        plugin.resume().await?;
        Ok(plugin)
    }

    /// Creates the key and a policy of the same name, and starts nothing.
    pub async fn prepare(vault: &'a Vault, key: &str) -> Result<Self> {
        vault.create_transit_key(key).await?;
        vault.policy(key, &policy(key)).await?;
        let cli = fleet::cli();
        let socket = cli.folder().path().join("kms.sock");
        Ok(Self { process: None, vault, key: key.to_owned(), socket, cli })
    }

    /// Starts the process with these credentials, without waiting for it.
    pub fn spawn(&mut self, flags: &[&str], env: &[(&str, &str)]) -> Result<()> {
        let mut command = self.cli.command(&["kms", "--log-level=debug", "--key", &self.key]);
        command.args(["--listen", &self.endpoint()]).args(flags);
        command.env("VAULT_ADDR", self.vault.address()).envs(env.iter().copied());
        self.process = Some(Process::spawn(command, self.cli.folder().path().join("kms.log"))?);
        Ok(())
    }

    /// Writes a file in the plugin's working directory.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        self.cli.folder().write(name, format!("{text}\n")).map(drop)
    }

    /// The socket's file.
    pub fn socket(&self) -> &Path {
        &self.socket
    }

    /// The socket, as an EncryptionConfiguration names it.
    pub fn endpoint(&self) -> String {
        format!("unix://{}", self.socket.display())
    }

    /// Adds a version to the key, and returns the new key id.
    pub async fn rotate(&self) -> Result<String> {
        self.vault.rotate_transit_key(&self.key).await?;
        self.key_id().await
    }

    /// Ends the process with SIGTERM.
    pub async fn stop(&self) -> Result<()> {
        let status = self.process().terminate().await?;
        anyhow::ensure!(status.success(), "the plugin ended with {status}");
        Ok(())
    }

    /// Starts it again after [`stop`](Self::stop), and waits until it is healthy.
    pub async fn resume(&mut self) -> Result<()> {
        self.spawn(&["--token-file=token"], &[])?;
        self.healthy().await.map(drop)
    }

    /// The process that was started last.
    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("a started plugin")
    }

    /// Waits until `Status` succeeds, and returns the key id.
    pub async fn healthy(&self) -> Result<String> {
        let key_id = wait::until("a healthy plugin", EVENTUALLY, async || self.key_id().await);
        key_id.await.with_context(|| self.process().log())
    }

    /// The key id, from one call of `Status`.
    pub async fn key_id(&self) -> Result<String> {
        let status: StatusResponse = self.call(STATUS, ()).await?;
        assert_eq!((&*status.version, &*status.healthz), ("v2", "ok"));
        Ok(status.key_id)
    }

    /// Calls `Encrypt`.
    pub async fn encrypt(&self, plaintext: &[u8]) -> Result<EncryptResponse> {
        self.call(ENCRYPT, EncryptRequest { plaintext: plaintext.into(), uid: "test".into() }).await
    }

    /// Calls `Decrypt`.
    pub async fn decrypt(&self, wrapped: &EncryptResponse) -> Result<Vec<u8>> {
        let (ciphertext, key_id) = (wrapped.ciphertext.clone(), wrapped.key_id.clone());
        let request = DecryptRequest { ciphertext, key_id, uid: "test".into() };
        Ok(self.call::<_, DecryptResponse>(DECRYPT, request).await?.plaintext)
    }

    async fn call<Q, R>(&self, method: &'static str, request: Q) -> Result<R>
    where
        Q: Message + 'static,
        R: Message + Default + 'static,
    {
        let stream = TokioIo::new(UnixStream::connect(&self.socket).await?);
        let (mut sender, driver) = http2::handshake(TokioExecutor::new(), stream).await?;
        tokio::spawn(driver);
        let service = tower::service_fn(move |request| sender.send_request(request));
        let mut grpc =
            tonic::client::Grpc::with_origin(service, Uri::from_static("http://localhost"));
        let (path, codec) = (PathAndQuery::from_static(method), tonic_prost::ProstCodec::default());
        Ok(grpc.unary(tonic::Request::new(request), path, codec).await?.into_inner())
    }
}

/// The policy in the manual, for `key`.
pub fn policy(key: &str) -> String {
    include_str!("../../../../../examples/encryption/policy.hcl").replace("kubernetes", key)
}
