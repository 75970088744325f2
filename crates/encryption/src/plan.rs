//! From what is observed to the steps that are left. No I/O.
//!
//! The rule that every step keeps: each server, as it runs and as it would restart from its file,
//! can read all that is stored and all that any server writes. Every part of a step keeps it too,
//! so a run may stop anywhere, and the next one plans afresh.

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use crate::key::{Key, Label};
use crate::layout::{Layout, Ring};
use crate::resource::Resource;
use crate::stored::{Census, RemoteKeys};

/// All that the planner knows.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// Every API server.
    pub servers: Vec<Server>,
    /// What etcd holds.
    pub census: Census,
    /// What KMS providers write with.
    pub remote_keys: RemoteKeys,
}

/// One API server.
#[derive(Clone, Debug)]
pub struct Server {
    /// What it would start with, unless it has no file yet and cannot start.
    pub disk: Option<Layout>,
    /// What it runs with, if it runs.
    pub loaded: Option<Layout>,
}

/// Something that must be complete on every server before the next step begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Have every server load a layout.
    Load(Phase, Layout),
    /// Write stale values again; so many of each resource, as things stand.
    Rewrite(BTreeMap<Resource, u64>),
}

/// What a layout is loaded for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It adds readers.
    Widen,
    /// It changes writers.
    Switch,
    /// It drops readers.
    Narrow,
}

/// Why there is no safe plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    /// Stored values need a key that no server has.
    #[error(
        "{count} of the {resource} in etcd are under {label}, which no API server has; do not \
         restart any, since their caches may hold the last readable copies, and put the key back \
         with `lanyard encryption restore-keys`"
    )]
    KeyLost {
        /// Their resource.
        resource: Resource,
        /// The key that they name.
        label: Label,
        /// How many there are.
        count: u64,
    },
    /// The servers' files give one name to two keys.
    #[error(
        "the hosts' files, on disk or as loaded, give the name {0} to different keys; restart no \
         API server, and copy back the file that wrote the values from the hosts' archive"
    )]
    HostsClash(Label),
    /// The goal gives a known name to another key.
    #[error(
        "{0} already names another secret or socket, now or in an archived file, and stored values \
         know a key by its name alone; give the new key a new name"
    )]
    NameReused(Label),
    /// No file can hold a step.
    #[error(
        "no file can hold the step in between: a KMS provider may be listed only once, and these \
         resources would need it in different lists; first apply a file with a local key in its \
         place and prune, then apply this one"
    )]
    Inexpressible,
    /// Servers differ in their writers.
    #[error(
        "the API servers do not all write with the same keys; run `lanyard encryption apply` first"
    )]
    WritersDiffer,
    /// Values are not under their writer.
    #[error(
        "{count} of the {resource} in etcd are not under their writer; \
         run `lanyard encryption apply` to rewrite them first"
    )]
    Stale {
        /// Their resource.
        resource: Resource,
        /// How many there are.
        count: u64,
    },
}

impl Server {
    /// Whether it has `layout` on disk, and in memory if it runs.
    pub fn has(&self, layout: &Layout) -> bool {
        self.disk.as_ref() == Some(layout)
            && self.loaded.as_ref().is_none_or(|loaded| loaded == layout)
    }
}

impl Observed {
    /// The steps after which everything is stored under the writers of `goal`. No reader is
    /// dropped; none is left when that is proven.
    pub fn converge(&self, goal: &Layout) -> Result<Vec<Step>, PlanError> {
        self.check()?;
        if let Some(label) = self.views().find_map(|view| goal.clashes(view).pop_first()) {
            return Err(PlanError::NameReused(label));
        }
        let switched = goal.reading_all_of(self.views());
        let switches = self.views().any(|view| view.writers() != goal.writers());

        let mut steps = Vec::new();
        if !self.all_read(goal) {
            let widened = self.prevailing().writers().reading_all_of([&switched]);
            steps.extend((widened != switched).then_some(Step::Load(Phase::Widen, widened)));
        }
        if !self.servers.iter().all(|server| server.has(&switched)) {
            steps.push(Step::Load(if switches { Phase::Switch } else { Phase::Widen }, switched));
        }
        let stale = self.census.stale(goal, &self.remote_keys);
        if switches || !stale.is_empty() {
            steps.push(Step::Rewrite(stale));
        }
        expressible(steps)
    }

