//! What one server runs with and would restart with, or why that is unclear. No I/O.

use super::{Answer, Report};
use crate::key::{Key, Label};
use crate::layout::Layout;
use crate::plan::Server;
use crate::site::{Disk, Hash, Stage};

/// One host, as it was seen.
pub struct Seen {
    pub disk: Disk,
    /// `None` where the host defines no API server yet.
    pub answer: Option<Answer>,
    /// What the file that the server has loaded means, if any host still has that file.
    pub known: Option<Layout>,
    /// Whether anything shows that the server was started with the file.
    pub uses_file: bool,
}

/// Why nothing may be loaded or restarted.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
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

impl Seen {
    pub fn report(&self) -> Option<&Report> {
        self.answer.as_ref()?.report()
    }

    /// The hash of the file in force: as reported, or else as the times of things imply.
    pub fn loaded(&self) -> Result<Option<Hash>, Doubt> {
        let Some(report) = self.report() else { return Ok(None) };
        if report.hash.is_some() || self.disk.is_unconfigured() {
            return Ok(report.hash.clone());
        }
        let push = self.disk.push.as_ref().filter(|_| self.disk.is_ours());
        if let Some(before) = push.and_then(|push| report.unmoved(push)) {
            return Ok(before.loaded.clone());
        }
        match &self.disk.config {
            None => Err(Doubt::Missing),
            Some(_) if !self.uses_file => Err(Doubt::Unused),
            Some(file) if report.has_read_since(file.changed) => Ok(self.disk.hash()),
            Some(_) => Err(Doubt::Newer),
        }
    }

    /// What the server would start with, unless it lacks its file.
    pub fn on_disk(&self) -> Result<Option<Layout>, Doubt> {
        match self.disk.config.as_ref().map(|file| &file.parsed) {
            _ if self.disk.is_unconfigured() => Ok(Some(Layout::default())),
            Some(Ok(file)) => Ok(Some(file.into())),
            Some(Err(error)) if self.loaded() == Ok(self.disk.hash()) => {
                Err(Doubt::Unparsed(error.to_string()))
            }
            Some(Err(error)) => Err(Doubt::Invalid(error.to_string())),
            None => Ok(None),
        }
    }

    /// The keys that it runs with or would start with.
    pub fn labels(&self) -> Vec<Label> {
        let disk = self.disk.configuration().map(Layout::from);
        self.known.iter().chain(&disk).flat_map(Layout::keys).map(Key::label).collect()
    }

    /// The server, as the planner sees it.
    pub fn server(&self) -> Result<Server, Doubt> {
        let disk = self.on_disk()?;
        let joining = self.disk.push.as_ref().is_some_and(|push| push.stage == Stage::Joining);
        match (&self.answer, &disk) {
            (Some(Answer::Silence(why)), Some(_)) if !joining => Err(Doubt::Silent(why.clone())),
            (None | Some(Answer::Silence(_)), _) => Ok(Server { disk, loaded: None }),
            (Some(Answer::Report(_)), None) => Err(Doubt::Missing),
            (Some(Answer::Report(_)), Some(_)) => {
                let loaded = match self.loaded()? {
                    None => Layout::default(),
                    Some(hash) => {
                        let known = self.known.clone().ok_or(Doubt::Differs(hash.clone()))?;
                        // Only a difference of our own making is understood.
                        if disk.as_ref() != Some(&known) && !self.disk.is_ours() {
                            return Err(Doubt::Edited(hash));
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
    use crate::fixture::{file, layout};
    use crate::site::{File, Push};

    const OLD: &str = "secrets=a";
    const NEW: &str = "secrets=a,b";

    fn hash(text: &str) -> Option<Hash> {
        Some(Hash::of_file(&file(text).unwrap()))
    }

    /// `NEW` was put on disk at time 100, and the server started at `started`.
    fn seen(started: f64, reported: Option<&str>, pushed: bool) -> Seen {
        let new = file(NEW).unwrap();
        let bytes = new.text().as_bytes().to_vec().into();
        let before = Some(Report { started: 10.0, ..Report::default() }.before(hash(OLD)));
        let push = Push {
            stage: Stage::Loading,
            wrote: hash(NEW),
            replaced: None,
            before,
            manifest: None,
        };
        let mut seen = Seen {
            disk: Disk {
                manifest: None,
                config: Some(File { bytes, changed: 100.0, parsed: Ok(new) }),
                push: pushed.then_some(push),
                operation: None,
            },
            answer: Some(Answer::Report(Report {
                started,
                hash: reported.and_then(hash),
                ..Report::default()
            })),
            known: None,
            uses_file: true,
        };
        let loaded = seen.loaded().ok().flatten();
        seen.known = [OLD, NEW].into_iter().find(|it| hash(it) == loaded).map(layout);
        seen
    }

    #[test]
    fn the_file_on_disk_is_not_taken_for_the_one_in_force() {
        let cases = [
            (seen(10.0, Some(NEW), false), Ok(NEW)),
            (seen(10.0, Some(OLD), true), Ok(OLD)),
            (seen(10.0, Some(OLD), false), Err(Doubt::Edited(hash(OLD).unwrap()))),
            (seen(10.0, Some("pods=c"), true), Err(Doubt::Differs(hash("pods=c").unwrap()))),
            (seen(10.0, None, true), Ok(OLD)),
            (seen(99.5, None, true), Ok(NEW)),
            (seen(200.0, None, false), Ok(NEW)),
            (seen(10.0, None, false), Err(Doubt::Newer)),
            (Seen { uses_file: false, ..seen(200.0, None, false) }, Err(Doubt::Unused)),
        ];
        for (number, (seen, expected)) in cases.into_iter().enumerate() {
            let loaded = seen.server().map(|server| server.loaded.unwrap());
            assert_eq!(loaded, expected.map(layout), "case {number}");
        }
    }

    #[test]
    fn an_edit_that_changes_no_meaning_raises_no_doubt() {
        let seen = Seen { known: Some(layout(NEW)), ..seen(10.0, Some(OLD), false) };
        assert!(seen.server().unwrap().has(&layout(NEW)));
    }

    #[test]
    fn only_a_host_that_never_had_a_server_may_be_silent() {
        let mut seen =
            Seen { answer: Some(Answer::Silence("down".into())), ..seen(0.0, None, true) };
        assert_eq!(seen.server().unwrap_err(), Doubt::Silent("down".into()));
        seen.disk.config = None;
        assert!(seen.server().unwrap().disk.is_none());
    }
}
