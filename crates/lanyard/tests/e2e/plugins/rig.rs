//! A namespace of credentials on the hub, and ways to call a plugin.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::RoleBinding;
use lanyard_access::exec::REQUEST_VARIABLE;
use lanyard_api::multicluster::EXEC_EXTENSION;
use lanyard_sandbox::{Cli, Cluster, Exit, wait};
use serde_json::{Value, json};

use crate::fixture::MARKER;
use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

pub const V1: &str = "client.authentication.k8s.io/v1";
pub const V1BETA1: &str = "client.authentication.k8s.io/v1beta1";

/// A namespace of the hub with an account `reader`, which has permissions there alone, and a Secret
/// `east`, pinned to east, with the token of an account `guest` in the namespace of the same name
/// there.
pub struct CredentialNamespace {
    pub ns: TestNamespace<'static>,
    pub east: &'static Cluster,
    /// The reader's kubeconfig.
    pub kubeconfig: String,
    /// The guest's token.
    pub token: String,
}

impl CredentialNamespace {
    pub async fn new(namespace: &str) -> Result<Self> {
        let (hub, east) = tokio::join!(fleet::hub(), fleet::east());
        let ns = TestNamespace::new(hub, namespace);
        for (cluster, account) in [(hub, "reader"), (east, "guest")] {
            create_namespaces(cluster, &[namespace]).await?;
            ns.on(cluster).apply::<ServiceAccount>(account, json!({})).await?;
        }
        let kubeconfig = hub.service_account_kubeconfig(namespace, "reader").await?;
        let token = east.service_account_token(namespace, "guest", &[]).await?;
        let credentials = Self { ns, east, kubeconfig: kubeconfig.display().to_string(), token };
        credentials.put("east", json!({"token": credentials.token})).await?;
        credentials.admit(&credentials).await?;
        Ok(credentials)
    }

    pub fn namespace(&self) -> &str {
        &self.ns.namespace
    }

    /// The reader's user name on the hub.
    pub fn reader(&self) -> String {
        format!("system:serviceaccount:{}:reader", self.namespace())
    }

    /// The guest's user name on east.
    pub fn guest(&self) -> String {
        format!("system:serviceaccount:{}:guest", self.namespace())
    }

    /// Stores a Secret that is pinned to east.
    pub async fn put(&self, name: &str, data: Value) -> Result<()> {
        let metadata = json!({"annotations": {"lanyard.dev/server": self.east.server()}});
        let secret = json!({"metadata": metadata, "stringData": data});
        self.ns.apply::<Secret>(name, secret).await.map(drop)
    }

    /// Stores a Secret that has no pin.
    pub async fn put_unpinned(&self, name: &str, data: Value) -> Result<()> {
        self.ns.apply::<Secret>(name, json!({"stringData": data})).await.map(drop)
    }

    /// Gives the reader of `other` permissions here, and waits until they hold.
    pub async fn admit(&self, other: &Self) -> Result<()> {
        bind(&self.ns, "cluster-admin", &other.reader()).await?;
        wait::until("the binding to hold", EVENTUALLY, async || {
            let args =
                ["get", "secrets", "-n", self.namespace(), "--kubeconfig", &other.kubeconfig];
            Exit::of(self.ns.cluster.kubectl(args)).await?.success().map(drop)
        })
        .await
    }

    /// `lanyard credential <args>` as the reader, asked for a credential for east.
    pub fn plugin(&self, args: &[&str], config: Value) -> Plugin {
        Plugin::new(self.east, &[args, &["--kubeconfig", &self.kubeconfig]].concat(), config)
    }
}

/// Binds a ClusterRole to `user` in `ns`.
pub async fn bind(ns: &TestNamespace<'_>, role: &str, user: &str) -> Result<()> {
    let group = "rbac.authorization.k8s.io";
    let binding = json!({
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": group, "kind": "User", "name": user}],
    });
    ns.apply::<RoleBinding>(&user.replace(':', "-"), binding).await.map(drop)
}

/// How a kubeconfig or a profile describes `cluster`.
pub fn endpoint(cluster: &Cluster) -> Value {
    let ca = ByteString(cluster.ca_pem().into());
    json!({"server": cluster.server(), "certificate-authority-data": ca})
}

