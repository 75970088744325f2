//! Reaching a host through a real sshd.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use lanyard_encryption::shell::{Expect, Privilege, Shell, Ssh};
use lanyard_runtime::digest::Digest;
use lanyard_sandbox::{Folder, Port, Process, Sshd, prerequisite, wait};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const PATIENCE: Duration = Duration::from_secs(30);

/// Set, to an ssh configuration, in the copy of the test binary that is killed.
const VICTIM: &str = "LANYARD_TEST_SSH_VICTIM";

fn by_alias(sshd: &Sshd) -> Ssh {
    let config_file = Some(sshd.config_file());
    Ssh { destination: sshd.alias().to_owned(), config_file, ..Ssh::default() }
}

fn pinned(sshd: &Sshd) -> Ssh {
    Ssh {
        destination: format!("{}@127.0.0.1", sshd.user()),
        port: Some(sshd.port()),
        identity_file: Some(sshd.identity_file()),
        host_key: Some(sshd.host_key().to_owned()),
        ..by_alias(sshd)
    }
}

async fn open(ssh: &Ssh) -> Result<Shell> {
    Shell::open(Some(ssh), Privilege::Never).await
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, with: &[&str]) {
    let error = format!("{:#}", result.unwrap_err());
    assert!(with.iter().all(|words| error.contains(words)), "{error}");
}

async fn exercise_files(shell: &Shell) -> Result<()> {
    let folder = Folder::new("files")?;
    let inner = folder.path().join("it's a \"$(folder)\" *");
    let name = "-a\\b\n%s é";
    let path = inner.join(name);
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    assert!(shell.read(&path).await?.is_none());
    shell.write(&path, &bytes, Expect::Absent).await?;
    assert!(fs::read(&path)? == bytes && *shell.read(&path).await?.unwrap().bytes == bytes);
    assert_fails(shell.write(&path, b"new", Expect::Absent).await, &["changed since"]);
    shell.write(&path, b"new", Expect::Digest(Digest::of(&bytes))).await?;
    assert_eq!(shell.list(&inner).await?, [name]);
    let reads = try_join_all((0..16).map(|_| shell.read(&path))).await?;
    assert!(reads.into_iter().all(|read| *read.unwrap().bytes == b"new"));

    let copy = folder.path().join("$copy");
    let command = ["cp", path.to_str().unwrap(), copy.to_str().unwrap()].map(str::to_owned);
    shell.run(&command, PATIENCE).await?;
    std::fs::remove_file(&path)?;
    assert!(shell.exists(&copy).await? && !shell.exists(&path).await?);

    let _lock = shell.lock(&copy).await?.unwrap();
    let name = folder.path().to_str().unwrap();
    assert!(!shell.has_process(&[name, "$copy"]).await?);
    let mut waiting = folder.command("/bin/sh");
    waiting.args(["-c", "sleep 600; :", name, "--flag"]);
    let _process = Process::spawn(waiting, folder.path().join("log"))?;
    assert!(shell.has_process(&[name, "--flag"]).await?);
    Ok(())
}

#[tokio::test]
async fn odd_files_survive_a_chatty_login() -> Result<()> {
    let Some(sshd) = Sshd::start().await? else { return Ok(()) };
    sshd.set_login_script("printf Welcome; echo Beware >&2; trap 'echo Goodbye' EXIT")?;
    let shell = open(&by_alias(&sshd)).await?;
    assert!(shell.is_remote());
    assert_eq!(shell.hostname(), Shell::open(None, Privilege::Never).await?.hostname());
    exercise_files(&shell).await
}

#[tokio::test]
async fn busybox_will_do_for_coreutils() -> Result<()> {
    let Some(sshd) = Sshd::start().await? else { return Ok(()) };
    let busybox = Some(Path::new("/usr/bin/busybox")).filter(|path| path.exists());
    let Some(busybox) = prerequisite::or_skip("busybox", busybox) else { return Ok(()) };
    let tools = Folder::new("busybox")?;
    let applets = "cat chmod chown cp id ls mkdir mktemp mv readlink rm sha256sum sleep stat \
                   sync timeout tr uname";
    for applet in applets.split(' ') {
        symlink(busybox, tools.path().join(applet))?;
    }
    sshd.set_login_script(&format!("PATH='{}':$PATH", tools.path().display()))?;
    exercise_files(&open(&by_alias(&sshd)).await?).await
}

