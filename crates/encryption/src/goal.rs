//! From what was asked for to the file that should be in force. No I/O but for random numbers.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::file::Configuration;
use crate::hosts::{ControlPlane, Wanted};
use crate::key::{Cipher, Key};
use crate::layout::{Layout, Ring};
use crate::resource::{Resource, Selector};

/// A command that changes writers.
#[derive(Clone, Debug)]
pub enum Request {
    /// Encrypt these resources, where they are not yet, or not with this cipher.
    Enable(Vec<Selector>, Option<Cipher>),
    /// Replace every local writer, perhaps by another cipher, and follow every remote one.
    Rotate(Option<Cipher>),
    /// Store everything in clear.
    Disable,
    /// Go to this file; with none, to the hosts file's features, or else finish what is under way.
    Apply(Option<Configuration>),
}

/// A command that changes a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the variants are the commands' names")]
pub enum Verb {
    Enable,
    Rotate,
    Disable,
    Apply,
    Prune,
}

/// Where a command is going. Its readers are those that `prune` keeps.
#[derive(Clone, Debug)]
pub struct Goal {
    /// The command that set the goal.
    pub verb: Verb,
    /// The EncryptionConfiguration that is to be in force.
    pub file: Configuration,
}

/// What a request is judged against.
pub struct GoalContext<'a> {
    /// The hosts file.
    pub hosts_file: &'a ControlPlane,
    /// The layout in force.
    pub current: &'a Layout,
    /// The goal that was last set, and whether it was reached.
    pub last: Option<(&'a Goal, GoalState)>,
}

/// Whether the run that set a goal came to its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GoalState {
    Reached,
    Unfinished,
}

