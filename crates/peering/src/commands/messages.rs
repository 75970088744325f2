//! What the two sides of a handshake send each other. None of it is secret.

use std::path::Path;

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use lanyard_document::{Document, Error};
use lanyard_runtime::names::{DNS_LABEL_RULE, is_dns_label};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::side::Role;

const API_VERSION: &str = "lanyard.dev/v1alpha1";

/// One message between a consumer and a provider.
#[derive(Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Message<B> {
    api_version: String,
    kind: String,
    /// The consumer's cluster ID.
    pub consumer: String,
    /// The provider's cluster ID.
    pub provider: String,
    /// The part that depends on the kind.
    pub spec: B,
}

/// What one kind of message says.
pub trait Body: DeserializeOwned + Serialize {
    /// The `kind` in the file.
    const KIND: &str;
    /// The step that prints it.
    const STEP: &str;
    /// The side that it is sent to.
    const RECIPIENT: Role;
    /// The step that reads it there.
    const NEXT_STEP: &str;
}

/// From the provider: what to sign.
#[derive(Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Invitation {
    /// The provider's nonce.
    pub nonce: String,
}

/// From the consumer: its key, and proof that it holds it.
#[derive(Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Request {
    /// The public key, in PEM.
    pub public_key: String,
    /// The request for a certificate, in PEM.
    pub csr: String,
    /// The signature of the nonce.
    pub signature: ByteString,
}

/// From the provider: where it is, and a certificate that is of no use without the consumer's key.
#[derive(Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Grant {
    /// The tenant namespace on the provider.
    pub namespace: String,
    /// The provider's address.
    pub api_server: String,
    /// A proxy on the way there.
    #[serde(default, rename = "proxyURL", skip_serializing_if = "Option::is_none")]
    pub proxy_url: Option<String>,
    /// The provider's CA in PEM; absent if it is publicly trusted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    /// The certificate, in PEM.
    pub certificate: String,
}

impl Body for Invitation {
    const KIND: &str = "PeeringInvitation";
    const STEP: &str = "invite";
    const RECIPIENT: Role = Role::Consumer;
    const NEXT_STEP: &str = "request";
}

impl Body for Request {
    const KIND: &str = "PeeringRequest";
    const STEP: &str = "request";
    const RECIPIENT: Role = Role::Provider;
    const NEXT_STEP: &str = "grant";
}

impl Body for Grant {
    const KIND: &str = "PeeringGrant";
    const STEP: &str = "grant";
    const RECIPIENT: Role = Role::Consumer;
    const NEXT_STEP: &str = "accept";
}

impl<B: Body> Message<B> {
    /// A message with the current `apiVersion`.
    pub fn new(consumer: &str, provider: &str, spec: B) -> Self {
        let (api_version, kind) = (API_VERSION.to_owned(), B::KIND.to_owned());
        Self { api_version, kind, consumer: consumer.into(), provider: provider.into(), spec }
    }

    /// Reads a file that the other side sent.
    pub fn read(path: &Path) -> Result<Self> {
        let message = Document::read(path).and_then(|document| Self::decode(&document));
        message.with_context(|| format!("cannot use {}", path.display()))
    }

    /// The text of the file to send, which starts with what its recipient is to do.
    pub fn to_file(&self) -> Result<String> {
        Ok(format!(
            "# For the {}'s administrator: lanyard peering establish {} FILE\n\
             # Nothing here is secret, but send it by a way on which nobody can alter it.\n{}",
            B::RECIPIENT,
            B::NEXT_STEP,
            serde_saphyr::to_string(self)?.trim_end()
        ))
    }

    fn decode(document: &Document) -> Result<Self, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Header {
            api_version: Option<String>,
            kind: Option<String>,
        }
        let Header { api_version, kind } = document.decode()?;
        if kind.as_deref() != Some(B::KIND) {
            let (kind, step) = (B::KIND, B::STEP);
            let cause = format!("expected {kind}, as `lanyard peering establish {step}` prints it");
            return Err(document.error("kind", cause));
        }
        if api_version.as_deref() != Some(API_VERSION) {
            return Err(document.error("apiVersion", format!("expected {API_VERSION}")));
        }
        let message: Self = document.decode()?;
        for (field, id) in [("consumer", &message.consumer), ("provider", &message.provider)] {
            if !is_dns_label(id) {
                return Err(document.error(field, DNS_LABEL_RULE));
            }
        }
        Ok(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read<B: Body>(text: &str) -> Result<Message<B>, String> {
        Message::decode(&Document::parse(text.as_bytes()).unwrap())
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_message_is_read_back_only_as_what_it_is() {
        let pem = "-----BEGIN X-----\nAAAA\n-----END X-----\n".to_owned();
        let spec = Request { public_key: pem.clone(), csr: pem, signature: ByteString(vec![0xff]) };
        // IDs that YAML could take for a number and a boolean.
        let message = Message::new("1e3", "no", spec);
        let text = message.to_file().unwrap();
        assert!(
            text.starts_with("# For the provider's administrator: lanyard peering establish grant")
        );
        assert_eq!(read(&text), Ok(message));
        assert!(read::<Grant>(&text).unwrap_err().contains("establish grant"));
        for (from, to, field) in [
            ("v1alpha1", "v2", "apiVersion"),
            ("1e3", "a,b=c", "consumer"),
            ("spec:", "extra: 1\nspec:", "extra"),
        ] {
            let error = read::<Request>(&text.replace(from, to)).unwrap_err();
            assert!(error.contains(field), "{error}");
        }
    }
}
