//! The exec plugin of the user's own kubeconfig.
//!
//! Unlike a plugin that a profile selects, it is trusted as kubectl trusts it: it gets this process's
//! environment and may use the terminal.

use std::io::{self, IsTerminal};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::Config;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use zeroize::Zeroizing;

use super::session::{Login, Session};
use crate::child::{Group, Options, Running, Stderr, Stdin};
use crate::{Problem, Reason};

const DEADLINE: Duration = Duration::from_secs(30);

/// A person may have to log in.
const INTERACTIVE_DEADLINE: Duration = Duration::from_secs(300);

const OUTPUT_LIMIT: usize = 1 << 20;

pub(super) struct Plugin(ExecConfig);

#[derive(Deserialize)]
struct Reply {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    expiration_timestamp: Option<Timestamp>,
    token: Option<SecretString>,
    client_certificate_data: Option<String>,
    client_key_data: Option<SecretString>,
}

impl Plugin {
    /// Takes the plugin out of `user`, and returns it if no other credential ranks above it.
    pub fn take_from(user: &mut AuthInfo) -> Option<Self> {
        let outranked = user.auth_provider.is_some()
            || (user.username.is_some() && user.password.is_some())
            || user.token.is_some()
            || user.token_file.is_some();
        user.exec.take().filter(|_| !outranked).map(Self)
    }

    /// A session with the server of `config`. The first run blocks, so that no deadline of a later
    /// call cuts a person's login short.
    pub fn session(self, config: Config) -> Result<Session, Problem> {
        let ended = self.command().output().map_err(|error| self.not_started(&error))?;
        let first = self.login(ended.status, &Zeroizing::new(ended.stdout))?;
        let plugin = Arc::new(self);
        Session::new(config, move || plugin.clone().run()).starting_with(first)
    }

    async fn run(self: Arc<Self>) -> Result<Login, Problem> {
        let mut command = tokio::process::Command::from(self.command());
        let options =
            Options { group: Group::Inherited, stdin: Stdin::Null, stderr: Stderr::Discard };
        let running = Running::start_configured(command.kill_on_drop(true), options)
            .map_err(|error| self.not_started(&error))?;
        let deadline = if self.is_interactive() { INTERACTIVE_DEADLINE } else { DEADLINE };
        match running.finish(b"", OUTPUT_LIMIT, deadline).await {
            Ok(ended) => self.login(ended.status, &ended.stdout),
            Err(unfinished) => Err(self.failed(match unfinished.error.kind() {
                io::ErrorKind::TimedOut => format!("did not end within {} s", deadline.as_secs()),
                _ => format!("failed: {}", unfinished.error),
            })),
        }
    }

    fn is_interactive(&self) -> bool {
        self.0.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal()
    }

    fn command(&self) -> Command {
        let Self(exec) = self;
        let mut spec = serde_json::json!({"interactive": self.is_interactive()});
        if exec.provide_cluster_info {
            spec["cluster"] = serde_json::json!(exec.cluster);
        }
        let request = serde_json::json!({
            "apiVersion": exec.api_version,
            "kind": "ExecCredential",
            "spec": spec,
        });
        let variables = exec.env.iter().flatten();
        let is_muted = exec.interactive_mode == Some(ExecInteractiveMode::Never);
        let mut command = Command::new(self.name());
        command
            .args(exec.args.iter().flatten())
            .envs(variables.filter_map(|entry| entry.get("name").zip(entry.get("value"))))
            .env("KUBERNETES_EXEC_INFO", request.to_string())
            .stdin(if self.is_interactive() { Stdio::inherit() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(if is_muted { Stdio::null() } else { Stdio::inherit() });
        for name in exec.drop_env.iter().flatten() {
            command.env_remove(name);
        }
        command
    }

    /// What a run has brought. No problem quotes the output.
    fn login(&self, status: ExitStatus, output: &[u8]) -> Result<Login, Problem> {
        if !status.success() {
            return Err(self
                .failed(format!("ended with {status}"))
                .fix("run it yourself to see why"));
        }
        let reply = serde_json::from_slice::<Reply>(output).ok();
        let reply = reply.or_else(|| lanyard_document::Document::parse(output).ok()?.decode().ok());
        let Reply { status } = reply.ok_or_else(|| self.failed("printed no ExecCredential"))?;
        let is_given = |secret: &SecretString| !secret.expose_secret().is_empty();
        let chain = status.client_certificate_data.filter(|chain| !chain.is_empty());
        let login = Login {
            token: status.token.filter(is_given),
            certificate: chain.zip(status.client_key_data.filter(is_given)),
            expires: status.expiration_timestamp,
        };
        if login.token.is_none() && login.certificate.is_none() {
            return Err(self.failed("gave neither a token nor a certificate with its key"));
        }
        Ok(login)
    }

    fn not_started(&self, error: &io::Error) -> Problem {
        let fix = self.0.install_hint.as_deref().unwrap_or("install it, or correct the kubeconfig");
        self.failed(format!("cannot be started: {error}")).fix(fix)
    }

    fn failed(&self, what: impl std::fmt::Display) -> Problem {
        Problem::new(
            Reason::PluginFailed,
            format!("the kubeconfig's plugin {} {what}", self.name()),
        )
    }

    fn name(&self) -> &str {
        self.0.command.as_deref().unwrap_or_default()
    }
}
