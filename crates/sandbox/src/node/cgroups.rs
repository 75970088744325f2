//! The node's control groups: children of ours, so that our limits bind it too.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::guardian::Guardian;

/// The ones that a kubelet refuses to start without.
const REQUIRED: [&str; 5] = ["cpu", "cpuacct", "cpuset", "memory", "pids"];

/// A group can go only once its processes have, and a frozen process does not die.
const REMOVE: &str = r#"
    for group; do
        for _ in $(seq 300); do
            [ -d "$group" ] || break
            find "$group" -name freezer.state | while read -r state; do echo THAWED > "$state"; done
            find "$group" -depth -type d -exec rmdir {} + || sleep 0.1
        done
    done"#;

/// Joins the groups listed before `--`, then becomes the command after it.
const JOIN: &str =
    r#"until [ "$1" = -- ]; do echo $$ > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@""#;

/// One hierarchy of cgroup v1.
#[derive(Debug, PartialEq)]
pub(super) struct Hierarchy {
    /// Such as `cpu,cpuacct` or `name=systemd`.
    controllers: String,
    /// The group that this process is in.
    ours: String,
}

impl Hierarchy {
    pub(super) fn mount_point(&self) -> String {
        format!("/sys/fs/cgroup/{}", self.controllers.trim_start_matches("name="))
    }

    pub(super) fn mount_options(&self) -> String {
        let none = if self.controllers.starts_with("name=") { "none," } else { "" };
        format!("{none}{}", self.controllers)
    }
}

/// A new group in every hierarchy, removed with its children on drop or when this process ends.
#[derive(Debug)]
pub(super) struct Cgroups {
    pub(super) hierarchies: Vec<Hierarchy>,
    groups: Vec<PathBuf>,
    _guardian: Guardian,
}

impl Cgroups {
    pub(super) fn create() -> Result<Self> {
        let listing = fs::read_to_string("/proc/self/cgroup").context("there are no cgroups")?;
        let hierarchies = hierarchies(&listing)?;
        let name = format!("lanyard-node-{:016x}", fastrand::u64(..));
        let group = |hierarchy: &Hierarchy| {
            Path::new(&(hierarchy.mount_point() + &hierarchy.ours)).join(&name)
        };
        let groups: Vec<_> = hierarchies.iter().map(group).collect();
        let args: Vec<_> = groups.iter().map(|group| group.as_os_str()).collect();
        let created = Self { hierarchies, _guardian: Guardian::spawn(REMOVE, &args)?, groups };
        for group in &created.groups {
            fs::create_dir(group).with_context(|| format!("cannot create {}", group.display()))?;
            // A new cpuset admits nobody until it is given processors and memory.
            for file in ["cpuset.cpus", "cpuset.mems"] {
                if let Ok(inherited) = fs::read(group.with_file_name(file)) {
                    fs::write(group.join(file), inherited)?;
                }
            }
        }
        Ok(created)
    }

    /// Arguments for `/bin/sh` that run whatever follows them in these groups.
    pub(super) fn join(&self) -> impl Iterator<Item = &OsStr> {
        let groups = self.groups.iter().map(|group| group.as_os_str());
        ["-c", JOIN, "sh"].map(OsStr::new).into_iter().chain(groups).chain([OsStr::new("--")])
    }
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        let mut shell = Command::new("/bin/sh");
        let _ = shell.args(["-c", REMOVE, "sh"]).args(&self.groups).stderr(Stdio::null()).status();
    }
}

/// Reads the text of `/proc/self/cgroup`.
fn hierarchies(listing: &str) -> Result<Vec<Hierarchy>> {
    let found: Vec<_> = listing
        .lines()
        .filter_map(|line| line.split_once(':')?.1.split_once(':'))
        .filter(|(controllers, _)| !controllers.is_empty())
        .map(|(controllers, ours)| Hierarchy { controllers: controllers.into(), ours: ours.into() })
        .collect();
    for wanted in REQUIRED {
        ensure!(
            found
                .iter()
                .flat_map(|hierarchy| hierarchy.controllers.split(','))
                .any(|name| name == wanted),
            "the node needs cgroup v1, which has no {wanted} controller here"
        );
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_version_1_hierarchies_count() {
        let listing =
            "5:name=systemd:/a:b\n4:cpu,cpuacct:/\n3:cpuset:/\n2:memory:/\n1:pids:/\n0::/";
        let found = hierarchies(listing).unwrap();
        assert_eq!(found.len(), 5);
        assert_eq!(found[0].ours, "/a:b");
        assert_eq!(found[0].mount_point(), "/sys/fs/cgroup/systemd");
        assert_eq!(found[0].mount_options(), "none,name=systemd");
        assert_eq!(found[1].mount_options(), "cpu,cpuacct");
        assert!(hierarchies("0::/user.slice").unwrap_err().to_string().contains("cgroup v1"));
    }
}
