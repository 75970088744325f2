//! What one server runs with and would restart with, or why that is unclear. No I/O.

use super::metrics::ServerMetrics;
use super::server::Scrape;
use crate::control_plane::{Disk, Hash, Stage};
use crate::key::{Key, Label};
use crate::layout::Layout;
use crate::plan::Server;

/// What one host has on disk, and what its API server reports.
pub struct HostState {
    pub disk: Disk,
    /// `None` where the host defines no API server yet.
    pub scrape: Option<Scrape>,
    /// What the file that the server has loaded means, if any host still has that file.
    pub known: Option<Layout>,
    /// Whether anything shows that the server was started with the file.
    pub uses_file: bool,
}

/// Why a host's state is unclear. While it is, nothing may be loaded or restarted.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnclearHost {
    #[error("its API server does not answer ({0}); start it, or check its address")]
    Silent(String),
    #[error(
        "Lanyard cannot read its file ({0}), and its API server may not start with it; do not \
         restart it, and fix the file, or run `lanyard encryption restore-keys`"
    )]
    Invalid(String),
    #[error(
        "its API server has loaded its file, but Lanyard cannot read that file ({0}); correct it \
         by hand, without losing a key that is in use, and have the server load it"
    )]
    Unparsed(String),
    #[error(
        "its API server runs, but its file is missing; do not restart it, and check the path or \
         run `lanyard encryption restore-keys`"
    )]
    Missing,
    #[error(
        "its file was edited after its API server loaded it; do not restart it, and copy back \
         {}.yaml from the host's archive, or run `lanyard encryption restore-keys`",
        .0.0
    )]
    Edited(Hash),
    #[error(
        "its API server runs with {0}, not with the file on disk, and may hold a key that is \
         nowhere else; do not restart it, and put that file back, or else restart it yourself once \
         you are sure that the file has every key that `lanyard encryption verify` counts"
    )]
    Differs(Hash),
    #[error(
        "its file changed after its API server read it, and that server does not say what it has \
         loaded; restart it yourself once you are sure that the file has every key in use"
    )]
    Newer,
    #[error(
        "nothing shows that its API server runs with that file; give it the flag \
         --encryption-provider-config, or check the path"
    )]
    Unused,
}

impl HostState {
    pub fn metrics(&self) -> Option<&ServerMetrics> {
        self.scrape.as_ref()?.metrics()
    }

    /// The hash of the file in force: as reported, or else as the times of things imply.
    pub fn loaded(&self) -> Result<Option<Hash>, UnclearHost> {
        let Some(metrics) = self.metrics() else { return Ok(None) };
        if metrics.hash.is_some() || self.disk.is_unconfigured() {
            return Ok(metrics.hash.clone());
        }
        let push = self.disk.push.as_ref().filter(|_| self.disk.is_ours());
        if let Some(before) = push.and_then(|push| metrics.unmoved(push)) {
            return Ok(before.loaded.clone());
        }
        match &self.disk.config {
            None => Err(UnclearHost::Missing),
            Some(_) if !self.uses_file => Err(UnclearHost::Unused),
            Some(file) if metrics.has_read_since(file.changed) => Ok(self.disk.hash()),
            Some(_) => Err(UnclearHost::Newer),
        }
    }

    /// What the server would start with, unless it lacks its file.
    pub fn on_disk(&self) -> Result<Option<Layout>, UnclearHost> {
        match self.disk.config.as_ref().map(|file| &file.parsed) {
            _ if self.disk.is_unconfigured() => Ok(Some(Layout::default())),
            Some(Ok(file)) => Ok(Some(file.into())),
            Some(Err(error)) if self.loaded() == Ok(self.disk.hash()) => {
                Err(UnclearHost::Unparsed(error.to_string()))
            }
            Some(Err(error)) => Err(UnclearHost::Invalid(error.to_string())),
            None => Ok(None),
        }
    }

    /// The keys that it runs with or would start with.
    pub fn labels(&self) -> Vec<Label> {
        let disk = self.disk.configuration().map(Layout::from);
        self.known.iter().chain(&disk).flat_map(Layout::keys).map(Key::label).collect()
    }

