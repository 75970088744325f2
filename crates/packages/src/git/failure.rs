//! What went wrong with Git, in words that stay the same from one try to the next.
//!
//! A server's own text never reaches a status: the address is a tenant's choice, and the reply of
//! whatever listens there is not theirs to read.

use std::fmt::Display;
use std::io;

use lanyard_runtime::{Problem, Reason, Retry};

const SILENT: &str = "the Git server does not answer in time";

/// Words of Git, curl or ssh, with the cause and the fix. The first that matches counts.
const CAUSES: [(&[&str], &str, Option<&str>); 10] = [
    (
        &["host key verification failed", "host identification has changed"],
        "the server's host key is not in the Secret's known_hosts",
        Some("add it"),
    ),
    (
        &["load key"],
        "the Secret's ssh-privatekey cannot be read",
        Some("give a key with no passphrase"),
    ),
    (
        &["authentication failed", "could not read username", "error: 401", "permission denied"],
        "the Git server refuses the login",
        Some("correct the Secret that spec.git.secretRef names"),
    ),
    (&["error: 403"], "the Git server does not let this login do that", Some("give it access")),
    (
        &["error: 30"],
        "the Git server redirects, which is never followed",
        Some("use the address that it redirects to"),
    ),
    (
        &["' not found", "does not appear to be a git repository", "repository not found"],
        "the Git server has no such repository for this login",
        Some("correct spec.git.repo"),
    ),
    (
        &["certificate", "cafile"],
        "the Git server's certificate is not trusted",
        Some("put its CA in the Secret as ca.crt"),
    ),
    (
        &["does not support --atomic"],
        "the Git server cannot push atomically, which Lanyard needs",
        None,
    ),
    (
        &["signal 25", "file too large"],
        "the repository is over the limit of 1 GiB for one fetch",
        None,
    ),
    (&["too slow", "timed out"], SILENT, None),
];

/// What a failed call to a server printed, as a cause and its fix.
pub fn explain(stderr: &str) -> Problem {
    let lower = stderr.to_lowercase();
    let known = CAUSES.iter().find(|(words, ..)| words.iter().any(|word| lower.contains(word)));
    tracing::debug!(stderr, "git failed");
    match known {
        Some((_, cause, Some(fix))) => unavailable(cause).fix(fix),
        Some((_, cause, None)) => unavailable(cause),
        None => unavailable("the Git server cannot be reached, or does not speak Git")
            .fix("check spec.git.repo"),
    }
}

/// A failure to use a repository. No watch reports the end of one, so it is retried.
pub fn unavailable(cause: impl Display) -> Problem {
    Problem::new(Reason::RepositoryUnavailable, cause).retry(Retry::Backoff)
}

pub fn silent() -> Problem {
    unavailable(SILENT)
}

/// A failure on this machine.
pub fn local(error: io::Error) -> Problem {
    match error.kind() {
        io::ErrorKind::NotFound => {
            unavailable("cannot run git").fix("install it, and keep the temporary folder")
        }
        _ => unavailable(format!("cannot use the local clone: {error}")),
    }
}

/// The ref for which a push was rejected, if it was. The others only failed along with it.
pub fn refusal(porcelain: &str) -> Option<Problem> {
    let rejected = porcelain.lines().filter_map(|line| line.strip_prefix("!\t")?.split_once('\t'));
    let (spec, cause) = rejected.min_by_key(|(_, cause)| cause.contains("atomic"))?;
    let reference = spec.split_once(':').map_or(spec, |parts| parts.1);
    let cause = cause.split_once('(').map_or(cause, |parts| parts.1.trim_end_matches(')'));
    let cause = format!("the Git server refuses {reference} ({cause})");
    Some(Problem::new(Reason::PushRefused, cause).fix("let this login push there"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_server_says_is_repeated() {
        let said =
            "remote: internal page\nfatal: unable to access 'x': Failed to connect after 3 ms";
        assert_eq!(explain(said), explain(""));
        let login = explain("fatal: could not read Username for 'http://x': prompts disabled");
        assert!(login.to_string().contains("refuses the login"), "{login}");
    }

    #[test]
    fn a_refusal_names_the_ref_that_caused_it() {
        let porcelain = "To x\n!\ta:refs/tags/p/v1\t[remote rejected] (atomic push failure)\n\
            !\ta:refs/heads/main\t[remote rejected] (hook declined)\nDone\n";
        let message = refusal(porcelain).unwrap().to_string();
        assert!(message.contains("refuses refs/heads/main (hook declined)"), "{message}");
        assert_eq!(refusal("To x\n*\ta:refs/heads/main\t[new branch]\nDone\n"), None);
    }
}
