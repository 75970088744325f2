//! Credentials for users other than the administrator.

use std::path::PathBuf;

use anyhow::{Context, Result};
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::PostParams;
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};

use super::Cluster;
use crate::http;

const TOKEN_SECONDS: i64 = 6 * 60 * 60;

impl Cluster {
    /// A new six-hour token of an existing ServiceAccount.
    ///
    /// With no `audiences`, the token is for this cluster's API server.
    pub async fn service_account_token(
        &self,
        namespace: &str,
        name: &str,
        audiences: &[&str],
    ) -> Result<String> {
        let request = TokenRequest {
            spec: TokenRequestSpec {
                audiences: audiences.iter().map(|&name| name.to_owned()).collect(),
                expiration_seconds: Some(TOKEN_SECONDS),
                ..TokenRequestSpec::default()
            },
            ..TokenRequest::default()
        };
        let response = Api::<ServiceAccount>::namespaced(self.client()?, namespace)
            .create_token_request(name, &PostParams::default(), &request)
            .await
            .with_context(|| format!("cannot get a token of ServiceAccount {namespace}/{name}"))?;
        Ok(response.status.context("no token was issued")?.token)
    }

    /// A kubeconfig with a new token of an existing ServiceAccount, set to its namespace.
    pub async fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> Result<PathBuf> {
        let token = self.service_account_token(namespace, name, &[]).await?;
        let user = AuthInfo { token: Some(token.into()), ..AuthInfo::default() };
        self.write_kubeconfig(user, namespace)
    }

    /// A kubeconfig with a client certificate for `user` in `groups`.
    pub fn user_kubeconfig(&self, user: &str, groups: &[&str]) -> Result<PathBuf> {
        self.write_kubeconfig(self.authority.client(user, groups)?.into(), "default")
    }

    /// A client for the text of a kubeconfig, in its context's namespace. It never retries.
    pub async fn client_from(kubeconfig: &[u8]) -> Result<Client> {
        http::install_tls_provider();
        let kubeconfig = Kubeconfig::from_yaml(str::from_utf8(kubeconfig)?)?;
        let options = KubeConfigOptions::default();
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
        // kube takes a proxy from the environment, and every server here is on loopback.
        config.proxy_url = None;
        config.default_retry = false;
        Ok(Client::try_from(config)?)
    }

    fn write_kubeconfig(&self, user: AuthInfo, namespace: &str) -> Result<PathBuf> {
        // Never reuse a name: another test may be reading the last file for this user.
        let name = format!("{:016x}.kubeconfig", fastrand::u64(..));
        let kubeconfig = self.endpoint.kubeconfig(user, namespace)?;
        self.folder.write(&name, kubeconfig)
    }
}
