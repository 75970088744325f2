//! Connect's replies, cut down to what is used. Nearly every property may be absent.

use std::fmt;

use k8s_openapi::jiff::Timestamp;
use secrecy::SecretString;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// An entry can take three bytes of a reply and a hundred of memory.
const ENTRY_LIMIT: usize = 200_000;
/// How the error for a longer list starts.
pub const TOO_LONG: &str = "a list in the reply is over the limit of 200,000 entries";

/// A list of at most [`ENTRY_LIMIT`] entries.
pub struct List<T>(pub Vec<T>);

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

/// An item with its values.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FullItem {
    pub id: String,
    pub version: Option<u64>,
    #[serde(deserialize_with = "list")]
    pub tags: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub urls: Vec<Url>,
    #[serde(deserialize_with = "list")]
    pub fields: Vec<Field>,
    #[serde(deserialize_with = "list")]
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

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_element()? {
            if self.0.len() == ENTRY_LIMIT {
                return Err(A::Error::custom(TOO_LONG));
            }
            self.0.push(entry);
        }
        Ok(self)
    }
}

fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(json: D) -> Result<Vec<T>, D::Error> {
    Ok(Option::<List<T>>::deserialize(json)?.map(|list| list.0).unwrap_or_default())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_may_reach_the_limit_and_not_pass_it() {
        let read = |count| {
            let text = format!(r#"{{"fields": [{}], "tags": null}}"#, vec!["{}"; count].join(","));
            serde_json::from_str::<FullItem>(&text).map(|item| item.fields.len())
        };
        assert_eq!(read(200_000).unwrap(), 200_000);
        assert!(read(200_001).unwrap_err().to_string().starts_with(TOO_LONG));
    }
}
