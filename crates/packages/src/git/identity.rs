//! Whose access `git` has. A credential reaches it by environment or file, never as an argument.

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use lanyard_net::{GitAddress, Transport};
use lanyard_runtime::child::{Group, Options, Running};
use lanyard_runtime::{Problem, Reason};
use secrecy::{ExposeSecret, SecretString};
use tokio::process::Command;
use tokio::sync::{Semaphore, SemaphorePermit};
use url::Host;

use super::failure;

/// A server that sends nothing for this long is given up on.
const STALL_SECONDS: u64 = 15;

/// Long enough for a person to type a password.
const SHORTEST_CALLER_DEADLINE: Duration = Duration::from_secs(300);

/// Under whose name Git is used.
pub enum GitIdentity {
    /// A Repository's credential, and nothing of this machine's configuration.
    Operator {
        credential: GitCredential,
        /// Bounds the calls to the repository's server, so that a hung one holds up no other.
        server: Arc<Semaphore>,
    },
    /// Whatever access the person who runs the command has.
    Caller,
}

/// What a Repository's Secret holds.
#[derive(Default)]
pub struct GitCredential {
    pub login: Login,
    /// The certificates that vouch for an https server, in place of the system's.
    pub ca: Option<Vec<u8>>,
}

#[derive(Default)]
pub enum Login {
    #[default]
    Anonymous,
    /// The value of `Authorization`.
    Header(SecretString),
    Key {
        private_key: SecretString,
        known_hosts: String,
    },
}

impl GitIdentity {
    /// Puts what `git` and `ssh` can only read from files into the clone's private folder.
    pub(super) fn write_files(&self, folder: &Path) -> io::Result<()> {
        use std::io::Write;
        use std::os::unix::fs::OpenOptionsExt;

        let Self::Operator { credential, .. } = self else { return Ok(()) };
        let write = |name: &str, bytes: &[u8]| {
            let mut file = std::fs::File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(folder.join(name))?;
            file.write_all(bytes).and_then(|()| file.write_all(b"\n"))
        };
        if let Login::Key { private_key, known_hosts } = &credential.login {
            write("key", private_key.expose_secret().as_bytes())?;
            write("known_hosts", known_hosts.as_bytes())?;
        }
        credential.ca.as_ref().map_or(Ok(()), |ca| write("ca.crt", ca))
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new("git");
        if let Self::Operator { .. } = self {
            command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).envs([
                ("GIT_CONFIG_NOSYSTEM", "1"),
                ("GIT_CONFIG_GLOBAL", "/dev/null"),
                ("GIT_TERMINAL_PROMPT", "0"),
                ("GIT_ALLOW_PROTOCOL", "http:https:ssh"),
            ]);
        }
        // A hook that calls us has these set for its own repository.
        for name in ["GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
            command.env_remove(name);
        }
        command
    }

    pub(super) fn start(&self, command: &mut Command) -> io::Result<Running> {
        let Self::Operator { .. } = self else {
            return Running::start(
                command,
                Options { group: Group::Inherited, ..Options::default() },
            );
        };
        let running = Running::start(command, Options::default())?;
        #[cfg(target_os = "linux")]
        if let Some(pid) = running.pid() {
            use rustix::process::{Resource, Rlimit, prlimit};
            // A tenant's repository must not fill the disk. A process that has ended needs no limit.
            let most = Some(1 << 30);
            _ = prlimit(Some(pid), Resource::Fsize, Rlimit { current: most, maximum: most });
        }
        Ok(running)
    }

    pub(super) fn extend_deadline(&self, deadline: Duration) -> Duration {
        match self {
            Self::Operator { .. } => deadline,
            Self::Caller => deadline.max(SHORTEST_CALLER_DEADLINE),
        }
    }

    /// Sets `command` up to reach `address`. The permit is to be held until it has ended.
    pub(super) async fn connect(
        &self,
        command: &mut Command,
        address: &GitAddress,
        folder: &Path,
    ) -> Result<Option<SemaphorePermit<'_>>, Problem> {
        let Self::Operator { credential, server } = self else { return Ok(None) };
        let permit = server.acquire().await.ok();
        let resolved = tokio::time::timeout(Duration::from_secs(STALL_SECONDS), address.resolve());
        let ips = resolved.await.map_err(|_| failure::silent())?.map_err(|error| match error {
            lanyard_net::Error::Refused(_) => Problem::new(Reason::AddressNotAllowed, error),
            _ => failure::unavailable(error),
        })?;
        command.current_dir(folder);
        if address.transport == Transport::Ssh {
            command
                .env("GIT_SSH_COMMAND", ssh_command(address, &ips)?)
                .env("GIT_SSH_VARIANT", "ssh");
            return Ok(permit);
        }

        let stall = STALL_SECONDS.to_string();
        let mut settings =
            vec![("followRedirects", "false"), ("lowSpeedLimit", "1"), ("lowSpeedTime", &stall)];
        let pinned = pinned(address, &ips);
        settings.extend(pinned.as_deref().map(|pinned| ("curloptResolve", pinned)));
        settings.extend(credential.ca.as_ref().map(|_| ("sslCAInfo", "ca.crt")));
        let header = match &credential.login {
            Login::Header(value) => {
                Some(SecretString::from(format!("Authorization: {}", value.expose_secret())))
            }
            _ => None,
        };
        settings.extend(header.as_ref().map(|header| ("extraHeader", header.expose_secret())));
        command.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (name, value)) in settings.into_iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), format!("http.{name}"));
            command.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        Ok(permit)
    }
}

/// Has curl connect to the addresses that were checked.
fn pinned(address: &GitAddress, ips: &[IpAddr]) -> Option<String> {
    let Host::Domain(name) = &address.host else { return None };
    let spelled = |ip: &IpAddr| if ip.is_ipv6() { format!("[{ip}]") } else { ip.to_string() };
    Some(format!("{name}:{}:{}", address.port, Vec::from_iter(ips.iter().map(spelled)).join(",")))
}

/// Has ssh connect to an address that was checked, with the clone's key and known hosts alone.
fn ssh_command(address: &GitAddress, ips: &[IpAddr]) -> Result<String, Problem> {
    let ip = ips.iter().min_by_key(|ip| ip.is_ipv6()).ok_or_else(|| failure::explain(""))?;
    let host = address.host.to_string();
    let host = host.trim_matches(['[', ']']);
    let known_as =
        if address.port == 22 { host.to_owned() } else { format!("[{host}]:{}", address.port) };
    Ok(format!(
        "ssh -F none -i key -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes \
         -o StrictHostKeyChecking=yes -o UpdateHostKeys=no -o UserKnownHostsFile=known_hosts \
         -o GlobalKnownHostsFile=/dev/null -o ConnectTimeout={STALL_SECONDS} -o ServerAliveInterval=5 \
         -o HostName={ip} -o 'HostKeyAlias={known_as}'"
    ))
}

#[cfg(test)]
mod tests {
    use lanyard_net::Guard;

    use super::*;

    #[test]
    fn a_name_is_not_resolved_a_second_time() {
        let ips = ["2001:db8::1", "192.0.2.1"].map(|ip| ip.parse().unwrap());
        let address = |text| Guard::default().admit_git(text).unwrap();
        assert_eq!(
            pinned(&address("https://git.example/a"), &ips).unwrap(),
            "git.example:443:[2001:db8::1],192.0.2.1"
        );
        let ssh = ssh_command(&address("ssh://git@git.example:2222/a"), &ips).unwrap();
        assert!(ssh.ends_with("HostName=192.0.2.1 -o 'HostKeyAlias=[git.example]:2222'"), "{ssh}");
    }
}
