//! One API server, asked at its own address and never through a load balancer.

use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::core::v1::Node;
use kube::Config;
use kube::core::PartialObjectMeta;
use lanyard_runtime::{ApiError, Fault, Kube};

use super::metrics::ServerMetrics;
use crate::control_plane::Host;
use crate::owner::OwnerSigns;
use crate::shell::Tunnel;

/// A client for one host's API server.
pub struct ApiServer {
    pub kube: Kube,
    tunnel: Option<Tunnel>,
}

/// The result of asking a server for its metrics.
#[derive(Clone, Debug)]
pub enum Scrape {
    Metrics(ServerMetrics),
    /// It is down, or cannot be reached, for this reason.
    NoAnswer(String),
}

impl ApiServer {
    /// The server of `host`, under the identity in `config`. `None` if the host defines none yet.
    pub async fn of(host: &Host, config: &Config) -> Result<Option<Self>> {
        let mut config = config.clone();
        let mut tunnel = None;
        if let Some(url) = &host.spec.api_server {
            config.cluster_url = url.as_str().parse()?;
        } else {
            let Some(manifest) = host.manifest().await? else { return Ok(None) };
            let unknown = |flag| {
                format!("the static pod on {} has no usable --{flag}; set its apiServer", host.name)
            };
            let address =
                manifest.parsed.flag("advertise-address").and_then(|text| text.parse().ok());
            let address = address.with_context(|| unknown("advertise-address"))?;
            let port = manifest.parsed.flag("secure-port").map_or(Ok(6443), str::parse);
            let own = std::net::SocketAddr::new(address, port.context(unknown("secure-port"))?);
            // That address is usually private, so it is reached the way its host is.
            tunnel = host.tunnel(&own.ip().to_string(), own.port()).await?;
            let dialled = tunnel.as_ref().map_or(own, Tunnel::address);
            config.cluster_url = format!("https://{dialled}").parse()?;
            config.tls_server_name = Some(own.ip().to_string());
            config.proxy_url = None;
        }
        Ok(Some(Self { kube: Kube::new(config)?, tunnel }))
    }

    /// Reads the server's metrics. A server that refuses is an error, and one that is down is not.
    pub async fn scrape(&self) -> Result<Scrape> {
        match self.kube.get_bytes("/metrics").await {
            Ok(text) => ServerMetrics::parse(&String::from_utf8_lossy(&text))
                .map(Scrape::Metrics)
                .context("its /metrics are not those of an API server"),
            Err(ApiError { fault: Fault::Unreachable(why), .. }) => {
                Ok(Scrape::NoAnswer(self.tunnel.as_ref().and_then(Tunnel::refusal).unwrap_or(why)))
            }
            Err(error) => Err(anyhow!("{error}; use a cluster administrator's kubeconfig")),
        }
    }

    /// Whether its KMS plugins pass their health check. Those of the first version have one each.
    pub async fn reaches_plugins(&self) -> bool {
        match self.kube.touch("/readyz/kms-providers").await {
            Err(ApiError { fault: Fault::NotServed, .. }) => self.is_ready().await,
            other => other.is_ok(),
        }
    }

    pub async fn is_ready(&self) -> bool {
        self.kube.touch("/readyz").await.is_ok()
    }
}

impl Scrape {
    pub fn metrics(&self) -> Option<&ServerMetrics> {
        match self {
            Self::Metrics(metrics) => Some(metrics),
            Self::NoAnswer(_) => None,
        }
    }
}

/// What the cluster's Nodes say about who built it.
pub async fn signs_of_owners(kube: &Kube) -> Result<OwnerSigns, ApiError> {
    let mut signs = OwnerSigns::default();
    for node in kube.list::<PartialObjectMeta<Node>>(None, "").await? {
        signs.add_node(&node.metadata);
    }
    Ok(signs)
}
