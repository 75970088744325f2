//! What this machine's package database says of the files that the image takes from it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub const GIT: &str = "/usr/bin/git";
pub const SSH: &str = "/usr/bin/ssh";

/// The public roots as their package has them, without those that this machine's owner has added.
pub const ROOTS: &str = "/usr/share/ca-certificates/mozilla";

/// The oldest Git that the packages module runs on.
const OLDEST_GIT: &str = "1:2.37";

/// Fails unless this machine has what the image needs.
pub fn check() -> Result<()> {
    const OTHERWISE: &str = "or pass --no-image, and build the Dockerfile";
    let is_debian = Path::new("/var/lib/dpkg/status").is_file();
    ensure!(is_debian, "the image takes its programs from Debian or Ubuntu; use one, {OTHERWISE}");
    for (path, package) in [(GIT, "git"), (SSH, "openssh-client"), (ROOTS, "ca-certificates")] {
        let exists = Path::new(path).exists();
        ensure!(exists, "the image needs {path}; apt-get install {package}, {OTHERWISE}");
    }
    let version = query(&["--show", "--showformat=${Version}", "git"])?;
    let compare = ["--compare-versions", &version, "ge", OLDEST_GIT];
    let is_recent = Command::new("dpkg").args(compare).status()?.success();
    ensure!(
        is_recent,
        "the package git is at {version}; install {OLDEST_GIT} or later, {OTHERWISE}"
    );
    Ok(())
}

/// The packages that own `files`, each as `name` or `name:architecture`.
pub fn owners<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Result<BTreeSet<String>> {
    files.into_iter().map(|file| owner(file)).collect()
}

fn owner(file: &Path) -> Result<String> {
    // With /lib a link to /usr/lib, a package may list a file under either.
    let real = file.canonicalize()?.display().to_string();
    let mut names = [real.as_str()].into_iter().chain(real.strip_prefix("/usr"));
    let found = names.find_map(|name| query(&["--search", name]).ok());
    let owner = found.as_deref().and_then(first_owner);
    Ok(owner.with_context(|| format!("no package owns {}", file.display()))?.to_owned())
}

/// From the lines `package: path`, which those about diversions may precede.
fn first_owner(answer: &str) -> Option<&str> {
    let line = answer.lines().find(|line| !line.contains("diversion "))?;
    line.split_once(": ")?.0.split(", ").next()
}

/// A package's entry in the database.
pub fn status(package: &str) -> Result<String> {
    query(&["--status", package])
}

fn query(args: &[&str]) -> Result<String> {
    let output = Command::new("dpkg-query").args(args).env("LC_ALL", "C").output();
    let output = output.context("cannot run dpkg-query")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8(output.stdout)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_names_the_owner() {
        let diverted = "diversion by dash from: /bin/sh\ndiversion by dash to: /x\ndash: /bin/sh\n";
        for (answer, owner) in [
            ("libc6:amd64: /lib/libc.so.6\n", Some("libc6:amd64")),
            ("one, two: /usr/share/both\n", Some("one")),
            (diverted, Some("dash")),
            ("", None),
        ] {
            assert_eq!(first_owner(answer), owner);
        }
    }
}
