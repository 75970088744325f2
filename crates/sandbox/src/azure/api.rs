//! Key Vault's answers to a caller that may ask.

use std::collections::BTreeMap;
use std::ops::Bound;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use serde::Serialize;
use url::form_urlencoded;

use super::call::Parameters;
use super::certificate::Format;
use super::reply::{self, Reply, VaultError};
use super::vault::{History, Vault, Version, is_name};

/// The first with `outContentType`, which earlier ones ignore.
const API_VERSION: &str = "2025-07-01";
const EARLIER_API_VERSIONS: [&str; 3] = ["7.4", "7.5", "7.6"];

const PAGE_LIMIT: usize = 25;

/// A page's marker is the name before it. With this in front, which no name has, the page is empty.
const EMPTY: char = '!';

pub(super) struct Api {
    /// What IDs and links start with.
    pub(super) links: String,
    pub(super) has_empty_pages: bool,
}

/// `SecretItem`, or with a value `SecretBundle`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'a str>,
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    managed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kid: Option<String>,
    attributes: Attributes,
    tags: &'a BTreeMap<String, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Attributes {
    enabled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    nbf: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exp: Option<i64>,
    created: i64,
    updated: i64,
    recovery_level: &'static str,
    recoverable_days: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    value: Vec<Item<'a>>,
    /// `null` on the last page.
    next_link: Option<String>,
}

impl Api {
    /// An empty `version` is the latest.
    pub(super) fn read(
        &self,
        vault: &Vault,
        name: &str,
        version: &str,
        query: &Parameters,
    ) -> Result<Reply, VaultError> {
        let converts = api_version(query)? == API_VERSION;
        if !is_name(name) {
            return Err(VaultError::bad_parameter("The name is not valid"));
        }
        let missing = || VaultError::new(404, "SecretNotFound", "It may have been deleted");
        let history = vault.get(name).ok_or_else(missing)?;
        let version = match version {
            "" => &history.latest,
            id => history.version(id).ok_or_else(missing)?,
        };
        if !version.enabled {
            return Err(VaultError::forbidden("SecretDisabled", "The secret is disabled"));
        }
        let mut bundle = self.item(history, version);
        bundle.value = Some(version.secret.value.as_str());
        bundle.id = format!("{}/{}", bundle.id, version.id);
        bundle.kid =
            bundle.managed.map(|_| format!("{}/keys/{}/{}", self.links, history.name, version.id));
        let pem_type = Format::Pem.content_type();
        // What Azure does for a secret that is no certificate is not published, so none may rely on it.
        match (query.get("outContentType").filter(|_| converts), version.pem.as_deref()) {
            (None, _) => {}
            (Some(wanted), Some(pem)) if wanted == pem_type => {
                (bundle.value, bundle.content_type) = (Some(pem), Some(pem_type));
            }
            (Some(wanted), Some(_)) if bundle.content_type == Some(wanted) => {}
            _ => return Err(VaultError::bad_parameter("There is no such conversion")),
        }
        Ok(reply::ok(&bundle))
    }

    pub(super) fn list(&self, vault: &Vault, query: &Parameters) -> Result<Reply, VaultError> {
        let api_version = api_version(query)?;
        let size = query.get("maxresults").map_or(PAGE_LIMIT, |text| text.parse().unwrap_or(0));
        if !(1..=PAGE_LIMIT).contains(&size) {
            return Err(VaultError::bad_parameter("maxresults is out of range"));
        }
        let marker = STANDARD.decode(query.get("$skiptoken").unwrap_or_default()).ok();
        let marker = marker.and_then(|bytes| String::from_utf8(bytes).ok());
        let marker = marker.ok_or_else(|| VaultError::bad_parameter("$skiptoken is not valid"))?;
        let (value, next) = self.page(vault, marker, size);
        let next_link = next.map(|marker| {
            let token = STANDARD.encode(marker);
            let token: String = form_urlencoded::byte_serialize(token.as_bytes()).collect();
            let links = &self.links;
            format!(
                "{links}/secrets?api-version={api_version}&$skiptoken={token}&maxresults={size}"
            )
        });
        Ok(reply::ok(&Page { value, next_link }))
    }

    /// The items after `marker`, and the marker of the next page.
    fn page<'a>(
        &self,
        vault: &'a Vault,
        marker: String,
        size: usize,
    ) -> (Vec<Item<'a>>, Option<String>) {
        if let Some(name) = marker.strip_prefix(EMPTY) {
            return (Vec::new(), Some(name.to_owned()));
        }
        let mut rest =
            vault.listed().range::<String, _>((Bound::Excluded(marker), Bound::Unbounded));
        let page: Vec<_> = rest.by_ref().take(size).collect();
        let next = rest.next().and(page.last()).map(|&(name, _)| {
            if self.has_empty_pages { format!("{EMPTY}{name}") } else { name.clone() }
        });
        (page.into_iter().map(|(_, history)| self.item(history, &history.latest)).collect(), next)
    }

    fn item<'a>(&self, history: &History, version: &'a Version) -> Item<'a> {
        let Version { secret, enabled, created, updated, .. } = version;
        Item {
            value: None,
            id: format!("{}/secrets/{}", self.links, history.name),
            content_type: secret.content_type.as_deref(),
            managed: version.pem.is_some().then_some(true),
            kid: None,
            attributes: Attributes {
                enabled: *enabled,
                nbf: secret.not_before.map(Timestamp::as_second),
                exp: secret.expires.map(Timestamp::as_second),
                created: *created,
                updated: *updated,
                recovery_level: "Recoverable+Purgeable",
                recoverable_days: 90,
            },
            tags: &secret.tags,
        }
    }
}

fn api_version(query: &Parameters) -> Result<&str, VaultError> {
    let asked = query.get("api-version");
    let known = asked.filter(|asked| *asked == API_VERSION || EARLIER_API_VERSIONS.contains(asked));
    known.ok_or_else(|| VaultError::bad_parameter("api-version is missing or unknown"))
}
