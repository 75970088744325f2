//! What the key vault holds.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

const NAME_LIMIT: usize = 127;
const VALUE_LIMIT: usize = 25 << 10;
const MONTH_SECONDS: i64 = 30 * 86_400;

/// What a version of a secret is written with. A text converts into one.
#[derive(Clone, Debug, Default)]
pub struct Secret {
    /// Always text.
    pub value: String,
    /// Any text, which the key vault does not interpret.
    pub content_type: Option<String>,
    /// Labels.
    pub tags: BTreeMap<String, String>,
    /// When it should first be used.
    pub not_before: Option<Timestamp>,
    /// When it should no longer be used.
    pub expires: Option<Timestamp>,
}

impl From<&str> for Secret {
    fn from(value: &str) -> Self {
        Self { value: value.to_owned(), ..Self::default() }
    }
}

#[derive(Clone)]
pub(super) struct Version {
    pub(super) id: String,
    pub(super) secret: Secret,
    /// For the secret of a certificate, its value in PEM.
    pub(super) pem: Option<String>,
    pub(super) enabled: bool,
    pub(super) created: i64,
    pub(super) updated: i64,
}

/// A secret with all its versions.
#[derive(Clone)]
pub(super) struct History {
    /// As it was first written.
    pub(super) name: String,
    pub(super) latest: Version,
    earlier: Vec<Version>,
}

impl History {
    pub(super) fn version(&self, id: &str) -> Option<&Version> {
        self.earlier
            .iter()
            .chain([&self.latest])
            .find(|version| version.id.eq_ignore_ascii_case(id))
    }
}

/// By name in lower case.
pub(super) type Secrets = BTreeMap<String, History>;

pub(super) struct Vault {
    secrets: Secrets,
    deleted: Secrets,
    /// What lists show while they lag.
    frozen: Option<Secrets>,
    /// In seconds since 1970.
    clock: i64,
    /// What a write adds to it.
    step: i64,
}

impl Vault {
    pub(super) fn new() -> Self {
        let clock = Timestamp::now().as_second() - MONTH_SECONDS;
        Self { secrets: Secrets::new(), deleted: Secrets::new(), frozen: None, clock, step: 1 }
    }

    pub(super) fn get(&self, name: &str) -> Option<&History> {
        self.secrets.get(&name.to_ascii_lowercase())
    }

    pub(super) fn listed(&self) -> &Secrets {
        self.frozen.as_ref().unwrap_or(&self.secrets)
    }

    pub(super) fn put(
        &mut self,
        name: &str,
        secret: Secret,
        pem: Option<String>,
    ) -> Result<String> {
        let key = name.to_ascii_lowercase();
        ensure!(is_name(name), "Key Vault allows no secret called {name}");
        ensure!(secret.value.len() <= VALUE_LIMIT, "{name} is over Key Vault's limit of 25 KB");
        ensure!(
            !self.deleted.contains_key(&key),
            "{name} is deleted; recover it or purge it first"
        );
        let (id, now) = (format!("{:032x}", fastrand::u128(..)), self.tick());
        let latest =
            Version { id: id.clone(), secret, pem, enabled: true, created: now, updated: now };
        let history = match self.secrets.remove(&key) {
            Some(History { name, latest: previous, mut earlier }) => {
                earlier.push(previous);
                History { name, latest, earlier }
            }
            None => History { name: name.to_owned(), latest, earlier: Vec::new() },
        };
        self.secrets.insert(key, history);
        Ok(id)
    }

    /// Changes the attributes of the latest version.
    pub(super) fn update(&mut self, name: &str, change: impl FnOnce(&mut Version)) -> Result<()> {
        let now = self.tick();
        let history = self.secrets.get_mut(&name.to_ascii_lowercase());
        let latest = &mut history.with_context(|| format!("there is no secret {name}"))?.latest;
        latest.updated = now;
        change(latest);
        Ok(())
    }

    pub(super) fn delete(&mut self, name: &str) -> Result<()> {
        let key = name.to_ascii_lowercase();
        let history =
            self.secrets.remove(&key).with_context(|| format!("there is no secret {name}"))?;
        self.deleted.insert(key, history);
        Ok(())
    }

    pub(super) fn recover(&mut self, name: &str) -> Result<()> {
        let key = name.to_ascii_lowercase();
        let history =
            self.deleted.remove(&key).with_context(|| format!("{name} is not deleted"))?;
        self.secrets.insert(key, history);
        Ok(())
    }

    pub(super) fn purge(&mut self, name: &str) {
        let key = name.to_ascii_lowercase();
        self.secrets.remove(&key);
        self.deleted.remove(&key);
    }

    pub(super) fn stop_clock_at(&mut self, time: Timestamp) {
        (self.clock, self.step) = (time.as_second(), 0);
    }

    pub(super) fn freeze_list(&mut self) {
        self.frozen = Some(self.secrets.clone());
    }

    pub(super) fn thaw_list(&mut self) {
        self.frozen = None;
    }

    fn tick(&mut self) -> i64 {
        self.clock += self.step;
        self.clock
    }
}

pub(super) fn is_name(text: &str) -> bool {
    (1..=NAME_LIMIT).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}
