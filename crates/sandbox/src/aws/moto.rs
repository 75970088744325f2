//! The moto server, and its administrator.

use anyhow::Result;
use bytes::Bytes;
use http::HeaderMap;
use http::header::{CONNECTION, TRANSFER_ENCODING};
use serde_json::{Value, json};
use tokio::net::TcpStream;

use super::sign::{AccessKey, Endpoint, send};
use super::wire::{Answer, Service};
use crate::python::Python;
use crate::server::Server;
use crate::{Folder, Port};

/// moto checks every request after this many, which is how many make the administrator.
const UNCHECKED_REQUESTS: &str = "3";

/// moto with its checks on.
pub(super) struct Moto {
    // Fields drop in order: the server must go before its folder and port.
    _server: Server,
    endpoint: Endpoint,
    admin: AccessKey,
    _folder: Folder,
    _port: Port,
}

impl Moto {
    pub(super) async fn start() -> Result<Self> {
        let python = Python::find().await?;
        let (folder, port) = (Folder::new("moto")?, Port::reserve()?);
        let (address, number) = (port.address(), port.number().to_string());
        let args = ["-m", "moto.server", "-H", "127.0.0.1", "-p", &number].map(String::from);
        let mut variables = python.variables();
        variables.push(("INITIAL_NO_AUTH_ACTION_COUNT", UNCHECKED_REQUESTS.to_owned()));
        let server = Server::at("moto", python.program(), &folder, args.to_vec());
        let server = server.with_variables(variables);
        // The probe sends nothing, since a request could be one of the unchecked ones.
        server.start(|| async move { Ok(TcpStream::connect(address).await.map(drop)?) }).await?;

        let mut moto = Self {
            _server: server,
            endpoint: Endpoint::new(address)?,
            admin: AccessKey { id: "dummy".into(), secret: "dummy".into(), session_token: None },
            _folder: folder,
            _port: port,
        };
        moto.admin = moto.user("sandbox-administrator", &["*"]).await?;
        Ok(moto)
    }

    /// Calls a service that speaks JSON, as the administrator.
    pub(super) async fn json(
        &self,
        service: Service,
        operation: &str,
        body: &Value,
    ) -> Result<Answer> {
        self.endpoint.json(&self.admin, service, operation, body).await
    }

    /// Calls STS as the administrator.
    pub(super) async fn sts(&self, fields: &[(&str, &str)]) -> Result<Answer> {
        self.endpoint.form(Some(&self.admin), "sts", fields).await
    }

    /// Passes a client's request on with its own signature.
    pub(super) async fn forward(&self, mut headers: HeaderMap, body: Bytes) -> Result<Answer> {
        headers.remove(CONNECTION);
        headers.remove(TRANSFER_ENCODING);
        send(self.endpoint.post().headers(headers).body(body)).await
    }

    /// Creates a user unless it exists, sets its policy, and gives it a new key.
    pub(super) async fn user(&self, name: &str, actions: &[&str]) -> Result<AccessKey> {
        let (user, policy) = (("UserName", name), policy(actions));
        self.create("CreateUser", &[user]).await?;
        let fields = [user, ("PolicyName", "sandbox"), ("PolicyDocument", policy.as_str())];
        self.iam("PutUserPolicy", &fields).await?.success()?;
        AccessKey::in_answer(&self.iam("CreateAccessKey", &[user]).await?.success()?)
    }

    /// Creates a role unless it exists, and sets its policy.
    pub(super) async fn role(&self, name: &str, actions: &[&str]) -> Result<()> {
        // moto wants a trust policy, but does not apply it to a web identity.
        let trust = document(&json!({
            "Effect": "Allow",
            "Action": "sts:AssumeRoleWithWebIdentity",
            "Principal": {"Federated": "sandbox"},
        }));
        let (role, policy) = (("RoleName", name), policy(actions));
        self.create("CreateRole", &[role, ("AssumeRolePolicyDocument", trust.as_str())]).await?;
        let fields = [role, ("PolicyName", "sandbox"), ("PolicyDocument", policy.as_str())];
        self.iam("PutRolePolicy", &fields).await?.success().map(drop)
    }

    async fn create(&self, action: &str, fields: &[(&str, &str)]) -> Result<()> {
        let answer = self.iam(action, fields).await?;
        if answer.is_error("EntityAlreadyExists") { Ok(()) } else { answer.success().map(drop) }
    }

    async fn iam(&self, action: &str, fields: &[(&str, &str)]) -> Result<Answer> {
        let mut all = vec![("Action", action), ("Version", "2010-05-08")];
        all.extend_from_slice(fields);
        self.endpoint.form(Some(&self.admin), "iam", &all).await
    }
}

/// A policy that allows `actions`. moto matches no resource but `*`.
fn policy(actions: &[&str]) -> String {
    document(&match actions {
        [] => json!({"Effect": "Deny", "Action": "*", "Resource": "*"}),
        _ => json!({"Effect": "Allow", "Action": actions, "Resource": "*"}),
    })
}

fn document(statement: &Value) -> String {
    json!({"Version": "2012-10-17", "Statement": [statement]}).to_string()
}
