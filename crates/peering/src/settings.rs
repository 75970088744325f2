//! The settings of both roles.

use std::time::Duration;

use crate::amounts::Amounts;
use crate::crypto::KeyType;

/// How this cluster peers.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The cluster's ID. By default it keeps the one that it has published, or takes the hub's.
    pub cluster_id: Option<String>,
    /// The kind of key to make, if the cluster has none yet.
    pub key_type: KeyType,
    /// The API server's address for consumers. By default it is the one that the operator uses.
    pub address: Option<String>,
    /// The CA with which consumers verify that address.
    pub ca: Ca,
    /// The ceiling of a tenant that has none of its own.
    pub ceiling: Amounts,
    /// What a slice gets of the resources that it does not name.
    pub defaults: Amounts,
    /// How long to ask certificates for.
    pub lifetime: Duration,
    /// How often providers are asked for their health.
    pub health_interval: Duration,
}

/// The CA with which consumers verify a provider's address.
#[derive(Clone, Debug)]
pub enum Ca {
    /// The CA that the operator itself trusts.
    Own,
    /// A public one, so none is handed out.
    Public,
    /// These certificates.
    Pem(Vec<u8>),
}
