use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use lanyard_runtime::digest::Digest;
use tempfile::{TempDir, tempdir};

use super::script::{DEADLINE, Script, operand, quote_all};
use super::session::MAY_WRITE;
use super::*;

async fn local() -> Result<(TempDir, Shell)> {
    Ok((tempdir()?, Shell::open(None, Privilege::Never).await?))
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

fn error<T: std::fmt::Debug>(result: Result<T>) -> String {
    format!("{:#}", result.unwrap_err())
}

#[test]
fn a_shell_reads_quoted_words_back() -> Result<()> {
    let odd = ["", "a b", "it's", "''", "$HOME `id` $(id)", "a\nb", "\\", "*", "~", "-n", "é;&|"];
    let line = format!("printf '%s\\0' {}", quote_all(odd));
    let output = std::process::Command::new("/bin/sh").args(["-c", &line]).output()?;
    assert_eq!(String::from_utf8(output.stdout)?.split_terminator('\0').collect::<Vec<_>>(), odd);
    Ok(())
}

#[test]
fn only_a_pin_touches_host_key_checking() -> Result<()> {
    let folder = tempdir()?;
    let pins = folder.path().join("pin");
    let mut ssh = Ssh { destination: "admin@cp-1".into(), ..Ssh::default() };
    let options = ssh.options(&pins)?.join(" ");
    assert!(options.contains("BatchMode=yes") && options.contains("ForwardAgent=no"));
    assert!(!options.contains("HostKey") && !options.contains("KnownHosts"), "{options}");

    ssh.host_key = Some("ssh-ed25519 AAAA a comment".into());
    ssh.identity_file = Some("/keys/100% \"mine\"".into());
    let options = ssh.options(&pins)?.join(" ");
    assert!(options.contains("StrictHostKeyChecking=yes"));
    assert!(options.contains(r#"IdentityFile="/keys/100%% \"mine\"""#), "{options}");
    assert_eq!(fs::read_to_string(&pins)?, "lanyard-pinned ssh-ed25519 AAAA\n");
    Ok(())
}

#[test]
fn malformed_destinations_and_keys_are_refused() -> Result<()> {
    let folder = tempdir()?;
    let refusal = |ssh: Ssh| error(ssh.options(&folder.path().join("pin")));
    for destination in ["", "-v", "a b", "a\nb"] {
        let ssh = Ssh { destination: destination.into(), ..Ssh::default() };
        assert!(refusal(ssh).contains("not an ssh destination"));
    }
    for key in ["", "AAAA", "ssh-ed25519 !", "ssh-ed25519 AAAA\n* ssh-ed25519 AAAA"] {
        let ssh = Ssh { destination: "a".into(), host_key: Some(key.into()), ..Ssh::default() };
        assert!(refusal(ssh).contains("malformed"));
    }
    Ok(())
}

#[test]
fn a_socket_avoids_an_awkward_temporary_folder() {
    for (given, used) in [("/var/tmp", "/var/tmp"), ("/a%h", "/tmp"), (&"/a".repeat(30), "/tmp")] {
        assert_eq!(connection::socket_parent(given.into()), Path::new(used));
    }
}

#[tokio::test]
async fn a_write_is_private_and_conditional() -> Result<()> {
    let (folder, shell) = local().await?;
    let (inner, path) = (folder.path().join("a/b"), folder.path().join("a/b/file"));
    assert!(shell.read(&path).await?.is_none() && shell.list(&inner).await?.is_empty());
    shell.write(&path, b"one", Expect::Absent).await?;
    assert_eq!([mode(&folder.path().join("a")), mode(&inner), mode(&path)], [0o700, 0o700, 0o600]);
    for wrong in [Expect::Absent, Expect::Digest(Digest::of(b"other"))] {
        assert!(error(shell.write(&path, b"two", wrong).await).contains("changed since"));
    }
    shell.write(&path, b"", Expect::Digest(Digest::of(b"one"))).await?;
    let (contents, stat) = (shell.read(&path).await?.unwrap(), fs::metadata(&path)?);
    assert!(contents.bytes.is_empty());
    assert!((contents.changed - stat.ctime() as f64 - stat.ctime_nsec() as f64 / 1e9).abs() < 1e-3);
    assert_eq!(shell.list(&inner).await?, ["file"]);
    fs::remove_file(&path)?;
    assert!(!shell.exists(&path).await?);
    Ok(())
}

#[tokio::test]
async fn a_write_keeps_the_link_the_owner_and_the_groups_right_to_read() -> Result<()> {
    let (folder, shell) = local().await?;
    let (link, target) = (folder.path().join("link"), folder.path().join("target"));
    fs::write(&target, "old")?;
    fs::set_permissions(&target, Permissions::from_mode(0o664))?;
    if rustix::process::geteuid().is_root() {
        chown(&target, Some(1234), Some(5678))?;
    }
    let owner = || fs::metadata(&target).map(|stat| (stat.uid(), stat.gid()));
    let before = owner()?;
    symlink("target", &link)?;
    shell.write(&link, b"new", Expect::Digest(Digest::of(b"old"))).await?;
    assert!(link.is_symlink());
    assert_eq!((fs::read(&target)?, mode(&target), owner()?), (b"new".to_vec(), 0o640, before));
    Ok(())
}

#[tokio::test]
async fn what_cannot_be_read_is_not_taken_for_absent() -> Result<()> {
    let (folder, shell) = local().await?;
    let (circle, socket) = (folder.path().join("circle"), folder.path().join(".socket"));
    symlink("circle", &circle)?;
    let _listener = UnixListener::bind(&socket)?;
    assert!(error(shell.read(&circle).await).contains("symbolic links"));
    assert!(error(shell.read(folder.path()).await).contains("directory"));
    assert!(error(shell.write(folder.path(), b"", Expect::Anything).await).contains("a folder"));
    assert!(shell.exists(&socket).await?);
    assert_eq!(shell.list(folder.path()).await?, [".socket", "circle"]);
    Ok(())
}

#[tokio::test]
async fn a_command_fails_with_its_status_and_none_of_its_output() -> Result<()> {
    let (_folder, shell) = local().await?;
    let run = async |command: &[&str]| shell.run(&words(command), DEADLINE).await;
    run(&["test", "$HOME *", "=", "$HOME *"]).await?;
    let failure = error(run(&["sh", "-c", "echo hidden; echo hidden >&2; exit 3"]).await);
    assert!(failure.contains("exit status 3") && !failure.contains("hidden"), "{failure}");
    assert!(error(run(&["/no/such/program"]).await).contains("was not found"));
    let slow = shell.run(&words(&["sleep", "1"]), Duration::from_millis(50)).await;
    assert!(error(slow).contains("within 50ms"));
    Ok(())
}

#[tokio::test]
async fn a_process_is_found_by_all_of_its_strings() -> Result<()> {
    let (folder, shell) = local().await?;
    let name = script::text(folder.path())?;
    let _lock = shell.lock(&folder.path().join("lock")).await?;
    assert!(!shell.has_process(&[name]).await?);
    let _child = script::command("/bin/sh").args(["-c", "read -r _", name, "--flag=1"]).spawn()?;
    assert!(shell.has_process(&[name, "--flag="]).await?);
    assert!(!shell.has_process(&[name, "--flag=2"]).await?);
    Ok(())
}

#[tokio::test]
async fn a_lock_has_one_holder() -> Result<()> {
    let (folder, shell) = local().await?;
    let path = folder.path().join("state/lock");
    let mut lock = shell.lock(&path).await?.unwrap();
    assert!(shell.lock(&path).await?.is_none() && lock.is_held());
    drop(lock);
    assert!(shell.lock(&path).await?.is_some());
    assert_eq!(mode(&folder.path().join("state")), 0o700);
    Ok(())
}

/// Runs a script on `path` as a user whom permissions bind.
async fn unprivileged(body: &str, path: &Path) -> Result<bool> {
    let script = Script::new(body, &[&operand(path)?])?;
    let mut command = script::command("/bin/sh");
    command.args(script.words().skip(1));
    if rustix::process::geteuid().is_root() {
        command.uid(65534).gid(65534);
    }
    Ok(script.run(command, &[], DEADLINE).await?.answer()?.is_some())
}

#[tokio::test]
async fn a_closed_path_needs_sudo_and_is_not_absent() -> Result<()> {
    let folder = tempdir()?;
    let at = |name: &str| folder.path().join(name);
    let chmod = |name, mode| fs::set_permissions(at(name), Permissions::from_mode(mode));
    fs::create_dir(at("closed"))?;
    for (name, mode) in [("shared", 0o666), ("read-only", 0o444)] {
        fs::write(at(name), "")?;
        chmod(name, mode)?;
    }
    chmod("", 0o777)?;
    chmod("closed", 0)?;
    for (name, may) in [("shared", true), ("a/b", true), ("read-only", false), ("closed/a", false)]
    {
        assert_eq!(unprivileged(MAY_WRITE, &at(name)).await?, may, "{name}");
    }
    let present = format!("{}; present \"$1\"", files::PRESENT);
    assert!(error(unprivileged(&present, &at("closed/a")).await).contains("Permission denied"));
    Ok(chmod("closed", 0o700)?)
}
