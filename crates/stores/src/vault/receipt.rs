//! What it takes to renew and revoke a credential of Vault's. This is a stored format.

use lanyard_runtime::{Problem, Reason};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};

use super::lifetime::Lifetime;
use crate::value::Value;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Receipt {
    VaultLease(Box<Lease>),
    VaultCertificate { mount: String, serial: String },
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    /// A source is often deleted together with its SyncedSecrets, whose leases must still be revoked.
    pub server: Server,
    pub token: LeaseToken,
    pub id: String,
    pub lifetime: Lifetime,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Server {
    pub address: String,
    pub ca_bundle: Option<String>,
    pub namespace: Option<String>,
}

/// The token that a lease is issued to, and dies with.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LeaseToken {
    #[serde(serialize_with = "exposed")]
    pub value: SecretString,
    pub origin: TokenOrigin,
    /// `None` if it has no end.
    pub lifetime: Option<Lifetime>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum TokenOrigin {
    /// A login for this credential alone.
    Login,
    /// The source's `tokenSecretRef`. Others use it too, so it is never revoked.
    Stored,
}

impl Receipt {
    /// Serde's own message may quote the token, so it is dropped.
    pub fn read(bytes: &Value) -> Result<Self, Problem> {
        serde_json::from_slice(bytes.expose()).map_err(|_| unreadable())
    }

    pub fn write(&self) -> Value {
        // Strings, numbers and times always serialise.
        serde_json::to_vec(self).unwrap_or_default().into()
    }
}

impl Lease {
    pub fn read(bytes: &Value) -> Result<Box<Self>, Problem> {
        match Receipt::read(bytes)? {
            Receipt::VaultLease(lease) => Ok(lease),
            Receipt::VaultCertificate { .. } => Err(unreadable()),
        }
    }
}

fn unreadable() -> Problem {
    Problem::new(Reason::Unreadable, "the record of the credential's lease cannot be decoded")
}

fn exposed<S: Serializer>(secret: &SecretString, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(secret.expose_secret())
}
