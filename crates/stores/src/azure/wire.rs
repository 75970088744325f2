//! Key Vault's JSON. No I/O.

use secrecy::SecretString;
use serde::Deserialize;

use super::attributes::Attributes;

/// One version of a secret, with its value.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bundle {
    pub id: Id,
    pub value: SecretString,
    pub content_type: Option<String>,
    pub tags: Option<Tags>,
    /// Set if Key Vault keeps the secret for a certificate or a storage account.
    pub managed: Option<bool>,
    /// The URL of a certificate's key.
    pub kid: Option<String>,
    #[serde(default)]
    pub attributes: Attributes,
}

#[derive(Deserialize)]
pub struct Tags {
    /// What `az keyvault secret set --encoding` was given.
    #[serde(rename = "file-encoding")]
    pub file_encoding: Option<String>,
}

/// One page of the list.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SecretList {
    pub value: Vec<SecretItem>,
    pub next_link: Option<String>,
}

/// A secret with the attributes of its latest version.
#[derive(Deserialize)]
pub struct SecretItem {
    pub id: Id,
    #[serde(default)]
    pub attributes: Attributes,
}

/// A secret's URL, whose host need not be the one that was asked.
#[derive(Deserialize)]
pub struct Id(String);

impl Id {
    /// The name as it was first spelled, and the version, which in a list is empty.
    pub fn parts(&self) -> Option<(&str, &str)> {
        let (_, path) = self.0.split_once("://")?.1.split_once("/secrets/")?;
        Some(path.split_once('/').unwrap_or((path, "")))
    }
}

#[derive(Deserialize)]
pub struct ErrorReply {
    pub error: Error,
}

#[derive(Deserialize)]
pub struct Error {
    pub code: String,
    #[serde(rename = "innererror")]
    pub inner: Option<InnerError>,
}

#[derive(Deserialize)]
pub struct InnerError {
    pub code: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_gives_the_name_and_the_version_whatever_they_are_called() {
        for (url, expected) in [
            ("https://shop.vault.azure.net/secrets/Db/1f", Some(("Db", "1f"))),
            ("https://shop.vault.azure.net:443/secrets/db", Some(("db", ""))),
            ("https://secrets/secrets/secrets/1f", Some(("secrets", "1f"))),
            ("https://shop.vault.azure.net/keys/db/1f", None),
        ] {
            assert_eq!(Id(url.to_owned()).parts(), expected, "{url}");
        }
    }
}
