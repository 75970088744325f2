//! The API server's static pod manifest.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::flags;
use super::mounts::{self, Mount, Volume};
use super::needs::{CONFIG_FLAG, Needs, RELOAD_FLAG};
use super::yaml::{self, Rest};

const CONTAINER: &str = "kube-apiserver";
const KUBEONE_DIRECTORY: &str = "/etc/kubernetes/encryption-providers";

/// The static pod of an API server. Edits keep every other field, but not comments.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    pod: Pod,
    /// The API server's place among the containers.
    index: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Pod {
    kind: String,
    spec: Spec,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    containers: Vec<Container>,
    #[serde(skip_serializing_if = "Option::is_none")]
    init_containers: Option<Vec<Container>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    volumes: Option<Vec<Volume>>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Container {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    volume_mounts: Option<Vec<Mount>>,
    #[serde(flatten)]
    rest: Rest,
}

impl Manifest {
    /// Reads a manifest in YAML or JSON.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let pod: Pod = yaml::read(bytes).context("the manifest is not a valid pod")?;
        ensure!(pod.kind == "Pod", "the manifest is a {}, not a Pod", pod.kind);
        let index = pod.spec.containers.iter().position(|container| container.name == CONTAINER);
        let index = index.with_context(|| format!("the manifest has no container {CONTAINER}"))?;
        let manifest = Self { pod, index };
        ensure!(
            !manifest.word_lists().flatten().any(|word| word.contains("kube-apiserver --")),
            "the manifest starts the API server through a shell, which hides its flags; list them \
             one by one under `command`"
        );
        Ok(manifest)
    }

    /// The value of the API server's flag `name`, given without its dashes. The last use wins, and
    /// a switch with no value is `true`.
    pub fn flag(&self, name: &str) -> Option<&str> {
        self.word_lists().filter_map(|words| flags::get(words, name)).last()
    }

    /// Where a path in the API server's container is on the host, if a hostPath volume gives it.
    pub fn on_host(&self, path: &Path) -> Option<PathBuf> {
        let mount = self.mount_of(path).filter(|mount| mount.sub_path_expr.is_none())?;
        let mut host = self.volume(&mount.name)?.host_path.as_ref()?.path.clone();
        host.extend(mount.sub_path.iter().flatten());
        host.extend(path.strip_prefix(&mount.mount_path).ok()?);
        Some(host)
    }

    /// The configured encryption file's path on the host, or `None` if there is no such flag.
    pub fn config_file(&self) -> Result<Option<PathBuf>> {
        let Some(path) = self.configured() else { return Ok(None) };
        let host = self.on_host(path).with_context(|| {
            format!(
                "--{CONFIG_FLAG} names {}, which no hostPath volume provides; mount its \
                 directory from the host",
                path.display()
            )
        })?;
        Ok(Some(host))
    }

    /// Whether the API server notices a replaced encryption file without a restart.
    ///
    /// A mount of the file alone goes on showing the old one.
    pub fn reloads(&self) -> bool {
        self.flag(RELOAD_FLAG).is_some_and(flags::is_on)
            && self.configured().is_some_and(|path| {
                self.on_host(path).is_some() && self.directory_mount_of(path).is_some()
            })
    }

    /// The manifest with both encryption flags and a directory mount for each of `needs`, or
    /// `None` if it lacks nothing.
    pub fn provide(&self, needs: &Needs) -> Result<Option<String>> {
        let mut edited = self.clone();
        edited.provide_file(&needs.config_file)?;
        if !edited.flag(RELOAD_FLAG).is_some_and(flags::is_on) {
            edited.set_flag(RELOAD_FLAG, "true");
        }
        for socket in needs.socket_files() {
            edited.provide_socket(socket)?;
        }
        ensure!(
            edited.reloads() && edited.config_file()?.as_ref() == Some(&needs.config_file),
            "another mount would hide {} from the API server; move it into a directory of its own",
            needs.config_file.display()
        );
        (edited != *self).then(|| yaml::write(&edited.pod)).transpose()
    }

    /// The encryption file, as the API server names it.
    pub(super) fn configured(&self) -> Option<&Path> {
        self.flag(CONFIG_FLAG).filter(|path| !path.is_empty()).map(Path::new)
    }

    /// The innermost mount that holds `path`.
    pub(super) fn mount_of(&self, path: &Path) -> Option<&Mount> {
        let holding = self.mounts().filter(|mount| path.starts_with(&mount.mount_path));
        let innermost = holding.max_by_key(|mount| mount.mount_path.components().count());
        innermost.filter(|_| mounts::is_plain(path))
    }

    pub(super) fn volume(&self, name: &str) -> Option<&Volume> {
        self.pod.spec.volumes.iter().flatten().find(|volume| volume.name == name)
    }

    fn directory_mount_of(&self, file: &Path) -> Option<&Mount> {
        self.mount_of(file).filter(|mount| mount.mount_path != file)
    }

    fn provide_file(&mut self, host: &Path) -> Result<()> {
        let mut inside = self.configured().unwrap_or(host).to_owned();
        let source = self.on_host(&inside);
        // The file in use may hold the only copy of a key.
        ensure!(
            self.configured().is_none() || source.as_deref().unwrap_or(&inside) == host,
            "the API server reads its encryption file from {}, not {}; use that file",
            source.as_deref().unwrap_or(&inside).display(),
            host.display()
        );
        if source.as_deref() != Some(host) || self.directory_mount_of(&inside).is_none() {
            let freed = self.unmount(&inside);
            if inside.file_name() != host.file_name() || mounts::own_directory(&inside).is_err() {
                inside = host.into();
            }
            let kubeone = host.parent() == Some(Path::new(KUBEONE_DIRECTORY));
            let name = if kubeone { "encryption-providers-conf" } else { "encryption-config" };
            self.mount_directory(freed.as_deref().unwrap_or(name), host, &inside)?;
        }
        if self.configured() != Some(&inside) {
            self.set_flag(CONFIG_FLAG, inside.to_str().context("the file's path is not UTF-8")?);
        }
        Ok(())
    }

    fn provide_socket(&mut self, socket: &Path) -> Result<()> {
        if self.directory_mount_of(socket).is_some() {
            return Ok(());
        }
        let host = self.on_host(socket).unwrap_or_else(|| socket.into());
        ensure!(
            host.file_name() == socket.file_name(),
            "the socket {} is mounted as {}, which a mount of its directory cannot do; give both \
             the same file name",
            host.display(),
            socket.display()
        );
        let freed = self.unmount(socket);
        self.mount_directory(freed.as_deref().unwrap_or("kms-socket"), &host, socket)
    }

    /// Removes a mount of `file` alone. If that leaves its volume unused, removes the volume too
    /// and returns its name.
    fn unmount(&mut self, file: &Path) -> Option<String> {
        let spec = &mut self.pod.spec;
        let mounts = spec.containers[self.index].volume_mounts.as_mut()?;
        let name = mounts.remove(mounts.iter().position(|mount| mount.mount_path == file)?).name;
        let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
        if containers
            .flat_map(|container| container.volume_mounts.iter().flatten())
            .any(|mount| mount.name == name)
        {
            return None;
        }
        spec.volumes.as_mut()?.retain(|volume| volume.name != name);
        Some(name)
    }

    /// Makes the host's file `host` appear at `inside` by a mount of its directory.
    fn mount_directory(&mut self, name: &str, host: &Path, inside: &Path) -> Result<()> {
        if self.on_host(inside).as_deref() == Some(host) {
            return Ok(());
        }
        let (from, at) = (mounts::own_directory(host)?, mounts::own_directory(inside)?);
        if let Some(other) = self.mounts().find(|mount| mount.mount_path == at) {
            bail!(
                "volume {} is mounted at {}, where the host's {} must go; move one of them",
                other.name,
                at.display(),
                from.display()
            );
        }
        let name = mounts::free_name(name, |name| self.volume(name).is_some());
        let (volume, mount) = mounts::directory(name, from, at);
        self.pod.spec.volumes.get_or_insert_default().push(volume);
        self.pod.spec.containers[self.index].volume_mounts.get_or_insert_default().push(mount);
        Ok(())
    }

    fn set_flag(&mut self, name: &str, value: &str) {
        let Container { command, args, .. } = &mut self.pod.spec.containers[self.index];
        command.iter_mut().chain(args.iter_mut()).for_each(|words| flags::remove(words, name));
        let words = match command {
            Some(command) if args.is_none() && !command.is_empty() => command,
            _ => args.get_or_insert_default(),
        };
        words.push(format!("--{name}={value}"));
    }

    fn word_lists(&self) -> impl Iterator<Item = &Vec<String>> {
        let container = &self.pod.spec.containers[self.index];
        container.command.iter().chain(&container.args)
    }

    fn mounts(&self) -> impl Iterator<Item = &Mount> {
        self.pod.spec.containers[self.index].volume_mounts.iter().flatten()
    }
}