impl GoalContext<'_> {
    /// The goal of `request`. That of an unfinished run is taken up, with the key that it made.
    pub fn goal(&self, request: Request) -> Result<Goal> {
        let generated = !matches!(request, Request::Apply(_));
        let goal = match request {
            Request::Enable(selectors, cipher) => self.enable(&selectors, cipher)?,
            Request::Rotate(cipher) => self.rotate(cipher)?,
            Request::Disable => Goal::of(Verb::Disable, &Layout::default())?,
            Request::Apply(Some(file)) => Goal { verb: Verb::Apply, file },
            Request::Apply(None) => match &self.hosts_file.wanted {
                Some(Wanted::On) => self.enable(&[Selector::secrets()], None)?,
                Some(Wanted::Off) => self.goal(Request::Disable)?,
                Some(Wanted::Custom(file)) => Goal { verb: Verb::Apply, file: file.clone() },
                None => self.as_it_is()?,
            },
        };
        self.check_kubeone(&goal.layout())?;
        ensure!(
            !generated
                || self
                    .own_file()
                    .is_none_or(|file| Layout::from(file).writers() == goal.layout().writers()),
            "the hosts file names an encryptionConfig, and the next `apply` would go back to it; \
             change that file, and run `lanyard encryption apply`"
        );
        Ok(goal)
    }

    /// Refuses to store `decrypted` in clear only because the hosts happen to write so, as those
    /// do that were rebuilt.
    pub fn require_meant(&self, request: &Request, decrypted: &BTreeSet<Resource>) -> Result<()> {
        let stated = match request {
            Request::Disable | Request::Apply(Some(_)) => true,
            Request::Apply(None) => {
                matches!(self.hosts_file.wanted, Some(Wanted::Off | Wanted::Custom(_)))
            }
            Request::Enable(..) | Request::Rotate(_) => false,
        };
        let last = self.last.map(|(goal, _)| goal.layout());
        let meant = |resource: &Resource| {
            last.as_ref().is_some_and(|last| *last.ring_of(resource).writer() == Key::Identity)
        };
        match decrypted.iter().find(|resource| !stated && !meant(resource)) {
            Some(resource) => bail!(
                "etcd has encrypted {resource}, but the API servers write them in clear; run \
                 `lanyard encryption enable --resources {}`, or `disable` if that is meant",
                Vec::from_iter(decrypted.iter().map(ToString::to_string)).join(",")
            ),
            None => Ok(()),
        }
    }

    /// Whether the writers in force are those that the hosts file's features ask for.
    pub fn meets_features(&self) -> bool {
        let wanted = self.hosts_file.wanted.as_ref().map(|_| self.goal(Request::Apply(None)));
        wanted
            .and_then(Result::ok)
            .is_none_or(|goal| goal.layout().writers() == self.current.writers())
    }

    /// The file whose readers `prune` keeps: the user's own, as long as its writers are in force.
    pub fn kept(&self) -> Option<&Configuration> {
        let last = self.last.map(|(goal, _)| &goal.file);
        let in_force =
            |file: &&Configuration| Layout::from(*file).writers() == self.current.writers();
        self.own_file().filter(in_force).or(last.filter(in_force))
    }

    fn own_file(&self) -> Option<&Configuration> {
        match &self.hosts_file.wanted {
            Some(Wanted::Custom(file)) => Some(file),
            _ => None,
        }
    }

    fn unfinished(&self) -> Option<&Goal> {
        self.last.and_then(|(goal, state)| (state == GoalState::Unfinished).then_some(goal))
    }

    fn as_it_is(&self) -> Result<Goal> {
        match (self.unfinished(), self.last.zip(self.kept())) {
            (Some(goal), _) => Ok(goal.clone()),
            (None, Some(((last, _), file))) => Ok(Goal { verb: last.verb, file: file.clone() }),
            (None, None) => Goal::of(Verb::Apply, &self.current.writers()),
        }
    }

    fn enable(&self, selectors: &[Selector], cipher: Option<Cipher>) -> Result<Goal> {
        let base = self.as_it_is()?;
        let writers = base.layout().writers();
        let usual =
            if self.hosts_file.kubeone.is_some() { Cipher::AesCbc } else { Cipher::Secretbox };
        let new = Key::generate(cipher.unwrap_or(usual))?;
        let classes = Layout::classes([&writers]).into_iter().chain(selectors.iter().cloned());
        let enabled = Layout::build(classes, |class| {
            let writer = writers.ring(class).writer();
            let asked =
                selectors.iter().any(|selector| selector == class || selector.covers(class));
            let serves = match writer {
                Key::Identity => false,
                Key::Local(key) => cipher.is_none_or(|cipher| cipher == key.cipher),
                Key::Kms(_) => cipher.is_none(),
            };
            Ring::new(if asked && !serves { &new } else { writer }, [])
        });
        if enabled == writers { Ok(base) } else { Goal::of(Verb::Enable, &enabled) }
    }

    fn rotate(&self, cipher: Option<Cipher>) -> Result<Goal> {
        if let Some(goal) = self.unfinished() {
            let in_cipher = |key: &Key| match key {
                Key::Local(key) => cipher.is_none_or(|cipher| cipher == key.cipher),
                other => cipher.is_none() || *other == Key::Identity,
            };
            let same = goal.verb == Verb::Rotate && goal.layout().writers().keys().all(in_cipher);
            ensure!(same, "{}", goal.verb.unfinished());
            return Ok(goal.clone());
        }
        let writers = self.current.writers();
        let mut successors: Vec<(&Key, Key)> = Vec::new();
        for old in writers.keys() {
            let cipher = match (old, cipher) {
                (Key::Identity, _) | (Key::Kms(_), None) => continue,
                (Key::Local(key), None) => key.cipher,
                (_, Some(cipher)) => cipher,
            };
            successors.push((old, Key::generate(cipher)?));
        }
        if successors.is_empty() {
            let remote = writers.plugins().next().is_some();
            ensure!(remote, "nothing is encrypted; run `lanyard encryption enable`");
            return Ok(Goal { verb: Verb::Rotate, ..self.as_it_is()? });
        }
        let rotated = Layout::build(Layout::classes([&writers]), |class| {
            let old = writers.ring(class).writer();
            let new = successors.iter().find(|(replaced, _)| *replaced == old);
            Ring::new(new.map_or(old, |(_, new)| new), [])
        });
        Goal::of(Verb::Rotate, &rotated)
    }

    /// KubeOne's upgrades rebuild flags and mounts, and overwrite a custom file, from its manifest.
    fn check_kubeone(&self, goal: &Layout) -> Result<()> {
        let Some(kubeone) = &self.hosts_file.kubeone else { return Ok(()) };
        kubeone.require_enabled()?;
        let foreign = |key: &Key| match key {
            Key::Identity => false,
            Key::Local(key) => key.cipher != Cipher::AesCbc,
            Key::Kms(_) => true,
        };
        match &self.hosts_file.wanted {
            Some(Wanted::Custom(file)) if Layout::from(file).writers() != goal.writers() => bail!(
                "KubeOne would overwrite this change with the manifest's \
                 customEncryptionConfiguration; change that, and run `lanyard encryption apply`"
            ),
            Some(Wanted::Custom(_)) => Ok(()),
            _ if goal.keys().any(foreign) => bail!(
                "KubeOne expects aescbc in the file that it generated; use that provider, or give \
                 its manifest a customEncryptionConfiguration"
            ),
            _ => kubeone.require_secrets_alone(goal),
        }
    }
}

impl Goal {
    fn of(verb: Verb, layout: &Layout) -> Result<Self> {
        let file = layout.compose().context(crate::plan::PlanError::Inexpressible)?;
        Ok(Self { verb, file })
    }

    /// What the file means.
    pub fn layout(&self) -> Layout {
        Layout::from(&self.file)
    }
}

impl Verb {
    /// Says that this command did not finish, and how to finish it.
    pub fn unfinished(self) -> String {
        format!("`lanyard encryption {self}` has not finished; run it again first")
    }
}

impl std::fmt::Display for Verb {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