    /// The server, as the planner sees it.
    pub fn server(&self) -> Result<Server, UnclearHost> {
        let disk = self.on_disk()?;
        let joining = self.disk.push.as_ref().is_some_and(|push| push.stage == Stage::Joining);
        match (&self.scrape, &disk) {
            (Some(Scrape::NoAnswer(why)), Some(_)) if !joining => {
                Err(UnclearHost::Silent(why.clone()))
            }
            (None | Some(Scrape::NoAnswer(_)), _) => Ok(Server { disk, loaded: None }),
            (Some(Scrape::Metrics(_)), None) => Err(UnclearHost::Missing),
            (Some(Scrape::Metrics(_)), Some(_)) => {
                let loaded = match self.loaded()? {
                    None => Layout::default(),
                    Some(hash) => {
                        let known = self.known.clone().ok_or(UnclearHost::Differs(hash.clone()))?;
                        // Only a difference of our own making is understood.
                        if disk.as_ref() != Some(&known) && !self.disk.is_ours() {
                            return Err(UnclearHost::Edited(hash));
                        }
                        known
                    }
                };
                Ok(Server { disk, loaded: Some(loaded) })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control_plane::{File, Push};
    use crate::fixture::{file, layout};

    const OLD: &str = "secrets=a";
    const NEW: &str = "secrets=a,b";

    fn hash(text: &str) -> Option<Hash> {
        Some(Hash::of_file(&file(text).unwrap()))
    }

    /// `NEW` was put on disk at time 100, and the server started at `started`.
    fn host_state(started: f64, reported: Option<&str>, pushed: bool) -> HostState {
        let new = file(NEW).unwrap();
        let bytes = new.text().as_bytes().to_vec().into();
        let before =
            Some(ServerMetrics { started: 10.0, ..ServerMetrics::default() }.before(hash(OLD)));
        let push = Push {
            stage: Stage::Loading,
            wrote: hash(NEW),
            replaced: None,
            before,
            manifest: None,
        };
        let mut host_state = HostState {
            disk: Disk {
                manifest: None,
                config: Some(File { bytes, changed: 100.0, parsed: Ok(new) }),
                push: pushed.then_some(push),
                operation: None,
            },
            scrape: Some(Scrape::Metrics(ServerMetrics {
                started,
                hash: reported.and_then(hash),
                ..ServerMetrics::default()
            })),
            known: None,
            uses_file: true,
        };
        let loaded = host_state.loaded().ok().flatten();
        host_state.known = [OLD, NEW].into_iter().find(|text| hash(text) == loaded).map(layout);
        host_state
    }

    #[test]
    fn the_file_on_disk_is_not_taken_for_the_one_in_force() {
        let cases = [
            (host_state(10.0, Some(NEW), false), Ok(NEW)),
            (host_state(10.0, Some(OLD), true), Ok(OLD)),
            (host_state(10.0, Some(OLD), false), Err(UnclearHost::Edited(hash(OLD).unwrap()))),
            (
                host_state(10.0, Some("pods=c"), true),
                Err(UnclearHost::Differs(hash("pods=c").unwrap())),
            ),
            (host_state(10.0, None, true), Ok(OLD)),
            (host_state(99.5, None, true), Ok(NEW)),
            (host_state(200.0, None, false), Ok(NEW)),
            (host_state(10.0, None, false), Err(UnclearHost::Newer)),
            (
                HostState { uses_file: false, ..host_state(200.0, None, false) },
                Err(UnclearHost::Unused),
            ),
        ];
        for (number, (host_state, expected)) in cases.into_iter().enumerate() {
            let loaded = host_state.server().map(|server| server.loaded.unwrap());
            assert_eq!(loaded, expected.map(layout), "case {number}");
        }
    }

    #[test]
    fn an_edit_that_changes_no_meaning_raises_no_doubt() {
        let host_state =
            HostState { known: Some(layout(NEW)), ..host_state(10.0, Some(OLD), false) };
        assert!(host_state.server().unwrap().has(&layout(NEW)));
    }

    #[test]
    fn only_a_host_that_never_had_a_server_may_be_silent() {
        let mut host_state = HostState {
            scrape: Some(Scrape::NoAnswer("down".into())),
            ..host_state(0.0, None, true)
        };
        assert_eq!(host_state.server().unwrap_err(), UnclearHost::Silent("down".into()));
        host_state.disk.config = None;
        assert!(host_state.server().unwrap().disk.is_none());
    }
}
