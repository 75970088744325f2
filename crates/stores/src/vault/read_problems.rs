//! Which mistake made a read or a listing fail. No I/O.
//!
//! A tenant of a shared source sees these messages. They tell of that tenant's own path and of the
//! source's engine, and of nothing else in Vault.

use lanyard_runtime::{Problem, Reason};
use lanyard_vault::{Error, KvEngine, KvVersion, Mount, Path};

use super::location::{Access, Location};
use super::problems::{classify, or_namespace};

/// A read or a listing that Vault has answered with an error.
pub struct FailedRead<'a> {
    pub location: &'a Location,
    pub namespace: Option<&'a str>,
    /// As the tenant wrote it.
    pub path: &'a Path,
    pub access: Access,
    pub error: &'a Error,
}

/// Whether a wrong `mount` or `kvVersion` can lead to `error`.
pub fn may_blame_the_mount(error: &Error) -> bool {
    matches!(
        error,
        Error::Denied
            | Error::NoSecret
            | Error::NoMount
            | Error::Unsupported
            | Error::NotVault(200)
    )
}

/// Why `engine` cannot be read, if that is plain from what is `mounted` there.
pub fn mismatch(engine: &KvEngine, mounted: &Mount) -> Option<Problem> {
    let invalid =
        |cause: String, fix: &str| Some(Problem::new(Reason::InvalidSpec, cause).fix(fix));
    let mount = &engine.mount;
    let is_below = |folder: &Path| mount.as_str().starts_with(&format!("{folder}/"));
    match mounted {
        Mount::Other(kind) => invalid(
            format!("the engine at {mount} is {kind}, and only KV engines are read"),
            "set mount to a KV engine",
        ),
        // In version 1 that works, since no `data/` goes between the mount and the rest.
        Mount::Kv { path, version: KvVersion::Two } if is_below(path) => invalid(
            format!("{mount} is a path inside the engine that is mounted at {path}"),
            &format!("set mount: {path}, and put any folder in pathPrefix, without data/"),
        ),
        Mount::Kv { version, .. } if *version != engine.version => {
            let number = if *version == KvVersion::One { 1 } else { 2 };
            let fix = format!("set kvVersion: {number}");
            invalid(format!("the engine at {mount} is KV version {number}"), &fix)
        }
        Mount::Kv { .. } | Mount::Hidden | Mount::Unknown => None,
    }
}

impl FailedRead<'_> {
    /// The mistake, if there is more to say than the error does.
    pub fn mistake(&self, mounted: &Mount) -> Option<Problem> {
        if let Some(problem) = mismatch(&self.location.engine, mounted) {
            return Some(problem);
        }
        let rule = self.location.rule(self.path, self.access);
        let mount = &self.location.engine.mount;
        let problem = match (self.error, mounted) {
            (Error::Denied, Mount::Hidden) => {
                let cause =
                    format!("no engine is mounted at {mount}, or the policy grants nothing in it");
                let fix = format!("check mount, or add {rule} to the policy");
                let problem = Problem::new(Reason::SourceDenied, cause);
                return Some(problem.fix(or_namespace(&fix, self.namespace)));
            }
            (Error::NoMount, _) => {
                let problem = classify(Error::NoMount).problem;
                return Some(problem.fix(or_namespace("check mount", self.namespace)));
            }
            (Error::Denied, _) => {
                Problem::new(Reason::SourceDenied, "the token is valid, and its policy denies this")
                    .fix(format!("add {rule} to the policy"))
            }
            (Error::NoSecret, _) => self.absence(),
            _ => return None,
        };
        let Some(correction) = self.location.correction(self.path) else { return Some(problem) };
        let fix = format!(
            "Lanyard adds the mount, data/ and pathPrefix itself, so {correction}, or else {}",
            problem.suggested_fix().unwrap_or_default()
        );
        Some(problem.fix(fix))
    }

    /// Vault answers alike for a version that it has dropped, and for one that never was.
    fn absence(&self) -> Problem {
        match self.access {
            Access::Read(None) => classify(Error::NoSecret).problem,
            Access::Read(Some(number)) => {
                let cause = format!("Vault keeps no version {number} at this path");
                Problem::new(Reason::ItemNotFound, cause).fix(
                    "check the path and the version; Vault drops old versions beyond max_versions, \
                     10 by default",
                )
            }
            Access::List => {
                Problem::new(Reason::ItemNotFound, "there is no secret below this folder")
                    .fix("check the folder, or use path to read one secret")
            }
        }
    }
}
