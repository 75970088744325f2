//! A real sshd on loopback, which lets the current user log in as itself.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::process::Command;

use crate::server::Server;
use crate::{Folder, Port, prerequisite};

const PROGRAMS: &[&str] = &["/usr/sbin/sshd", "/usr/local/sbin/sshd", "/usr/bin/sshd"];
const ALIAS: &str = "sandbox";

/// An sshd with a host key and a client key of its own.
#[derive(Debug)]
pub struct Sshd {
    server: Server,
    user: String,
    host_key: String,
    folder: Folder,
    port: Port,
}

impl Sshd {
    /// Starts an sshd. Where none is installed, the test is [skipped](prerequisite::or_skip).
    pub async fn start() -> Result<Option<Self>> {
        let program = PROGRAMS.iter().map(Path::new).find(|path| path.is_file());
        let Some(program) = prerequisite::or_skip("OpenSSH's sshd", program) else {
            return Ok(None);
        };
        if geteuid().is_root() && cfg!(target_os = "linux") {
            // Root's sshd demands this empty folder, which its service would have made.
            fs::create_dir_all("/run/sshd").context("cannot create /run/sshd")?;
        }
        let (folder, port) = (Folder::new("sshd")?, Port::reserve()?);
        for key in ["host", "client"] {
            let args = ["-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key];
            run(&folder, "ssh-keygen", &args).await?;
        }
        let config = folder.path().join("sshd_config").display().to_string();
        let args = vec!["-D".to_owned(), "-e".to_owned(), "-f".to_owned(), config];
        let sshd = Self {
            server: Server::at("sshd", program.to_owned(), &folder, args),
            user: run(&folder, "id", &["-un"]).await?,
            host_key: fs::read_to_string(folder.path().join("host.pub"))?.trim().to_owned(),
            folder,
            port,
        };
        sshd.write_configuration()?;
        sshd.restart().await?;
        Ok(Some(sshd))
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// The user who may log in.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// That user's private key.
    pub fn identity_file(&self) -> PathBuf {
        self.folder.path().join("client")
    }

    /// The host's public key, as `type base64`.
    pub fn host_key(&self) -> &str {
        &self.host_key
    }

    /// A file for `ssh -F`, with which [`alias`](Self::alias) is all that it takes to log in.
    ///
    /// Under any other name the host's key is unknown, and the client has no key.
    pub fn config_file(&self) -> PathBuf {
        self.folder.path().join("ssh_config")
    }

    /// The host's name in [`config_file`](Self::config_file).
    pub fn alias(&self) -> &str {
        ALIAS
    }

    /// The known hosts of [`alias`](Self::alias).
    pub fn known_hosts_file(&self) -> PathBuf {
        self.folder.path().join("known_hosts")
    }

    /// Sets shell code that runs before each later command, as a `.bashrc` would.
    pub fn set_login_script(&self, script: &str) -> Result<()> {
        let script = format!("{script}\neval \"$SSH_ORIGINAL_COMMAND\"\n");
        self.folder.write("login", script).map(drop)
    }

    /// Kills the server and cuts its connections.
    pub fn stop(&self) {
        // The process of a connection leaves the server's group, and would outlive it.
        for pid in self.server.pid().map(connections).unwrap_or_default() {
            _ = kill_process(pid, Signal::KILL);
        }
        self.server.stop();
    }

    /// Starts the server afresh, with the same port and keys.
    pub async fn restart(&self) -> Result<()> {
        self.stop();
        let greets = || async {
            TcpStream::connect(self.port.address()).await?.read_u8().await?;
            Ok(())
        };
        self.server.start(greets).await
    }

    fn write_configuration(&self) -> Result<()> {
        let (folder, port, user) = (self.folder.path().display(), self.port(), &self.user);
        let server = format!(
            r#"ListenAddress 127.0.0.1:{port}
HostKey "{folder}/host"
AuthorizedKeysFile "{folder}/client.pub"
AuthenticationMethods publickey
ForceCommand exec /bin/sh "{folder}/login"
SetEnv "HOME={folder}"
MaxStartups 100
PermitUserRC no
PidFile none
StrictModes no
UsePAM no
"#
        );
        let client = format!(
            r#"Host {ALIAS}
  HostName 127.0.0.1
  Port {port}
  User {user}
  IdentityFile "{folder}/client"
  UserKnownHostsFile "{folder}/known_hosts"
Host *
  GlobalKnownHostsFile /dev/null
  IdentityAgent none
  IdentityFile none
  UserKnownHostsFile /dev/null
"#
        );
        self.folder.write("sshd_config", server)?;
        self.folder.write("ssh_config", client)?;
        self.folder.write("known_hosts", format!("[127.0.0.1]:{port} {}\n", self.host_key))?;
        self.set_login_script("")
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The sshd processes that descend from `parent`. Without `/proc` there seem to be none.
fn connections(parent: u32) -> Vec<Pid> {
    let child = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let (pid, rest) = stat.split_once(" (sshd")?;
        let ppid = rest.rsplit_once(") ")?.1.split(' ').nth(1)?;
        pid.parse::<u32>().ok().filter(|_| ppid.parse() == Ok(parent))
    };
    let children = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child);
    let family = |pid: u32| connections(pid).into_iter().chain(Pid::from_raw(pid.cast_signed()));
    children.flat_map(family).collect()
}

async fn run(folder: &Folder, program: &str, args: &[&str]) -> Result<String> {
    let mut command = Command::from(folder.command(program));
    let output = command.args(args).current_dir(folder.path()).output().await;
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {errors}");
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
