//! Kubeconfigs and clients for one API server.

use anyhow::{Context as _, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{
    AuthInfo, Cluster, Context, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext,
};
use kube::{Client, Config};

use crate::http;
use crate::pki::Identity;

/// Where an API server is and how to recognise it.
pub(super) struct Endpoint {
    /// The name of the cluster, user and context in a kubeconfig.
    pub(super) name: String,
    pub(super) url: String,
    pub(super) ca_pem: String,
}

impl Endpoint {
    /// The text of a kubeconfig that refers to no other file.
    pub(super) fn kubeconfig(&self, user: AuthInfo, namespace: &str) -> Result<String> {
        let cluster = Cluster {
            server: Some(self.url.clone()),
            certificate_authority_data: Some(BASE64_STANDARD.encode(&self.ca_pem)),
            ..Cluster::default()
        };
        let context = Context {
            cluster: self.name.clone(),
            user: Some(self.name.clone()),
            namespace: Some(namespace.to_owned()),
            ..Context::default()
        };
        let kubeconfig = Kubeconfig {
            api_version: Some("v1".to_owned()),
            kind: Some("Config".to_owned()),
            clusters: vec![NamedCluster {
                name: self.name.clone(),
                cluster: Some(cluster),
                ..NamedCluster::default()
            }],
            auth_infos: vec![NamedAuthInfo {
                name: self.name.clone(),
                auth_info: Some(user),
                ..NamedAuthInfo::default()
            }],
            contexts: vec![NamedContext {
                name: self.name.clone(),
                context: Some(context),
                ..NamedContext::default()
            }],
            current_context: Some(self.name.clone()),
            ..Kubeconfig::default()
        };
        Ok(serde_json::to_string_pretty(&kubeconfig)?)
    }

    /// A client on the calling runtime. Unlike one read from a kubeconfig, it ignores proxies.
    pub(super) fn client(&self, user: AuthInfo) -> Result<Client> {
        http::install_tls_provider();
        let mut config = Config::new(self.url.parse()?);
        config.root_cert = Some(vec![pem::parse(&self.ca_pem)?.into_contents()]);
        config.auth_info = user;
        config.default_retry = false;
        Client::try_from(config).with_context(|| format!("cannot build a client for {}", self.name))
    }
}

impl From<Identity> for AuthInfo {
    fn from(identity: Identity) -> Self {
        Self {
            client_certificate_data: Some(BASE64_STANDARD.encode(identity.certificate)),
            client_key_data: Some(BASE64_STANDARD.encode(identity.key).into()),
            ..Self::default()
        }
    }
}
