//! The control-plane hosts, and the files on them. Nothing here needs an API server.

mod archive;
mod host;
mod ledger;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use futures::future::{join_all, try_join_all};

pub use self::archive::Archive;
#[cfg(test)]
pub use self::host::File;
pub use self::host::{Disk, Host};
pub use self::ledger::{Hash, Operation, Participant, Proof, Push, ServerBeforePush, Stage};
use crate::file::Configuration;
use crate::goal::{Goal, Verb};
use crate::hosts::ControlPlane;
use crate::kubeadm::DEFAULT_CONFIG_FILE;
use crate::owner::{Owner, OwnerSigns};
use crate::shell::Lock;

/// Every host of a control plane.
pub struct ControlPlaneHosts {
    pub(crate) hosts_file: ControlPlane,
    pub(crate) hosts: Vec<Host>,
    /// The names of the hosts that could not be opened, and why.
    pub(crate) unreachable: Vec<(String, anyhow::Error)>,
}

/// The locks that keep other runs away from a control plane. They end with the process, however
/// that ends.
pub struct Locks(Vec<Lock>);

impl ControlPlaneHosts {
    /// Refuses a change that the hosts file alone rules out, before any host is logged in to.
    pub fn require_changeable(hosts_file: &ControlPlane) -> Result<()> {
        hosts_file.kubeone.iter().try_for_each(|kubeone| kubeone.require_enabled())
    }

    /// Connects to every host that answers.
    pub async fn open(hosts_file: ControlPlane) -> Self {
        let opened = join_all(hosts_file.hosts.iter().map(Host::open)).await;
        let (mut hosts, mut unreachable) = (Vec::new(), Vec::new());
        for (spec, opened) in hosts_file.hosts.iter().zip(opened) {
            match opened {
                Ok(host) => hosts.push(host),
                Err(error) => unreachable.push((spec.name.clone(), error)),
            }
        }
        // A host that names no file yet takes the path of the others.
        let named = hosts.iter().find_map(|(_, named)| named.clone());
        let usual = hosts_file.kubeone.as_ref().map(|kubeone| kubeone.config_file()).or(named);
        let usual = usual.unwrap_or_else(|| DEFAULT_CONFIG_FILE.into());
        let place = |(host, named): (Host, Option<_>)| host.at(named.unwrap_or(usual.clone()));
        Self { hosts: hosts.into_iter().map(place).collect(), hosts_file, unreachable }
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

    /// Refuses a change where the hosts' files show that another tool owns the keys.
    pub(crate) async fn require_no_owner_but(&self, overridden: &[Owner]) -> Result<()> {
        let mut signs = OwnerSigns::default();
        for host in &self.hosts {
            signs.add_path(&host.name, &host.config_file);
            // A tool that has not turned encryption on would still take its flags away.
            let manifest = host.manifest().await?;
            if let Some(ca) =
                manifest.as_ref().and_then(|manifest| manifest.parsed.flag("client-ca-file"))
            {
                signs.add_path(&host.name, ca.as_ref());
            }
        }
        // With KubeOne's manifest at hand, each change is checked against it.
        let followed = self.hosts_file.kubeone.map(|_| Owner::KubeOne);
        signs.require_none_but(&[overridden, followed.as_slice()].concat())
    }

    pub(crate) async fn lock(&self) -> Result<Locks> {
        self.require_all()?;
        let mut locks = Vec::new();
        // In order of name, so that of two runs one gets them all.
        for (name, host) in BTreeMap::from_iter(self.hosts.iter().map(|host| (&host.name, host))) {
            let busy = || format!("another run holds the lock on {name}; wait for it to end");
            locks.push(host.ledger().lock().await?.with_context(busy)?);
            host.ledger().move_archive().await?;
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
            if let Some(file) = bytes.and_then(|bytes| Configuration::parse_installed(&bytes).ok())
            {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// Every file that any host has archived.
    pub(crate) async fn archive(&self) -> Result<Archive> {
        let mut archive = Archive::default();
        for host in &self.hosts {
            for hash in host.ledger().hashes().await? {
                if !archive.contains(&hash)
                    && let Some(bytes) = host.ledger().archived(&hash).await?
                {
                    archive.add_bytes(&bytes);
                }
            }
        }
        Ok(archive)
    }

    /// Gives every host all of `archive`, so that no retired key goes with a host that is replaced.
    pub(crate) async fn archive_everywhere(&self, archive: &Archive) -> Result<()> {
        let fill = async |host: &Host| {
            let held = host.ledger().hashes().await?;
            for (_, bytes) in archive.contents().filter(|(hash, _)| !held.contains(hash)) {
                host.ledger().archive(bytes).await?;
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
                .any(|host| host.hostname == old.hostname && host.config_file == old.config_file)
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
