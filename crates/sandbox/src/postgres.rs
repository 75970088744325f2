//! A PostgreSQL server.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ring::rand::{SystemRandom, generate};
use rustix::process::geteuid;
use tokio::process::Command;

use crate::programs::{Environment, environment};
use crate::server::Server;
use crate::{Folder, Port, process};

/// PostgreSQL refuses to run as root, so root runs it as this user and group.
const NOBODY: u32 = 65_534;

const INIT_TIMEOUT: Duration = Duration::from_secs(120);

const INIT_FLAGS: &[&str] = &[
    "--pgdata=data",
    "--auth=scram-sha-256",
    "--pwfile=password",
    "--encoding=UTF8",
    "--no-locale",
    "--no-sync",
    "--wal-segsize=1",
    "--set=fsync=off",
    "--set=shared_buffers=8MB",
    "--set=unix_socket_directories=",
    // The default leaves files in /dev/shm when the server is killed.
    "--set=dynamic_shared_memory_type=mmap",
];

/// What psql says when the server, or psql itself, rejects a user or a password.
const REFUSALS: [&str; 4] = [
    "password authentication failed",
    "is not permitted to log in",
    "does not exist",
    "no password supplied",
];

/// PostgreSQL on loopback without TLS. Every login needs a password.
#[derive(Debug)]
pub struct Postgres {
    // Fields drop in order: the server must go before its folder and port.
    server: Server,
    psql: PathBuf,
    admin_password: String,
    folder: Folder,
    port: Port,
}

impl Postgres {
    /// The superuser.
    pub const ADMIN: &'static str = "admin";

    /// The database that is there from the start.
    pub const DATABASE: &'static str = "postgres";

    /// Starts a server with no user but [`ADMIN`](Self::ADMIN), and waits until it is ready.
    pub async fn start() -> Result<Self> {
        let mut installed = environment(Environment::Postgres).await?;
        let (folder, port) = (Folder::new("postgres")?, Port::reserve()?);
        let random = generate::<[u8; 16]>(&SystemRandom::new()).ok();
        let admin_password = hex::encode(random.context("there are no random bytes")?.expose());
        let password_file = folder.write("password", &admin_password)?;

        let user = geteuid().is_root().then_some(NOBODY);
        if user.is_some() {
            // The cache is in root's home, which no other user may enter.
            let readable = folder.path().join("installed");
            mirror(&installed, &readable).context("cannot copy PostgreSQL to its folder")?;
            installed = readable;
            chown(folder.path(), user, user)?;
            chown(password_file, user, user)?;
        }
        // The server looks for its time zones beside the data folder.
        symlink(installed.join("share"), folder.path().join("share"))?;

        let mut init = std::process::Command::new(installed.join("bin/initdb"));
        init.args(INIT_FLAGS).args(["--username", Self::ADMIN]).current_dir(folder.path());
        if let Some(id) = user {
            init.uid(id).gid(id);
        }
        process::run(init, folder.path().join("initdb.log"), INIT_TIMEOUT).await?;

        let number = port.number().to_string();
        let args = ["-D", "data", "-h", "127.0.0.1", "-p", &number].map(String::from).to_vec();
        let server = Server::at("postgres", installed.join("bin/postgres"), &folder, args);
        let psql = installed.join("bin/psql");
        let postgres = Self { server: server.with_user(user), psql, admin_password, folder, port };
        postgres.server.start(|| postgres.log_in(Self::ADMIN, &postgres.admin_password)).await?;
        postgres.release_shared_memory().await;
        Ok(postgres)
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// The password of [`ADMIN`](Self::ADMIN).
    pub fn admin_password(&self) -> &str {
        &self.admin_password
    }

    /// Runs statements as the superuser. Each row is a line, with `|` between its columns.
    pub async fn sql(&self, statements: &str) -> Result<Vec<String>> {
        self.sql_as(Self::ADMIN, &self.admin_password, statements).await
    }

    /// [`sql`](Self::sql) as another user, on a new connection.
    pub async fn sql_as(
        &self,
        user: &str,
        password: &str,
        statements: &str,
    ) -> Result<Vec<String>> {
        let server = format!(
            "host=127.0.0.1 port={} dbname={} sslmode=disable gssencmode=disable \
             connect_timeout=60",
            self.port(),
            Self::DATABASE
        );
        let output = Command::from(self.folder.command(&self.psql))
            .args(["--no-psqlrc", "--no-password", "--quiet", "--no-align", "--tuples-only"])
            .args(["--dbname", &server, "--command", statements])
            .envs([("PGUSER", user), ("PGPASSWORD", password)])
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await
            .context("cannot start psql")?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(String::from_utf8_lossy(&output.stdout).lines().map(String::from).collect())
    }

    /// The names of the roles that may log in, in order and without [`ADMIN`](Self::ADMIN).
    pub async fn users(&self) -> Result<Vec<String>> {
        let mut users =
            self.sql("SELECT rolname FROM pg_roles WHERE rolcanlogin ORDER BY 1").await?;
        users.retain(|user| user != Self::ADMIN);
        Ok(users)
    }

    /// Connects and disconnects, which takes about 20 ms. An error has the server's own words.
    pub async fn log_in(&self, user: &str, password: &str) -> Result<()> {
        self.sql_as(user, password, "").await.map(drop)
    }

    /// Whether the server accepts this user and password. Any other failure is an error.
    pub async fn can_log_in(&self, user: &str, password: &str) -> Result<bool> {
        match self.log_in(user, password).await {
            Ok(()) => Ok(true),
            Err(error) if REFUSALS.iter().any(|&words| error.to_string().contains(words)) => {
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    /// Has the kernel free the server's System V segment when the server ends, even by SIGKILL.
    ///
    /// The segment is a few bytes, so a machine without `ipcrm` is no reason to fail.
    async fn release_shared_memory(&self) {
        let lock = fs::read_to_string(self.folder.path().join("data/postmaster.pid"));
        let lock = lock.unwrap_or_default();
        // The seventh line has the segment's key and ID.
        let Some(id) = lock.lines().nth(6).and_then(|line| line.split_whitespace().nth(1)) else {
            return;
        };
        let mut remove = Command::from(self.folder.command("/usr/bin/ipcrm"));
        let _ = remove.args(["-m", id]).output().await;
    }
}

/// Copies a tree for anyone to read, by hard links where that is possible.
fn mirror(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir(to)?;
    fs::set_permissions(to, Permissions::from_mode(0o755))?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, from, to) = (entry.file_type()?, entry.path(), to.join(entry.file_name()));
        if kind.is_dir() {
            mirror(&from, &to)?;
        } else if kind.is_symlink() {
            symlink(fs::read_link(&from)?, &to)?;
        } else if fs::hard_link(&from, &to).is_err() {
            fs::copy(&from, &to)?;
        }
    }
    Ok(())
}
