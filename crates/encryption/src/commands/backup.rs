//! `export`, and the file that it writes. It needs no API server and no etcd.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use lanyard_document::Document;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::control_plane::{Archive, ControlPlaneHosts};
use crate::file::Configuration;

const API_VERSION: &str = "lanyard.dev/v1alpha1";
const KIND: &str = "EncryptionKeys";

/// Every key that a cluster has had, as the files that held them.
#[derive(Default)]
pub struct Backup {
    pub(super) current: Option<Configuration>,
    /// Every file, the current one too.
    pub(super) archive: Archive,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Wire<Text> {
    api_version: String,
    kind: String,
    current: Option<Text>,
    archived: Vec<Text>,
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    unparsed: Vec<Verbatim<Text>>,
}

/// The exact bytes of a file: as text where that is plain, so that a person can find a key in it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Verbatim<Text> {
    Text(Text),
    Base64(Text),
}

impl Backup {
    /// The files and archives of the hosts, and what could not be had. A backup is most needed when
    /// something is broken, so that does not stop it.
    pub async fn take(control_plane: &ControlPlaneHosts) -> Result<(Self, Vec<String>)> {
        let away =
            control_plane.unreachable.iter().map(|(name, why)| format!("all of {name}: {why:#}"));
        let mut backup = Self { current: None, archive: control_plane.archive().await? };
        for file in control_plane.disks().await?.into_iter().filter_map(|disk| disk.config) {
            backup.archive.add_bytes(&file.bytes);
            backup.current = backup.current.or(file.parsed.ok());
        }
        if backup.file_count() == 0 {
            control_plane.require_all()?;
        }
        ensure!(backup.file_count() > 0, "the hosts have no EncryptionConfiguration");
        Ok((backup, away.collect()))
    }

    /// Reads what [`text`](Self::text) gave, or one EncryptionConfiguration.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            kind: String,
        }

        let mut backup = Self::default();
        if Document::parse_installed(bytes)?.decode::<Header>()?.kind == KIND {
            let wire: Wire<String> = Document::parse(bytes)?.decode()?;
            ensure!(wire.api_version == API_VERSION, "it is from a newer Lanyard");
            let parse =
                |text| Configuration::parse_installed(Zeroizing::<String>::new(text).as_bytes());
            backup.current = wire.current.map(parse).transpose()?;
            for text in wire.archived {
                backup.archive.add(&parse(text)?);
            }
            for file in wire.unparsed {
                backup.archive.add_bytes(&file.into_bytes()?);
            }
        } else {
            backup.current = Some(Configuration::parse_installed(bytes)?);
        }
        backup.current.iter().for_each(|file| backup.archive.add(file));
        Ok(backup)
    }

    /// The backup as JSON, with the keys in clear.
    pub fn text(&self) -> Result<Zeroizing<String>> {
        let current = self.current.as_ref().map(Configuration::text);
        let archived = self.archive.files.values().map(Configuration::text);
        let archived = archived.filter(|text| Some(*text) != current).collect();
        let encoded = self.archive.unparsed.values().map(|file| &file.bytes[..]);
        let encoded = Vec::from_iter(
            encoded.map(|bytes| (bytes, Zeroizing::new(BASE64_STANDARD.encode(bytes)))),
        );
        let unparsed = encoded.iter().map(|(bytes, base64)| Verbatim::of(bytes, base64)).collect();
        let (api_version, kind) = (API_VERSION.into(), KIND.into());
        let wire = Wire { api_version, kind, current, archived, unparsed };
        Ok(Zeroizing::new(serde_json::to_string_pretty(&wire)? + "\n"))
    }

    /// Writes [`text`](Self::text) to a file that only its owner can read. The file must not exist,
    /// since an older export may hold keys that the hosts no longer have.
    pub fn write_new(&self, path: &Path) -> Result<()> {
        let text = self.text()?;
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
        let written =
            file.and_then(|mut file| file.write_all(text.as_bytes()).and(file.sync_all()));
        written.with_context(|| format!("cannot write the new file {}", path.display()))
    }

    /// How many files it holds.
    pub fn file_count(&self) -> usize {
        self.archive.contents().count()
    }

    /// A line for each file that it holds verbatim.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.archive.unparsed.iter().map(|(hash, file)| {
            format!(
                "The file {hash} is exported as it is, under `unparsed`, because Lanyard cannot \
                 read it: {}.",
                file.why
            )
        })
    }
}

impl<'a> Verbatim<&'a str> {
    fn of(bytes: &'a [u8], base64: &'a str) -> Self {
        let is_plain =
            bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        str::from_utf8(bytes).ok().filter(|_| is_plain).map_or(Self::Base64(base64), Self::Text)
    }
}

impl Verbatim<String> {
    fn into_bytes(self) -> Result<Zeroizing<Vec<u8>>> {
        Ok(Zeroizing::new(match self {
            Self::Text(text) => text.into_bytes(),
            Self::Base64(text) => {
                let decoded = BASE64_STANDARD.decode(Zeroizing::new(text).as_bytes());
                decoded.ok().context("an entry of `unparsed` is not base64")?
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::file;

    #[test]
    fn every_file_comes_back_byte_for_byte() {
        let mut backup = Backup { current: file("secrets=b:2,a"), ..Backup::default() };
        backup.archive.add(backup.current.as_ref().unwrap());
        backup.archive.add(&file("secrets=a").unwrap());
        assert!(!backup.text().unwrap().contains("unparsed"));
        for bytes in [&b"secret:\tkept\r\n"[..], b"\xff\0", "\u{2028}".as_bytes(), b""] {
            backup.archive.add_bytes(bytes);
        }
        let text = backup.text().unwrap();
        let read = Backup::parse(text.as_bytes()).unwrap();
        assert!(text.contains("kept") && read.file_count() == 6 && read.notes().count() == 4);
        assert!(read.archive.contents().eq(backup.archive.contents()));
        assert_eq!(read.current.unwrap().text(), backup.current.unwrap().text());
    }
}
