//! The control-plane hosts, and the files on them. Nothing here needs an API server.

mod host;
mod ledger;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use futures::future::{join_all, try_join_all};

#[cfg(test)]
pub use self::host::File;
pub use self::host::{Disk, Host};
pub use self::ledger::{Before, Hash, Operation, Participant, Proof, Push, Stage};
use crate::file::Configuration;
use crate::goal::{Goal, Verb};
use crate::hosts::ControlPlane;
use crate::kubeadm::DEFAULT_CONFIG_FILE;
use crate::shell::Lock;

/// Every host of a control plane.
pub struct Site {
    pub(crate) plane: ControlPlane,
    pub(crate) hosts: Vec<Host>,
    /// The names of the hosts that could not be opened, and why.
    pub(crate) unreachable: Vec<(String, anyhow::Error)>,
}

/// The sole right to change a control plane. It ends with the process, however that ends.
pub struct Locks(Vec<Lock>);

impl Site {
    /// Refuses a change that the hosts file alone rules out, before any host is logged in to.
    pub fn require_changeable(plane: &ControlPlane) -> Result<()> {
        plane.kubeone.iter().try_for_each(|kubeone| kubeone.require_enabled())
    }

    /// Connects to every host that answers.
    pub async fn open(plane: ControlPlane) -> Self {
        let opened = join_all(plane.hosts.iter().map(Host::open)).await;
        let (mut hosts, mut unreachable) = (Vec::new(), Vec::new());
        for (spec, opened) in plane.hosts.iter().zip(opened) {
            match opened {
                Ok(host) => hosts.push(host),
                Err(error) => unreachable.push((spec.name.clone(), error)),
            }
        }
        // A host that names no file yet takes the path of the others.
        let named = hosts.iter().find_map(|(_, named)| named.clone());
        let usual = plane.kubeone.as_ref().map(|kubeone| kubeone.config_file()).or(named);
        let usual = usual.unwrap_or_else(|| DEFAULT_CONFIG_FILE.into());
        let place = |(host, named): (Host, Option<_>)| host.at(named.unwrap_or(usual.clone()));
        Self { hosts: hosts.into_iter().map(place).collect(), plane, unreachable }
    }

    /// A host that is away would come back with its old file, so no change goes on without it.
    pub(crate) fn require_all(&self) -> Result<()> {
        match self.unreachable.first() {
            Some((name, error)) => bail!(
                "cannot use host {name}: {error:#}; bring it back, or take it out of the hosts \
                 file if it is gone for good"
            ),
            None => Ok(()),
        }
    }

    /// Refuses machines that are no control plane, before anything is made on them.
    pub(crate) async fn require_any(&self) -> Result<()> {
        for host in &self.hosts {
            let service = host.manifest_path().is_none();
            if service || host.manifest().await?.is_some() {
                return Ok(());
            }
        }
        bail!(
            "no host has kubeadm's static pod manifest for kube-apiserver; run this on a \
             control-plane host, or describe the hosts with --hosts FILE"
        )
    }

    pub(crate) async fn lock(&self) -> Result<Locks> {
        self.require_all()?;
        let mut locks = Vec::new();
        // In order of name, so that of two runs one gets them all.
        for (name, host) in BTreeMap::from_iter(self.hosts.iter().map(|it| (&it.name, it))) {
            let busy = || format!("another run holds the lock on {name}; wait for it to end");
            locks.push(host.ledger().lock().await?.with_context(busy)?);
        }
        Ok(Locks(locks))
    }

    pub(crate) async fn disks(&self) -> Result<Vec<Disk>> {
        try_join_all(self.hosts.iter().map(Host::read)).await
    }

    /// The archived file with this hash, from whichever host has it.
    pub(crate) async fn archived(&self, hash: &Hash) -> Result<Option<Configuration>> {
        for host in &self.hosts {
            let bytes = host.ledger().archived(hash).await?;
            if let Some(file) = bytes.and_then(|bytes| Configuration::parse(&bytes).ok()) {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// Every valid file that any host has archived.
    pub(crate) async fn archive(&self) -> Result<BTreeMap<Hash, Configuration>> {
        let mut files = BTreeMap::new();
        for host in &self.hosts {
            for hash in host.ledger().hashes().await? {
                if !files.contains_key(&hash) {
                    files.extend(self.archived(&hash).await?.map(|file| (hash, file)));
                }
            }
        }
        Ok(files)
    }

    /// Gives every host all of `files`, so that no retired key goes with a host that is replaced.
    pub(crate) async fn spread(&self, files: &BTreeMap<Hash, Configuration>) -> Result<()> {
        let fill = async |host: &Host| {
            let held = host.ledger().hashes().await?;
            for (_, file) in files.iter().filter(|(hash, _)| !held.contains(hash)) {
                host.ledger().archive(file.text().as_bytes()).await?;
            }
            anyhow::Ok(())
        };
        try_join_all(self.hosts.iter().map(fill)).await.map(drop)
    }

    /// The goal of `operation`, unless the archive has been emptied since.
    pub(crate) async fn goal_of(&self, operation: Option<&Operation>) -> Result<Option<Goal>> {
        let Some(Operation { verb, goal, .. }) = operation else { return Ok(None) };
        Ok(self.archived(goal).await?.map(|file| Goal { verb: *verb, file }))
    }

    /// The record of a new goal for these hosts.
    pub(crate) fn operation_after(
        &self,
        last: Option<&Operation>,
        verb: Verb,
        goal: &Configuration,
    ) -> Operation {
        Operation {
            serial: last.map_or(1, |last| last.serial + 1),
            verb,
            goal: Hash::of_file(goal),
            proof: None,
            pruning: false,
            hosts: self.participants(),
        }
    }

    /// The hosts that took part in `operation`, and are not among these.
    pub(crate) fn missing_since<'a>(
        &self,
        operation: &'a Operation,
    ) -> impl Iterator<Item = &'a Participant> {
        let present = self.participants();
        operation.hosts.iter().filter(move |old| {
            !present
                .iter()
                .any(|it| it.hostname == old.hostname && it.config_file == old.config_file)
        })
    }

    pub(crate) fn participants(&self) -> Vec<Participant> {
        Vec::from_iter(self.hosts.iter().map(|host| Participant {
            name: host.name.clone(),
            hostname: host.shell.hostname().to_owned(),
            config_file: host.config_file.clone(),
        }))
    }

    pub(crate) async fn record(&self, operation: &Operation) -> Result<()> {
        let record = async |host: &Host| host.ledger().set_operation(operation).await;
        try_join_all(self.hosts.iter().map(record)).await.map(drop)
    }
}

impl Locks {
    pub(crate) fn none() -> Self {
        Self(Vec::new())
    }

    /// A lock goes with its connection, and then another run may have begun.
    pub(crate) fn require_held(&mut self) -> Result<()> {
        let held = self.0.iter_mut().all(Lock::is_held);
        anyhow::ensure!(
            held,
            "the connection to a host broke, and its lock with it; run this again"
        );
        Ok(())
    }
}
