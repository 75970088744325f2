//! The namespaces and mounts that make a machine within this one.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::cgroups::Cgroups;
use super::identity::{ADDRESS, NAME};
use crate::{Exit, Folder, Process, Program, program, wait};

/// How long any step of a node's start may take.
pub(super) const PATIENCE: Duration = Duration::from_secs(180);

pub(super) const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The arguments that make `unshare` run a command as the first process of a new machine.
pub(super) const UNSHARE: [&str; 9] = [
    "--cgroup",
    "--ipc",
    "--mount",
    "--net",
    "--pid",
    "--uts",
    "--propagation=private",
    "--mount-proc",
    "--kill-child",
];

/// Each namespace's flag for `nsenter`, and its file in the `ns` folder of `unshare`.
const NAMESPACES: [(&str, &str); 6] = [
    ("cgroup", "cgroup"),
    ("ipc", "ipc"),
    ("mount", "mnt"),
    ("net", "net"),
    ("pid", "pid_for_children"),
    ("uts", "uts"),
];

/// Folders whose contents the node sees, but changes only for itself.
const OVERLAID: [&str; 2] = ["/etc", "/usr"];

/// Folders that start empty in the node.
const EMPTIED: [&str; 3] = ["/etc/kubernetes", "/var/lib", "/var/log"];

/// The machine-wide settings that a kubelet demands. It is shown files with these values.
const KUBELET_SETTINGS: [(&str, u32); 6] = [
    ("kernel/keys/root_maxbytes", 25_000_000),
    ("kernel/keys/root_maxkeys", 1_000_000),
    ("kernel/panic", 10),
    ("kernel/panic_on_oops", 1),
    ("vm/overcommit_memory", 1),
    ("vm/panic_on_oom", 0),
];

const TOOLS: [Program; 5] =
    [Program::Etcdctl, Program::Helm, Program::Kubeadm, Program::Kubectl, Program::Kubelet];

/// A set of namespaces. When their first process dies, the kernel ends all others in them.
#[derive(Debug)]
pub(super) struct Machine {
    // Dropped in this order: the processes, then their groups, then their files.
    unshare: Process,
    cgroups: Cgroups,
    folder: Folder,
}

impl Machine {
    pub(super) async fn boot() -> Result<Self> {
        let folder = Folder::new("node")?;
        prepare_files(folder.path()).await?;
        let cgroups = Cgroups::create()?;
        let mut command = Command::new("/bin/sh");
        command.env("PATH", PATH).args(cgroups.join()).arg("unshare").args(UNSHARE);
        command.args(["tini", "--", "sh", "-c", "echo booted; exec sleep infinity"]);
        let unshare = Process::spawn(command, folder.path().join("boot.log"))?;
        let machine = Self { unshare, cgroups, folder };
        wait::until("the node's first process", PATIENCE, async || machine.is_apart()).await?;

        machine.set_up(&["hostname", NAME]).await?;
        machine.hide_devices().await?;
        machine.freeze_settings().await?;
        machine.mount_files().await?;
        // The kubelet needs shared mounts. They were made private first, so the peers are all ours.
        machine.set_up(&["mount", "--make-rshared", "/"]).await?;
        Ok(machine)
    }

