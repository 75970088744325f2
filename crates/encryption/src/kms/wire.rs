//! The service `v2.KeyManagementService`, without the annotations, which we do not use.

use prost::Message;

/// The method that takes nothing and gives a [`StatusResponse`].
pub const STATUS: &str = "/v2.KeyManagementService/Status";
/// The method that takes an [`EncryptRequest`].
pub const ENCRYPT: &str = "/v2.KeyManagementService/Encrypt";
/// The method that takes a [`DecryptRequest`].
pub const DECRYPT: &str = "/v2.KeyManagementService/Decrypt";

/// The plugin's health and current key.
#[derive(Message)]
pub struct StatusResponse {
    /// The protocol's version.
    #[prost(string, tag = "1")]
    pub version: String,
    /// `ok` if all is well.
    #[prost(string, tag = "2")]
    pub healthz: String,
    /// The key that encrypts.
    #[prost(string, tag = "3")]
    pub key_id: String,
}

/// A seed to wrap.
#[derive(Message)]
#[prost(skip_debug)]
pub struct EncryptRequest {
    /// The seed.
    #[prost(bytes = "vec", tag = "1")]
    pub plaintext: Vec<u8>,
    /// The call's id in the API server's log.
    #[prost(string, tag = "2")]
    pub uid: String,
}

/// A wrapped seed.
#[derive(Message)]
#[prost(skip_debug)]
pub struct EncryptResponse {
    /// What is stored beside each value.
    #[prost(bytes = "vec", tag = "1")]
    pub ciphertext: Vec<u8>,
    /// The key that wrapped it.
    #[prost(string, tag = "2")]
    pub key_id: String,
}

/// A seed to unwrap.
#[derive(Message)]
#[prost(skip_debug)]
pub struct DecryptRequest {
    /// From an [`EncryptResponse`].
    #[prost(bytes = "vec", tag = "1")]
    pub ciphertext: Vec<u8>,
    /// The call's id in the API server's log.
    #[prost(string, tag = "2")]
    pub uid: String,
    /// From the same response.
    #[prost(string, tag = "3")]
    pub key_id: String,
}

/// An unwrapped seed.
#[derive(Message)]
#[prost(skip_debug)]
pub struct DecryptResponse {
    /// The seed.
    #[prost(bytes = "vec", tag = "1")]
    pub plaintext: Vec<u8>,
}