    /// The step, if one is needed, that drops every reader but those of `keep`.
    ///
    /// It is safe for current values. Older revisions must be compacted before it is taken.
    pub fn narrow(&self, keep: Option<&Layout>) -> Result<Vec<Step>, PlanError> {
        self.check()?;
        let current = self.prevailing();
        if self.views().any(|view| view.writers() != current.writers()) {
            return Err(PlanError::WritersDiffer);
        }
        if let Some((resource, count)) = self.census.stale(&current, &self.remote_keys).pop_first()
        {
            return Err(PlanError::Stale { resource, count });
        }
        let narrowed =
            Layout::build(Layout::classes([&current].into_iter().chain(keep)), |class| {
                let kept = |key: &&Key| {
                    self.census.strays.keys().any(|stray| stray.may_need(class, key))
                        || keep.is_some_and(|keep| keep.ring(class).reads(&key.label()))
                };
                Ring::new(current.ring(class).writer(), current.ring(class).keys().filter(kept))
            });
        let needed = !self.servers.iter().all(|server| server.has(&narrowed));
        expressible(Vec::from_iter(needed.then_some(Step::Load(Phase::Narrow, narrowed))))
    }

    /// The writers in force, with every reader that any server has.
    ///
    /// Where servers differ, one that cannot read what is stored is out of date and has no say.
    /// Among the rest, the writer that most of them can read prevails.
    pub fn prevailing(&self) -> Layout {
        let mut sound: Vec<_> = self.views().filter(|view| self.is_read_by(view)).collect();
        if sound.is_empty() {
            sound.extend(self.views());
        }
        let writers = Layout::build(Layout::classes(self.views()), |class| {
            let blind = |key: &&Key| {
                sound.iter().filter(|view| !view.ring(class).reads(&key.label())).count()
            };
            let writer = sound.iter().map(|view| view.ring(class).writer()).min_by_key(blind);
            Ring::new(writer.unwrap_or(&Key::Identity), [])
        });
        writers.reading_all_of(self.views())
    }

    /// Checks that the servers' keys, taken together, read everything and in one way only.
    pub fn check(&self) -> Result<(), PlanError> {
        let clash = self
            .views()
            .find_map(|one| self.views().find_map(|other| one.clashes(other).pop_first()));
        if let Some(label) = clash {
            return Err(PlanError::HostsClash(label));
        }
        for (resource, form, tally) in self.census.tallies() {
            if !self.views().any(|view| view.ring_of(resource).reads(&form.label)) {
                let (resource, label) = (resource.clone(), form.label.clone());
                return Err(PlanError::KeyLost { resource, label, count: tally.count });
            }
        }
        Ok(())
    }

    /// Whether every server can read what the writers of `goal` would write.
    pub fn all_read(&self, goal: &Layout) -> bool {
        let writers = goal.writers();
        self.views().all(|view| writers.beyond(view).is_empty())
    }

    /// Every layout that a server runs with or would start with.
    pub fn views(&self) -> impl Iterator<Item = &Layout> {
        self.servers.iter().flat_map(|server| server.loaded.iter().chain(&server.disk))
    }

    fn is_read_by(&self, view: &Layout) -> bool {
        self.census.tallies().all(|(resource, form, _)| view.ring_of(resource).reads(&form.label))
    }
}

fn expressible(steps: Vec<Step>) -> Result<Vec<Step>, PlanError> {
    let lacks_file =
        |step: &Step| matches!(step, Step::Load(_, layout) if layout.compose().is_none());
    if steps.iter().any(lacks_file) { Err(PlanError::Inexpressible) } else { Ok(steps) }
}