/// `endpoint` with a plugin's `config`.
pub fn configured(mut endpoint: Value, config: &Value) -> Value {
    endpoint["extensions"] = json!([{"name": EXEC_EXTENSION, "extension": config}]);
    endpoint
}

/// A kubeconfig of one context.
pub fn kubeconfig(cluster: Value, user: Value) -> String {
    let file = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": cluster}],
        "users": [{"name": "only", "user": user}],
    });
    file.to_string()
}

/// One way of calling a plugin.
pub struct Plugin {
    pub cli: Cli,
    pub command: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    pub version: &'static str,
    pub endpoint: Value,
    config: Value,
}

impl Plugin {
    /// `lanyard credential <args>`, asked for a credential for `cluster`.
    pub fn new(cluster: &Cluster, args: &[&str], config: Value) -> Self {
        Self {
            cli: fleet::cli(),
            command: fleet::binary().to_owned(),
            args: ["credential"].iter().chain(args).map(|&arg| arg.to_owned()).collect(),
            env: Vec::new(),
            version: V1,
            endpoint: endpoint(cluster),
            config,
        }
    }

    /// The same through a link called `name`.
    pub fn called(mut self, name: &str) -> Result<Self> {
        self.command = self.cli.folder().path().join(name);
        symlink(fleet::binary(), &self.command)?;
        Ok(self)
    }

    /// Writes a kubeconfig whose user is this plugin.
    pub fn kubeconfig(&self) -> Result<PathBuf> {
        let exec = json!({
            "apiVersion": self.version,
            "command": self.command,
            "args": self.args,
            "interactiveMode": "Never",
            "provideClusterInfo": true,
        });
        let cluster = configured(self.endpoint.clone(), &self.config);
        self.cli.folder().write("kubeconfig", kubeconfig(cluster, json!({"exec": exec})))
    }

    /// Who kubectl is on the other cluster, with this plugin.
    pub async fn user(&self) -> Result<String> {
        let args = ["auth", "whoami", "-o=jsonpath={.status.userInfo.username}", "--kubeconfig"];
        let mut kubectl = fleet::hub().await.kubectl(args);
        kubectl.arg(self.kubeconfig()?).env_remove("KUBECONFIG").envs(self.env.clone());
        Exit::of(kubectl).await?.success()
    }

    /// Runs it with no client in between, so that all of its output is seen.
    pub async fn run(&self) -> Result<Exit> {
        let mut cluster = self.endpoint.clone();
        cluster["config"] = self.config.clone();
        let spec = json!({"interactive": false, "cluster": cluster});
        let request = json!({"apiVersion": self.version, "kind": "ExecCredential", "spec": spec});
        self.run_with(Some(&request.to_string())).await
    }

    /// [`Plugin::run`] with any request, or none.
    pub async fn run_with(&self, request: Option<&str>) -> Result<Exit> {
        let mut command = self.cli.folder().command(&self.command);
        command.args(&self.args).envs(self.env.clone());
        command.envs(request.map(|request| (REQUEST_VARIABLE, request)));
        Exit::of(command).await
    }

    /// What it prints, as JSON.
    pub async fn reply(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.run().await?.success()?)?)
    }

    /// Checks that it fails properly, saying all of `expected`.
    pub async fn refuses(&self, expected: &[&str]) -> Result<()> {
        check_failure(&self.run().await?, expected)
    }
}

/// Checks for one line with all of `expected` and no secret, status 1, and no reply.
pub fn check_failure(exit: &Exit, expected: &[&str]) -> Result<()> {
    let Exit { code, stdout, stderr } = exit;
    ensure!(*code == Some(1) && stdout.is_empty(), "no {expected:?} in {exit:?}");
    ensure!(stderr.starts_with('[') && stderr.lines().count() == 1, "{stderr}");
    ensure!(!stderr.contains(MARKER) && !stderr.contains("eyJ"), "a secret is in {stderr}");
    ensure!(expected.iter().all(|text| stderr.contains(text)), "no {expected:?} in {stderr}");
    Ok(())
}
