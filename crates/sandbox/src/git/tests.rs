use std::fs;
use std::process::Command;

use anyhow::Result;

use super::{Access, Change, GitRepository, GitServer, Mode, program};
use crate::{Folder, Process, Sshd};

const PASSWORD: &str = "it's $ecret: 100%";

/// The real client, in a folder of its own.
struct Client {
    folder: Folder,
    environment: Vec<(String, String)>,
}

impl Client {
    fn new(environment: Vec<(String, String)>) -> Self {
        Self { folder: Folder::new("client").unwrap(), environment }
    }

    fn with_commit(environment: Vec<(String, String)>, url: &str, bytes: &[u8]) -> Self {
        let client = Self::new(environment);
        client.git(&format!("clone {url} .")).unwrap();
        client.folder.write("file", bytes).unwrap();
        client.git("add file").unwrap();
        client.git("commit -m Add").unwrap();
        client
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.folder.command("git");
        command
            .args(line.split(' '))
            .envs(self.environment.clone())
            .current_dir(self.folder.path());
        command
    }

    fn git(&self, line: &str) -> Result<String> {
        Ok(String::from_utf8(program::run(self.command(line), &[])?)?)
    }

    #[track_caller]
    fn fails(&self, line: &str, with: &str) {
        let error = self.git(line).unwrap_err().to_string();
        assert!(error.contains(with), "{error}");
    }

    fn spawn(&self, line: &str) -> Process {
        Process::spawn(self.command(line), self.folder.path().join("log")).unwrap()
    }
}

fn repository_and_writer(server: &GitServer, bytes: &[u8]) -> (GitRepository, Client) {
    let repository = server.create("team/edge").unwrap();
    repository.set_user("ann", PASSWORD, Access::ReadWrite);
    let ann = Client::with_commit(server.environment("ann", PASSWORD), repository.url(), bytes);
    (repository, ann)
}

fn kinds(repository: &GitRepository) -> (usize, usize, usize) {
    let counts = repository.take_counts();
    (counts.listings, counts.fetches, counts.pushes)
}

async fn succeeds(process: &Process) -> bool {
    let ended = async || process.exit_status().ok_or(anyhow::anyhow!("it runs"));
    let minute = std::time::Duration::from_secs(60);
    crate::wait::until("git to end", minute, ended).await.unwrap().success()
}

#[test]
fn clones_and_pushes_are_served_and_counted() {
    // Too large for one buffer, so the push is chunked.
    let mut large = vec![0; 2 << 20];
    fastrand::Rng::with_seed(1).fill(&mut large);
    for server in [GitServer::start().unwrap(), GitServer::start_tls().unwrap()] {
        let (repository, ann) = repository_and_writer(&server, &large);
        assert_eq!(kinds(&repository), (1, 1, 0));
        ann.git("push").unwrap();
        assert_eq!(kinds(&repository), (0, 0, 1));
        assert!(repository.read("main", "file").unwrap() == large);
        ann.git("-c protocol.version=0 ls-remote").unwrap();
        assert_eq!(kinds(&repository), (1, 0, 0));
        // So many prefixes that the client compresses its request.
        let globs: String = (0..99).map(|n| format!(" refs/{n}/*:refs/{n}/*")).collect();
        ann.git(&format!("fetch origin{globs}")).unwrap();
        assert_eq!(kinds(&repository), (1, 0, 0));
    }
}

#[test]
fn credentials_decide_who_reads_and_writes() {
    let server = GitServer::start().unwrap();
    let (repository, _) = repository_and_writer(&server, b"");
    let list = format!("ls-remote {}", repository.url());
    Client::new(server.environment("ann", "wrong")).fails(&list, "Authentication failed");

    repository.set_user("bob", "b", Access::ReadOnly);
    Client::with_commit(server.environment("bob", "b"), repository.url(), b"").fails("push", "403");

    let mut stranger = Client::new(server.git.environment("eve"));
    stranger.fails(&list, "could not read Username");
    repository.set_public(true);
    stranger = Client::with_commit(stranger.environment, repository.url(), b"");
    stranger.fails("push", "could not read Username");

    repository.set_token("t", Access::ReadWrite);
    let header = ["config", "http.extraHeader", "Authorization: Bearer t"];
    let mut configure = stranger.command("-C .");
    configure.args(header);
    program::run(configure, &[]).unwrap();
    stranger.git("push").unwrap();
}

