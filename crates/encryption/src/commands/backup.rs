//! `export`, and the file that it writes. It needs no API server and no etcd.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use lanyard_document::Document;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::file::Configuration;
use crate::site::{Hash, Site};

const API_VERSION: &str = "lanyard.dev/v1alpha1";
const KIND: &str = "EncryptionKeys";

/// Every key that a cluster has had, as the files that held them.
#[derive(Default)]
pub struct Backup {
    pub(super) current: Option<Configuration>,
    /// Every file, the current one too.
    pub(super) files: BTreeMap<Hash, Configuration>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Wire<Text> {
    api_version: String,
    kind: String,
    current: Option<Text>,
    archived: Vec<Text>,
}

impl Backup {
    /// The files and archives of the hosts, and what could not be had. A backup is most needed when
    /// something is broken, so that does not stop it.
    pub async fn take(site: &Site) -> Result<(Self, Vec<String>)> {
        let away = site.unreachable.iter().map(|(name, why)| format!("all of {name}: {why:#}"));
        let mut lacking: Vec<_> = away.collect();
        let mut backup = Self { current: None, files: site.archive().await? };
        for (host, disk) in site.hosts.iter().zip(site.disks().await?) {
            match disk.config.map(|file| file.parsed) {
                Some(Ok(file)) => {
                    backup.current.get_or_insert(file.clone());
                    backup.add(file);
                }
                Some(Err(why)) => lacking.push(format!("the invalid file on {}: {why}", host.name)),
                None => {}
            }
        }
        if backup.files.is_empty() {
            site.require_all()?;
        }
        ensure!(!backup.files.is_empty(), "the hosts have no valid EncryptionConfiguration");
        Ok((backup, lacking))
    }

    /// Reads what [`text`](Self::text) gave, or one EncryptionConfiguration.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            kind: String,
        }

        let mut backup = Self::default();
        let document = Document::parse(bytes)?;
        if document.decode::<Header>()?.kind == KIND {
            let wire: Wire<String> = document.decode()?;
            ensure!(wire.api_version == API_VERSION, "it is from a newer Lanyard");
            let parse = |text: String| Configuration::parse(Zeroizing::new(text).as_bytes());
            backup.current = wire.current.map(parse).transpose()?;
            wire.archived.into_iter().try_for_each(|text| parse(text).map(|it| backup.add(it)))?;
        } else {
            backup.current = Some(Configuration::parse(bytes)?);
        }
        backup.current.clone().into_iter().for_each(|file| backup.add(file));
        Ok(backup)
    }

    /// The backup as JSON, with the keys in clear.
    pub fn text(&self) -> Result<Zeroizing<String>> {
        let current = self.current.as_ref().map(Configuration::text);
        let archived = self.files.values().map(Configuration::text);
        let archived = archived.filter(|text| Some(*text) != current).collect();
        let wire = Wire { api_version: API_VERSION.into(), kind: KIND.into(), current, archived };
        Ok(Zeroizing::new(serde_json::to_string_pretty(&wire)? + "\n"))
    }

    fn add(&mut self, file: Configuration) {
        self.files.insert(Hash::of_file(&file), file);
    }
}
