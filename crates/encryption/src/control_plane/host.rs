//! One control-plane host.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use lanyard_runtime::digest::Digest;
use zeroize::Zeroizing;

use super::ledger::{Hash, Ledger, Operation, Push, Stage};
use crate::file::{Configuration, FileError};
use crate::hosts::{HostSpec, Runs};
use crate::key::Kms;
use crate::kubeadm::{Manifest, Needs};
use crate::layout::Layout;
use crate::shell::{Expect, Privilege, Shell, Tunnel};

/// A host that answers.
pub struct Host {
    pub name: String,
    pub spec: HostSpec,
    pub shell: Shell,
    /// Where its EncryptionConfiguration is, or will be.
    pub config_file: PathBuf,
}

/// What a host has on disk.
pub struct Disk {
    /// The API server's static pod.
    pub manifest: Option<File<Manifest>>,
    /// The EncryptionConfiguration, whether or not the server is set to use it.
    pub config: Option<File<Result<Configuration, FileError>>>,
    pub push: Option<Push>,
    pub operation: Option<Operation>,
}

/// A file, and what it was read as.
pub struct File<T> {
    pub bytes: Zeroizing<Vec<u8>>,
    /// When it last changed, in seconds on its host's clock.
    pub changed: f64,
    pub parsed: T,
}

impl Host {
    /// The host, and the path of its file if anything on it names one.
    pub(super) async fn open(spec: &HostSpec) -> Result<(Self, Option<PathBuf>)> {
        let (Runs::StaticPod { manifest: path } | Runs::Service { config_file: path, .. }) =
            &spec.runs;
        let privilege = match spec.sudo {
            Some(true) => Privilege::Always,
            Some(false) => Privilege::Never,
            None => Privilege::IfNeededFor(path.clone()),
        };
        let shell = Shell::open(spec.ssh.as_ref(), privilege).await?;
        let (name, config_file) = (spec.name.clone(), PathBuf::new());
        let host = Self { name, spec: spec.clone(), shell, config_file };
        let named = match (&spec.runs, host.manifest().await?) {
            (Runs::Service { config_file, .. }, _) => Some(config_file.clone()),
            (Runs::StaticPod { .. }, Some(manifest)) => manifest.parsed.config_file()?,
            (Runs::StaticPod { .. }, None) => None,
        };
        Ok((host, named))
    }

    pub(super) fn at(self, config_file: PathBuf) -> Self {
        Self { config_file, ..self }
    }

    pub fn ledger(&self) -> Ledger<'_> {
        Ledger::beside(&self.config_file, &self.shell)
    }

    pub async fn read(&self) -> Result<Disk> {
        let ledger = self.ledger();
        let config = self.shell.read(&self.config_file);
        let read = futures::try_join!(self.manifest(), config, ledger.push(), ledger.operation());
        let (manifest, config, push, operation) = read.with_context(|| self.on())?;
        let config = config.map(|file| File {
            parsed: Configuration::parse_installed(&file.bytes),
            changed: file.changed,
            bytes: file.bytes,
        });
        Ok(Disk { manifest, config, push, operation })
    }

    /// Where the API server's static pod is defined, if it is one.
    pub fn manifest_path(&self) -> Option<&Path> {
        match &self.spec.runs {
            Runs::StaticPod { manifest } => Some(manifest),
            Runs::Service { .. } => None,
        }
    }

    pub async fn manifest(&self) -> Result<Option<File<Manifest>>> {
        let Some(path) = self.manifest_path() else { return Ok(None) };
        let Some(file) = self.shell.read(path).await? else { return Ok(None) };
        let parsed = Manifest::parse(&file.bytes).with_context(|| path.display().to_string())?;
        Ok(Some(File { bytes: file.bytes, changed: file.changed, parsed }))
    }

    /// What a static pod must provide for its server to run with `layout`.
    pub fn needs(&self, layout: &Layout) -> Needs {
        let sockets = layout.plugins().filter_map(Kms::socket).collect();
        Needs { config_file: self.config_file.clone(), sockets }
    }

    /// The first socket of `plugins` that this host lacks.
    pub async fn missing_socket(
        &self,
        disk: &Disk,
        plugins: impl IntoIterator<Item = &Kms>,
    ) -> Result<Option<PathBuf>> {
        for socket in plugins.into_iter().filter_map(Kms::socket) {
            let mounted =
                disk.manifest.as_ref().and_then(|manifest| manifest.parsed.on_host(&socket));
            let socket = mounted.unwrap_or(socket);
            if !self.shell.exists(&socket).await? {
                return Ok(Some(socket));
            }
        }
        Ok(None)
    }

    /// Makes the changes that `push` describes, unless the files have changed since `disk` was
    /// read. Each write is durable before the next, so a crash leaves a state that is explained.
    pub async fn put(
        &self,
        disk: &Disk,
        push: &Push,
        config: Option<&[u8]>,
        manifest: Option<&str>,
    ) -> Result<()> {
        let put = async {
            let old = disk.config.as_ref().map(|file| &file.bytes[..]);
            for bytes in old.into_iter().chain(config) {
                self.ledger().archive(bytes).await?;
            }
            if let Some(old) = disk.manifest.as_ref().filter(|_| manifest.is_some()) {
                self.ledger().keep_manifest(&old.bytes).await?;
            }
            self.ledger().set_push(push).await?;
            if let Some(bytes) = config.filter(|&new| Some(new) != old) {
                self.shell.write(&self.config_file, bytes, unchanged(&disk.config)).await?;
            }
            if let Some((path, text)) = self.manifest_path().zip(manifest) {
                self.shell.write(path, text.as_bytes(), unchanged(&disk.manifest)).await?;
            }
            anyhow::Ok(())
        };
        put.await.with_context(|| self.on())
    }

    /// A way to `host:port` as this host sees it; none is needed on this machine.
    pub async fn tunnel(&self, host: &str, port: u16) -> Result<Option<Tunnel>> {
        if !self.shell.is_remote() {
            return Ok(None);
        }
        self.shell.tunnel(host.trim_matches(['[', ']']), port).await.map(Some)
    }

    fn on(&self) -> String {
        format!("on {}", self.name)
    }
}

impl Disk {
    /// Whether the server is set to start with no EncryptionConfiguration at all.
    pub fn is_unconfigured(&self) -> bool {
        let flag = |file: &File<Manifest>| file.parsed.flag("encryption-provider-config").is_none();
        self.manifest.as_ref().is_some_and(flag)
    }

    /// The EncryptionConfiguration, if there is one that can be parsed.
    pub fn configuration(&self) -> Option<&Configuration> {
        self.config.as_ref()?.parsed.as_ref().ok()
    }

    /// The hash of the EncryptionConfiguration's bytes.
    pub fn hash(&self) -> Option<Hash> {
        self.config.as_ref().map(|file| Hash::of(&file.bytes))
    }

    /// Whether the last push explains the EncryptionConfiguration that is there.
    pub fn is_ours(&self) -> bool {
        let explains = |push: &Push| [&push.wrote, &push.replaced].contains(&&self.hash());
        self.config.is_some() && self.push.as_ref().is_some_and(explains)
    }

    /// The last push, if its server has not been seen to come back from it.
    pub fn pending(&self) -> Option<&Push> {
        self.push.as_ref().filter(|push| push.stage == Stage::Loading)
    }
}

fn unchanged<T>(file: &Option<File<T>>) -> Expect {
    file.as_ref().map_or(Expect::Absent, |file| Expect::Digest(Digest::of(&file.bytes)))
}
