//! `lanyard peering prepare`: a peering without a handshake, as YAML for Git.

mod credential;
mod manifests;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use self::credential::SuppliedKubeconfig;
pub use self::credential::parse_user;
pub use self::manifests::Manifests;
use crate::amounts::Amounts;
use crate::names::{self, LONGEST_SLICE_NAME};
use crate::objects;
use crate::side::{Side, check_distinct};
use anyhow::{Result, anyhow};
use kube::ResourceExt;
use lanyard_access::enrolment::parse_name;
use lanyard_api::liqo::ResourceSlice;
use lanyard_runtime::Key;

/// One of the two clusters of the peering.
#[expect(clippy::large_enum_variant, reason = "a command has one of these")]
pub enum Peer {
    /// Only its cluster ID is known.
    Named(String),
    /// It can be read, so the manifests keep what it has already.
    Connected(Side),
}

/// What the manifests are to say. Each field is a flag of `lanyard peering prepare`.
#[derive(Default)]
pub struct Options {
    /// The tenant namespace on the consumer.
    pub consumer_namespace: Option<String>,
    /// The tenant namespace on the provider.
    pub provider_namespace: Option<String>,
    /// A kubeconfig file that the provider accepts.
    pub credential: Option<PathBuf>,
    /// The consumer's user on the provider.
    pub user: Option<String>,
    /// The most that the consumer gets across its slices.
    pub ceiling: Option<Amounts>,
    /// The name of a first slice.
    pub slice: Option<String>,
    /// What that slice asks for.
    pub resources: Option<Amounts>,
}

impl Peer {
    fn id(&self) -> &str {
        match self {
            Self::Named(id) => id,
            Self::Connected(side) => &side.id,
        }
    }

    fn side(&self) -> Option<&Side> {
        match self {
            Self::Named(_) => None,
            Self::Connected(side) => Some(side),
        }
    }
}

/// The manifests for both clusters. Neither cluster is changed.
pub async fn manifests(consumer: &Peer, provider: &Peer, options: Options) -> Result<Manifests> {
    let (here, there) = (consumer.side(), provider.side());
    let (consumer, provider) = (consumer.id().to_owned(), provider.id().to_owned());
    check_distinct(&consumer, &provider)?;

    let consumer_namespace = namespace(options.consumer_namespace, here, &provider).await?;
    let provider_namespace = namespace(options.provider_namespace, there, &consumer).await?;

    // Applying the manifests must not undo what an omitted flag once set.
    let tenant = match there {
        Some(side) => side.tenant(&provider_namespace).await?,
        None => None,
    };
    let supplied = options.credential.as_deref().map(SuppliedKubeconfig::read).transpose()?;
    let user = match (options.user, &supplied) {
        (None, Some(supplied)) => Some(supplied.user()?),
        (None, None) => {
            tenant.as_ref().and_then(|tenant| tenant.annotations().get(names::PEER_USER)).cloned()
        }
        (user, _) => user,
    };
    let slice = match (options.slice, options.resources) {
        (Some(name), None) => {
            let asked = resources_of(here, &Key::new(&consumer_namespace, &name)).await?;
            Some((name, asked))
        }
        (name, resources) => name.zip(resources),
    };
    Ok(Manifests {
        consumer_namespace,
        provider_namespace,
        consumer,
        provider,
        user,
        kubeconfig: supplied.map(|supplied| supplied.kubeconfig),
        ceiling: objects::ceiling(tenant.as_ref(), options.ceiling.as_ref()),
        slice,
    })
}

/// The tenant namespace that was asked for, or that the cluster has, or else the usual one.
async fn namespace(asked: Option<String>, side: Option<&Side>, peer: &str) -> Result<String> {
    let name = match (asked, side) {
        (None, Some(side)) => {
            side.tenant_namespace(peer).await?.map(|namespace| namespace.name_any())
        }
        (asked, _) => asked,
    };
    Ok(name.unwrap_or_else(|| names::tenant_namespace(peer)))
}

/// What the slice at `key` asks for, if there is one.
async fn resources_of(side: Option<&Side>, key: &Key) -> Result<Amounts> {
    let Some(side) = side else { return Ok(Amounts::default()) };
    let asked = side.kube.get::<ResourceSlice>(key).await?.map(|slice| slice.spec.resources);
    Amounts::read(asked.unwrap_or_default())
        .map_err(|why| anyhow!("ResourceSlice {key}: {why}; pass --resources"))
}

/// Reads a slice's name, which must be short enough to fit in its certificate.
pub fn parse_slice(text: &str) -> Result<String, String> {
    if text.len() > LONGEST_SLICE_NAME {
        return Err(format!("use at most {LONGEST_SLICE_NAME} characters"));
    }
    parse_name(text).map_err(|why| why.to_string())
}
