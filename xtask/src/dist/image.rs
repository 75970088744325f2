//! The image: the binary, and from this machine's packages the few programs that it runs.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;
use lanyard_sandbox::Folder;
use lanyard_sandbox::node::image::{BIN, Image, copy, libraries, place};

use super::debian::{self, GIT, ROOTS, SSH};
use super::names::{ALIASES, VERSION};
use super::notices;
use crate::checkout;

/// The chart's user and group.
const USER: &str = "65532:65532";

const GIT_HTTP: &str = "/usr/lib/git-core/git-remote-http";

/// Git starts ssh through `sh`. With `cp`, an init container hands the plugins to another image.
const PROGRAMS: [&str; 5] = [GIT, GIT_HTTP, SSH, "/bin/cp", "/bin/sh"];

/// ssh refuses to run as a user who has no name.
const SETTINGS: [(&str, &str); 3] = [
    ("/etc/passwd", "lanyard:x:65532:65532::/nonexistent:/nonexistent\n"),
    ("/etc/group", "lanyard:x:65532:\n"),
    ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"),
];

/// Parses `--repository`.
pub fn repository(text: &str) -> Result<String, &'static str> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_.:".contains(c);
    let has_tag = text.rsplit('/').next().is_some_and(|name| name.contains(':'));
    let is_name = text.split('/').all(|part| !part.is_empty() && part.chars().all(is_plain));
    let advice = "write it in lower case and with no tag, as registry.example/platform/lanyard";
    (is_name && !has_tag).then(|| text.to_owned()).ok_or(advice)
}

pub fn pack(binary: &Path, notices: &str, reference: &str, archive: &Path) -> Result<()> {
    debian::check()?;
    let folder = Folder::new("layer")?;
    let (root, lanyard) = (folder.path(), format!("{BIN}/lanyard"));

    copy(binary, root, lanyard.as_ref())?;
    for alias in ALIASES {
        symlink("lanyard", place(root, format!("{BIN}/{alias}"))?)?;
    }
    copy(&checkout::root().join("LICENSE"), root, "/usr/share/doc/lanyard/LICENSE".as_ref())?;
    fs::write(place(root, format!("/usr/share/doc/lanyard/{}", notices::FILE))?, notices)?;

    let mut taken = BTreeSet::from(PROGRAMS.map(PathBuf::from));
    for program in PROGRAMS.map(Path::new).into_iter().chain([binary]) {
        taken.extend(libraries(program)?);
    }
    taken.iter().try_for_each(|file| copy(file, root, file))?;
    symlink("git-remote-http", place(root, format!("{GIT_HTTP}s"))?)?;
    fs::write(place(root, "/etc/ssl/certs/ca-certificates.crt")?, public_roots()?)?;
    taken.insert(ROOTS.into());
    describe(&debian::owners(&taken)?, root)?;

    for (path, text) in SETTINGS {
        fs::write(place(root, path)?, text)?;
    }

    let labels = [
        ("org.opencontainers.image.licenses", env!("CARGO_PKG_LICENSE")),
        ("org.opencontainers.image.title", "lanyard"),
        ("org.opencontainers.image.version", VERSION),
    ];
    Image { reference, entrypoint: &[&lanyard], user: USER, labels: labels.into() }
        .pack(root, archive)
}

fn public_roots() -> Result<String> {
    let files = fs::read_dir(ROOTS)?.map(|entry| entry.map(|file| file.path()));
    let files: BTreeSet<_> = files.collect::<Result<_, _>>()?;
    files.iter().map(|file| Ok(format!("{}\n", fs::read_to_string(file)?.trim_end()))).collect()
}

/// Adds each package's licence, and its version where vulnerability scanners look for it.
fn describe(packages: &BTreeSet<String>, root: &Path) -> Result<()> {
    copy("/etc/os-release".as_ref(), root, "/etc/os-release".as_ref())?;
    let shared =
        fs::read_dir("/usr/share/common-licenses")?.map(|entry| entry.map(|file| file.path()));
    let mut licences: Vec<_> = shared.collect::<Result<_, _>>()?;
    for package in packages {
        let name = package.split(':').next().unwrap_or(package);
        let entry = place(root, format!("/var/lib/dpkg/status.d/{name}"))?;
        fs::write(entry, debian::status(package)?)?;
        licences.push(format!("/usr/share/doc/{name}/copyright").into());
    }
    licences.iter().try_for_each(|file| copy(file, root, file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_has_no_tag() {
        for good in ["lanyard", "localhost:5000/lanyard", "registry.example/a_b/c-d"] {
            assert_eq!(repository(good).as_deref(), Ok(good));
        }
        for bad in ["", "lanyard:1", "registry.example/lanyard:1", "Lanyard", "a//b", "a@sha256"] {
            assert!(repository(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn the_dockerfile_has_the_same_user_and_names() -> Result<()> {
        let dockerfile = fs::read_to_string(checkout::root().join("Dockerfile"))?;
        let (user, rust) = (format!("USER {USER}\n"), env!("CARGO_PKG_RUST_VERSION"));
        for expected in ALIASES.into_iter().chain([user.as_str(), &format!("FROM rust:{rust}-")]) {
            assert!(dockerfile.contains(expected), "the Dockerfile lacks {expected:?}");
        }
        Ok(())
    }
}