#[tokio::test]
async fn a_held_push_can_lose_a_race_be_discarded_or_outlive_its_pusher() {
    let server = GitServer::start().unwrap();
    let (repository, ann) = repository_and_writer(&server, b"ann");

    let (hold, push) = (repository.hold_next_push(), ann.spawn("push"));
    hold.arrived().await.unwrap();
    let theirs = repository.commit("main", None, "Race", &[Change::write("a", "a")]).unwrap();
    hold.release().await.unwrap();
    assert!(!succeeds(&push).await);
    assert_eq!(repository.refs().unwrap()["refs/heads/main"], theirs);

    let (hold, push) = (repository.hold_next_push(), ann.spawn("push origin main:draft"));
    hold.discard().await.unwrap();
    assert!(!succeeds(&push).await);
    assert_eq!(repository.refs().unwrap().len(), 1);

    let (hold, push) = (repository.hold_next_push(), ann.spawn("push origin main:draft"));
    hold.arrived().await.unwrap();
    push.kill().unwrap();
    ann.git("ls-remote").unwrap();
    hold.release().await.unwrap();
    assert_eq!(repository.read("draft", "file").unwrap(), b"ann");
}

#[test]
fn faults_come_and_go() {
    let server = GitServer::start().unwrap();
    let (repository, ann) = repository_and_writer(&server, b"");
    server.stop();
    ann.fails("ls-remote", "unable to access");
    server.restart().unwrap();

    server.pause();
    ann.fails("-c http.lowSpeedLimit=1 -c http.lowSpeedTime=1 ls-remote", "too slow");
    server.resume();

    repository.refuse_pushes("refs/heads/drafts/").unwrap();
    ann.fails("push origin main:drafts/a", "refs/heads/drafts/a is protected");
    ann.git("push").unwrap();

    let other = server.create("other").unwrap();
    other.set_public(true);
    repository.redirect(other.url());
    assert!(ann.git("ls-remote").unwrap().contains(&other.refs().unwrap()["refs/heads/main"]));

    repository.heal().unwrap();
    ann.git("push origin main:drafts/a").unwrap();
}

#[test]
fn a_person_edits_the_bare_repository() {
    let server = GitServer::start().unwrap();
    let repository = server.create_empty("blueprints").unwrap();
    assert!(repository.refs().unwrap().is_empty());
    let odd = "p/a \"b\"\\é";
    let changes = [Change::write(odd, "\r\n\0"), Change::with_mode("p/run", "", Mode::Executable)];
    let first = repository.commit("main", None, "First", &changes).unwrap();
    repository.commit("draft", Some("main"), "Second", &[Change::remove("p/run")]).unwrap();
    assert_eq!(repository.files("draft", "").unwrap().into_keys().collect::<Vec<_>>(), [odd]);
    let files = repository.files("main", "p").unwrap();
    assert_eq!(files["run"].mode, Mode::Executable);
    assert_eq!(files[&odd[2..]].bytes, b"\r\n\0");

    let ann = Client::new(server.git.environment("ann"));
    ann.git(&format!("clone {} .", repository.path().display())).unwrap();
    repository.copy_folder("draft", None, "", &ann.folder.path().join("p")).unwrap();
    assert_eq!(repository.files("draft", "").unwrap(), files);

    repository.tag("p/v1", "main").unwrap();
    repository.git(&["tag", "-m", "Annotated", "p/v2", "main"]).unwrap();
    repository.delete_ref("draft").unwrap();
    assert_eq!(repository.refs().unwrap().into_values().collect::<Vec<_>>(), [first.as_str(); 3]);

    let path = ann.folder.path().join("copy.tar");
    let mut tar = tar::Builder::new(fs::File::create(&path).unwrap());
    tar.append_dir_all(".git", ann.folder.path().join(".git")).unwrap();
    tar.finish().unwrap();
    assert_eq!(server.import("copy", &path).unwrap().files("main", "p").unwrap(), files);
}

#[tokio::test]
async fn a_repository_is_served_over_ssh() {
    let Some(sshd) = Sshd::start().await.unwrap() else { return };
    let repository = GitServer::start().unwrap().create("edge").unwrap();
    let ssh = repository.over_ssh(&sshd).unwrap();
    Client::with_commit(ssh.environment, &ssh.url, b"ssh").git("push").unwrap();
    assert_eq!(repository.read("main", "file").unwrap(), b"ssh");
}