    /// A folder that has the same path inside and outside.
    pub(super) fn folder(&self) -> &Folder {
        &self.folder
    }

    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.folder.command("/bin/sh");
        command.env("PATH", PATH).args(self.cgroups.join()).arg("nsenter");
        for (flag, file) in NAMESPACES {
            command.arg(format!("--{flag}={}", self.namespace(file).display()));
        }
        command.arg("--").arg(program);
        command
    }

    /// Runs a program and its arguments, which must succeed.
    pub(super) async fn set_up(&self, words: &[&str]) -> Result<()> {
        let mut command = self.command("env");
        command.args(words);
        let output = Exit::of(command).await?.success();
        output.map(drop).with_context(|| format!("`{}` failed in the node", words.join(" ")))
    }

    /// `unshare` is not reaped while we live, so its id cannot come to name another process.
    pub(super) fn namespace(&self, file: &str) -> PathBuf {
        format!("/proc/{}/ns/{file}", self.unshare.pid()).into()
    }

    /// Until this holds, a command meant for the node would act on the real machine.
    fn is_apart(&self) -> Result<()> {
        let log = self.unshare.log();
        ensure!(log.contains("booted"), "it has only said: {log}");
        for (name, file) in NAMESPACES {
            let ours = fs::read_link(Path::new("/proc/self/ns").join(file))?;
            ensure!(fs::read_link(self.namespace(file))? != ours, "it shares our {name} namespace");
        }
        Ok(())
    }

    /// Leaves the node a read-only `/sys` with only its own cgroups, and no kernel log.
    async fn hide_devices(&self) -> Result<()> {
        // Covering the old mounts is not enough: runc finds cgroups through the mount table.
        self.set_up(&["umount", "--no-mtab", "--recursive", "/sys"]).await?;
        self.mount("sysfs", "rw", "/sys").await?;
        self.make_read_only("/sys").await?;
        self.mount("tmpfs", "mode=755", "/sys/fs/cgroup").await?;
        for hierarchy in &self.cgroups.hierarchies {
            self.mount("cgroup", &hierarchy.mount_options(), &hierarchy.mount_point()).await?;
        }
        self.bind("/dev/null", "/dev/kmsg").await
    }

    /// Makes all kernel settings read-only but the network's, which belong to the namespace.
    async fn freeze_settings(&self) -> Result<()> {
        self.bind("/proc/sys/net", "/proc/sys/net").await?;
        self.bind("/proc/sys", "/proc/sys").await?;
        self.make_read_only("/proc/sys").await?;
        for (name, value) in KUBELET_SETTINGS {
            let file = self.folder.write(&name.replace('/', "."), format!("{value}\n"))?;
            self.bind(utf8(&file)?, &format!("/proc/sys/{name}")).await?;
        }
        Ok(())
    }

    async fn mount_files(&self) -> Result<()> {
        let state = utf8(self.folder.path())?;
        self.mount("tmpfs", "mode=755", "/run").await?;
        for path in OVERLAID {
            let layers =
                format!("lowerdir={path},upperdir={state}/upper{path},workdir={state}/work{path}");
            self.mount("overlay", &layers, path).await?;
        }
        for path in EMPTIED {
            self.bind(&format!("{state}/own{path}"), path).await?;
        }
        Ok(())
    }

    async fn mount(&self, kind: &str, options: &str, at: &str) -> Result<()> {
        let options = format!("{options},X-mount.mkdir");
        self.set_up(&["mount", "--no-mtab", "-t", kind, "-o", &options, kind, at]).await
    }

    async fn bind(&self, from: &str, at: &str) -> Result<()> {
        self.set_up(&["mount", "--no-mtab", "--rbind", from, at]).await
    }

    /// With `bind`, this changes our mount alone and not the file system behind it.
    async fn make_read_only(&self, path: &str) -> Result<()> {
        self.set_up(&["mount", "--no-mtab", "-o", "remount,bind,ro", path]).await
    }
}

/// Lays out the folders that get mounted, with the node's own files already in the overlays.
async fn prepare_files(state: &Path) -> Result<()> {
    let under = |layer: &str, path: &str| state.join(format!("{layer}{path}"));
    let folders = (OVERLAID.map(|path| under("work", path)).into_iter())
        .chain(EMPTIED.map(|path| under("own", path)))
        .chain(["/etc/kubernetes", "/usr/local/bin"].map(|path| under("upper", path)));
    for folder in folders {
        fs::create_dir_all(folder)?;
    }
    let hosts = format!("127.0.0.1 localhost\n{ADDRESS} {NAME}\n");
    fs::write(under("upper", "/etc/hosts"), hosts)?;
    fs::write(under("upper", "/etc/resolv.conf"), "")?;
    for tool in TOOLS {
        symlink(program(tool).await?, under("upper", "/usr/local/bin").join(tool.name()))?;
    }
    Ok(())
}

pub(super) fn utf8(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))
}
