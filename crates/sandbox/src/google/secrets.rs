//! The secrets of one location, and what Secret Manager says of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::answer::{Answer, Failure};
use super::request::Request;

const LARGEST_PAGE: usize = 25_000;

/// Secrets, changed as their administrator would. Clones are the same secrets.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Inner>>);

#[derive(Default)]
struct Inner {
    by_id: BTreeMap<String, Secret>,
    page_size: Option<usize>,
}

struct Secret {
    created: Timestamp,
    /// By number, from 1.
    versions: BTreeMap<u64, Version>,
    aliases: BTreeMap<String, u64>,
    /// What `latest` means while it lags.
    lagging: Option<u64>,
}

#[derive(Clone)]
struct Version {
    data: Vec<u8>,
    created: Timestamp,
    state: State,
}

/// The state of a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It can be accessed.
    Enabled,
    /// It cannot, for now.
    Disabled,
    /// Its data is gone.
    Destroyed,
}

impl State {
    fn name(self) -> &'static str {
        match self {
            Self::Enabled => "ENABLED",
            Self::Disabled => "DISABLED",
            Self::Destroyed => "DESTROYED",
        }
    }
}

impl Secrets {
    /// Creates a secret with no version, unless it exists.
    pub fn create(&self, id: &str) {
        self.0.lock().by_id.entry(id.to_owned()).or_insert_with(Secret::new);
    }

    /// Adds a version, to a new secret if there is none, and returns its number.
    pub fn put(&self, id: &str, data: impl AsRef<[u8]>) -> u64 {
        let mut inner = self.0.lock();
        let secret = inner.by_id.entry(id.to_owned()).or_insert_with(Secret::new);
        let (number, data) = (secret.newest() + 1, data.as_ref().to_vec());
        let version = Version { data, created: Timestamp::now(), state: State::Enabled };
        secret.versions.insert(number, version);
        number
    }

    /// [`put`](Self::put) for each ID and value.
    pub fn put_all(&self, secrets: &[(String, String)]) {
        for (id, value) in secrets {
            self.put(id, value);
        }
    }

    /// Deletes a secret for good. A new one of that name starts at version 1.
    pub fn delete(&self, id: &str) {
        self.0.lock().by_id.remove(id);
    }

    /// The number of a secret's newest version, or 0 if it has none.
    pub fn newest(&self, id: &str) -> u64 {
        self.0.lock().by_id.get(id).map_or(0, Secret::newest)
    }

    /// Enables, disables or destroys a version.
    pub fn set_state(&self, id: &str, version: u64, state: State) -> Result<()> {
        let mut inner = self.0.lock();
        inner.secret(id)?.versions.get_mut(&version).context("there is no such version")?.state =
            state;
        Ok(())
    }

    /// Points an alias at a version.
    pub fn set_alias(&self, id: &str, alias: &str, version: u64) -> Result<()> {
        self.0.lock().secret(id)?.aliases.insert(alias.to_owned(), version);
        Ok(())
    }

    /// Makes `latest` lag at a version, or with `None` catch up.
    pub fn lag(&self, id: &str, version: Option<u64>) -> Result<()> {
        self.0.lock().secret(id)?.lagging = version;
        Ok(())
    }

    /// Makes pages this short. They are filtered after they are cut, so some may be empty.
    pub fn set_page_size(&self, size: usize) {
        self.0.lock().page_size = Some(size.max(1));
    }

    pub(super) fn access(&self, parent: &str, request: &Request) -> Answer {
        let (name, Version { data, state, .. }) = self.find(parent, request)?;
        if state != State::Enabled {
            let message = format!("Secret Version [{name}] is in {} state.", state.name());
            return Err(Failure::precondition(&message));
        }
        let mut payload = json!({"dataCrc32c": crc32c(&data).to_string()});
        if !data.is_empty() {
            payload["data"] = STANDARD.encode(data).into();
        }
        Ok(json!({"name": name, "payload": payload}))
    }

    pub(super) fn describe(&self, parent: &str, request: &Request) -> Answer {
        let (name, Version { created, state, .. }) = self.find(parent, request)?;
        Ok(json!({"name": name, "createTime": created.to_string(), "state": state.name()}))
    }

    pub(super) fn list(&self, parent: &str, request: &Request) -> Answer {
        let wanted = match request.field("filter") {
            "" => Some(""),
            filter => filter.strip_prefix("name:").filter(|text| !text.is_empty()),
        };
        let wanted =
            wanted.ok_or_else(|| Failure::invalid("Invalid filter."))?.to_ascii_lowercase();
        let skipped = match request.field("pageToken") {
            "" => Some(0),
            token => token.strip_prefix("after+").and_then(|count| count.parse::<usize>().ok()),
        };
        let skipped = skipped.ok_or_else(|| Failure::invalid("Invalid page token."))?;

        let inner = self.0.lock();
        let asked = request.field("pageSize").parse::<usize>().ok().filter(|size| *size > 0);
        let size = asked.unwrap_or(LARGEST_PAGE).min(inner.page_size.unwrap_or(LARGEST_PAGE));
        let page = inner.by_id.iter().skip(skipped).take(size);
        // The filter matches anywhere in a name, in any case.
        let page = page.filter(|(id, _)| id.to_ascii_lowercase().contains(&wanted));
        let secrets = Vec::from_iter(page.map(|(id, secret)| {
            json!({"name": format!("{parent}/secrets/{id}"), "createTime": secret.created.to_string()})
        }));

        let mut reply = json!({});
        if !secrets.is_empty() {
            reply["secrets"] = Value::Array(secrets);
        }
        let served = skipped.saturating_add(size);
        if served < inner.by_id.len() {
            reply["nextPageToken"] = format!("after+{served}").into();
        }
        Ok(reply)
    }

    /// The version that a request means, with its full name.
    fn find(&self, parent: &str, request: &Request) -> Result<(String, Version), Failure> {
        let (inner, name) = (self.0.lock(), format!("{parent}/secrets/{}", request.name));
        let Some(secret) = inner.by_id.get(&request.name).filter(|secret| secret.newest() > 0)
        else {
            return Err(Failure::not_found(&format!(
                "Secret [{name}] not found or has no versions."
            )));
        };
        let wanted = request.version.as_str();
        let number = match wanted {
            "latest" => Some(secret.lagging.unwrap_or(secret.newest())),
            _ => wanted.parse::<u64>().ok().or(secret.aliases.get(wanted).copied()),
        };
        match number.and_then(|number| secret.versions.get_key_value(&number)) {
            Some((number, version)) => Ok((format!("{name}/versions/{number}"), version.clone())),
            None => Err(Failure::not_found(&format!(
                "Secret Version [{name}/versions/{wanted}] not found."
            ))),
        }
    }
}

impl Inner {
    fn secret(&mut self, id: &str) -> Result<&mut Secret> {
        self.by_id.get_mut(id).with_context(|| format!("there is no secret {id}"))
    }
}

impl Secret {
    fn new() -> Self {
        let created = Timestamp::now();
        Self { created, versions: BTreeMap::new(), aliases: BTreeMap::new(), lagging: None }
    }

    fn newest(&self) -> u64 {
        self.versions.last_key_value().map_or(0, |(number, _)| *number)
    }
}

fn crc32c(data: &[u8]) -> u32 {
    let mut crc = u32::MAX;
    for byte in data {
        crc ^= u32::from(*byte);
        for _ in 0..8 {
            crc = if crc & 1 == 1 { (crc >> 1) ^ 0x82f6_3b78 } else { crc >> 1 };
        }
    }
    !crc
}
