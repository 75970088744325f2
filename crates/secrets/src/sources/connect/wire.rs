//! Connect's replies, cut down to what is used. Nearly every property may be absent.

use k8s_openapi::jiff::Timestamp;
use secrecy::SecretString;
use serde::{Deserialize, Deserializer};

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Vault {
    pub id: String,
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    pub content_version: Option<u64>,
    #[serde(deserialize_with = "time")]
    pub created_at: Option<Timestamp>,
}

/// An item as a list shows it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Summary {
    pub id: String,
    #[serde(deserialize_with = "or_default")]
    pub title: String,
    pub version: Option<u64>,
    #[serde(deserialize_with = "or_default")]
    pub state: State,
    #[serde(deserialize_with = "time")]
    pub created_at: Option<Timestamp>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum State {
    Archived,
    Deleted,
    #[default]
    #[serde(other)]
    Live,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Item {
    pub version: Option<u64>,
    #[serde(deserialize_with = "or_default")]
    pub tags: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub urls: Vec<Url>,
    #[serde(deserialize_with = "or_default")]
    pub fields: Vec<Field>,
    #[serde(deserialize_with = "or_default")]
    pub files: Vec<File>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Url {
    pub label: Option<String>,
    pub href: Option<SecretString>,
    pub primary: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Field {
    pub label: Option<String>,
    pub value: Option<SecretString>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct File {
    pub id: String,
    pub name: Option<String>,
    pub size: Option<usize>,
}

fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    json: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(json)?.unwrap_or_default())
}

/// A time only breaks ties, so one that cannot be read fails nothing.
fn time<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<String>::deserialize(json)?.and_then(|text| text.parse().ok()))
}