#[tokio::test]
async fn an_unknown_changed_or_unpinned_host_key_is_refused() -> Result<()> {
    let (Some(sshd), Some(other)) = (Sshd::start().await?, Sshd::start().await?) else {
        return Ok(());
    };
    open(&pinned(&sshd)).await?;
    let unknown = Ssh { host_key: None, ..pinned(&sshd) };
    assert_fails(open(&unknown).await, &["Host key verification failed", "check its fingerprint"]);
    // The known hosts hold the right key, and the pin still decides.
    let mispinned = Ssh { host_key: Some(other.host_key().to_owned()), ..by_alias(&sshd) };
    assert_fails(open(&mispinned).await, &["Host key verification failed", "its pinned key"]);
    let stranger = Ssh { identity_file: Some(other.identity_file()), ..pinned(&sshd) };
    assert_fails(open(&stranger).await, &["Permission denied", "check the user"]);
    let changed = format!("[127.0.0.1]:{} {}\n", sshd.port(), other.host_key());
    fs::write(sshd.known_hosts_file(), changed)?;
    assert_fails(open(&by_alias(&sshd)).await, &["HAS CHANGED", "ssh-keygen -R"]);
    Ok(())
}

#[tokio::test]
async fn a_bastion_has_its_own_key_and_pin_and_needs_no_shell() -> Result<()> {
    let (Some(host), Some(bastion)) = (Sshd::start().await?, Sshd::start().await?) else {
        return Ok(());
    };
    bastion.set_login_script("exit 1")?;
    let keys = Folder::new("keys")?;
    let key = keys.path().join("it's 100%h mine");
    fs::copy(bastion.identity_file(), &key)?;
    let jump = Ssh { identity_file: Some(key), ..pinned(&bastion) };
    let through = |jump: Ssh| Ssh { bastion: Some(Box::new(jump)), ..pinned(&host) };
    assert!(open(&through(jump.clone())).await?.exists(keys.path()).await?);
    let mispinned = Ssh { host_key: Some(host.host_key().to_owned()), ..jump.clone() };
    assert_fails(open(&through(mispinned)).await, &["its pinned key"]);
    bastion.stop();
    assert_fails(open(&through(jump)).await, &["Connection refused"]);
    Ok(())
}

#[tokio::test]
async fn a_lock_goes_with_its_connection() -> Result<()> {
    let Some(sshd) = Sshd::start().await? else { return Ok(()) };
    let folder = Folder::new("lock")?;
    let (path, shell) = (folder.path().join("lock"), open(&by_alias(&sshd)).await?);
    drop(shell.lock(&path).await?.unwrap());
    let mut lock = shell.lock(&path).await?.unwrap();
    assert!(lock.is_held());
    sshd.restart().await?;
    wait::until("the loss to show", PATIENCE, async || {
        ensure!(!lock.is_held());
        let error = format!("{:#}", shell.read(&path).await.unwrap_err());
        ensure!(error.contains("connection was lost"), "{error}");
        Ok(())
    })
    .await?;
    assert!(open(&by_alias(&sshd)).await?.lock(&path).await?.is_some());
    Ok(())
}

#[tokio::test]
async fn a_killed_run_leaves_no_lock_and_no_ssh() -> Result<()> {
    if let Some(config) = std::env::var_os(VICTIM) {
        let config_file = Some(config.into());
        let ssh = Ssh { destination: "sandbox".into(), config_file, ..Ssh::default() };
        let lock = std::env::current_dir()?.join("lock");
        let _lock = open(&ssh).await?.lock(&lock).await?.unwrap();
        println!("holding");
        return std::future::pending().await;
    }
    let Some(sshd) = Sshd::start().await? else { return Ok(()) };
    let folder = Folder::new("v")?;
    let mut command = folder.command(std::env::current_exe()?);
    command.args(["--nocapture", "leaves_no_lock_and_no_ssh"]).current_dir(folder.path());
    command.env(VICTIM, sshd.config_file()).env("TMPDIR", folder.path());
    let victim = Process::spawn(command, folder.path().join("log"))?;
    wait::until("the lock", PATIENCE, async || {
        ensure!(victim.log().contains("holding"), "{}", victim.log());
        Ok(())
    })
    .await?;
    let (path, shell) = (folder.path().join("lock"), open(&by_alias(&sshd)).await?);
    assert!(shell.lock(&path).await?.is_none());
    let has_master =
        || fs::read_dir(folder.path()).unwrap().any(|f| f.unwrap().path().join("socket").exists());
    assert!(has_master());
    victim.kill()?;
    assert!(shell.lock(&path).await?.is_some());
    wait::until("the master to end", PATIENCE, async || {
        ensure!(!has_master());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_tunnel_carries_many_connections_until_it_is_dropped() -> Result<()> {
    let Some(sshd) = Sshd::start().await? else { return Ok(()) };
    let (shell, port) = (open(&by_alias(&sshd)).await?, Port::reserve()?);
    let tunnel = shell.tunnel("127.0.0.1", port.number()).await?;
    let address = tunnel.address();
    assert!(TcpStream::connect(address).await?.read_u8().await.is_err());
    assert!(tunnel.refusal().unwrap().contains("refused"));

    let listener = TcpListener::bind(port.address()).await?;
    let mut pairs = Vec::new();
    for _ in 0..16 {
        pairs.push((TcpStream::connect(address).await?, listener.accept().await?.0));
    }
    for (number, (near, far)) in (0..).zip(&mut pairs) {
        near.write_u8(number).await?;
        assert_eq!(far.read_u8().await?, number);
        far.write_u8(!number).await?;
        assert_eq!(near.read_u8().await?, !number);
    }
    let ends = async |stream: &mut TcpStream| {
        tokio::time::timeout(PATIENCE, stream.read_u8()).await.is_ok_and(|read| read.is_err())
    };
    let (mut near, far) = pairs.swap_remove(0);
    drop(far);
    assert!(ends(&mut near).await);
    drop(tunnel);
    for (near, far) in &mut pairs {
        assert!(ends(near).await && ends(far).await);
    }
    assert!(TcpStream::connect(address).await.is_err());
    Ok(())
}

/// `id` and `sudo` are stand-ins, since the real one would need a change to the machine's sudoers.
#[tokio::test]
async fn sudo_is_used_when_needed_and_never_prompts() -> Result<()> {
    let Some(sshd) = Sshd::start().await? else { return Ok(()) };
    let tools = Folder::new("sudo")?;
    let install = |name: &str, body: &str| -> Result<()> {
        let path = tools.write(name, format!("#!/bin/sh\n{body}\n"))?;
        Ok(fs::set_permissions(path, Permissions::from_mode(0o755))?)
    };
    sshd.set_login_script(&format!("PATH='{}':$PATH", tools.path().display()))?;
    let ssh = by_alias(&sshd);
    let open = async |privilege| Shell::open(Some(&ssh), privilege).await;
    install("sudo", "echo 'sudo: a password is required' >&2; exit 1")?;
    install("id", "echo 0")?;
    open(Privilege::Always).await?;
    install("id", "echo 1000")?;
    open(Privilege::IfNeededFor(tools.path().join("new/file"))).await?;
    assert_fails(open(Privilege::Always).await, &["a password is required", "work as root"]);

    install("sudo", r#"[ "$1 $2" = "-n --" ] && shift 2 && ELEVATED=yes exec "$@""#)?;
    let command = ["printenv", "ELEVATED"].map(str::to_owned);
    open(Privilege::Always).await?.run(&command, PATIENCE).await?;
    assert_fails(open(Privilege::Never).await?.run(&command, PATIENCE).await, &["exit status 1"]);
    Ok(())
}
