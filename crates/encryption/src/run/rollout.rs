//! Making servers load a file, and putting back what they had if they cannot.

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::join_all;

use super::barrier::LoadedBy;
use super::context::Run;
use crate::cluster::{ApiServer, ClusterState, Member, Scrape};
use crate::control_plane::{Hash, Host, Push, Stage};
use crate::file::Configuration;
use crate::hosts::{Load, Runs};
use crate::key::Label;
use crate::layout::Layout;

/// What one host needs in order to run with a layout.
pub struct HostChange<'a> {
    member: &'a Member<'a>,
    /// Its static pod's new manifest, if that lacks a flag or a mount.
    manifest: Option<String>,
}

impl<'a> ClusterState<'a> {
    /// A change for each host that does not have `layout` yet.
    pub fn changes(&'a self, layout: &Layout) -> Result<Vec<HostChange<'a>>> {
        let members = self.members.iter().zip(&self.observed.servers);
        let change = |(member, _): (&'a Member, _)| {
            let Member { host, host_state, .. } = member;
            let manifest = host_state.disk.manifest.as_ref();
            let manifest =
                manifest.map(|manifest| manifest.parsed.provide(&host.needs(layout))).transpose();
            Ok(HostChange { member, manifest: manifest.context(host.name.clone())?.flatten() })
        };
        members.filter(|(_, server)| !server.has(layout)).map(change).collect()
    }

    /// A file that means `layout`: the user's own, or one that a host has, before a new one.
    pub fn file_for(&self, layout: &Layout, own: Option<&Configuration>) -> Result<Configuration> {
        let held = self.members.iter().filter_map(|member| member.host_state.disk.configuration());
        let found = own.into_iter().chain(held).find(|file| Layout::from(*file) == *layout);
        found.cloned().or_else(|| layout.compose()).context(crate::plan::PlanError::Inexpressible)
    }
}

impl HostChange<'_> {
    /// While a KMS is away, a server reads only by the data keys that it has in memory.
    async fn require_plugins(&self, state: &ClusterState<'_>) -> Result<()> {
        let Member { host, api, host_state } = self.member;
        let loaded = host_state.known.clone().unwrap_or_default();
        let relies = state.observed.census.tallies().any(|(resource, form, _)| {
            matches!(form.label, Label::Kms(..)) && loaded.ring_of(resource).reads(&form.label)
        });
        let Some(api) = api.filter(|_| relies) else { return Ok(()) };
        ensure!(
            api.reaches_plugins().await,
            "the API server of {} cannot use its KMS plugin, and a restart would cost it the data \
             keys that it has cached; restart none, bring the KMS back, and run this again",
            host.name
        );
        Ok(())
    }

    /// Whether the server is down for a while.
    pub fn restarts(&self) -> bool {
        self.member.host_state.metrics().is_some()
            && (self.manifest.is_some() || restart_command(self.member.host).is_some())
    }
}

impl Run<'_> {
    /// Has every server load `file`: those that reload together, the others one at a time.
    pub async fn roll_out(&mut self, state: &ClusterState<'_>, file: &Configuration) -> Result<()> {
        let changes = state.changes(&file.into())?;
        let (restarting, others): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| change.restarts());
        for change in restarting {
            self.locks.require_held()?;
            change.require_plugins(state).await?;
            self.load(change, file).await?;
        }
        self.locks.require_held()?;
        // Each runs to its end, so that none is left half way for another's failure.
        join_all(others.iter().map(|change| self.load(change, file))).await.into_iter().collect()
    }

    /// Closes the records of pushes that took effect, and brings back a server that an earlier run
    /// left down. Says whether it changed anything.
    pub(super) async fn recover(&self, members: &[Member<'_>]) -> Result<bool> {
        let mut changed = false;
        for Member { host, api, host_state } in members {
            let Some((api, push)) = api.zip(host_state.disk.push.as_ref()) else { continue };
            let in_force = host_state.loaded().is_ok_and(|loaded| loaded == push.wrote);
            match host_state.metrics() {
                Some(_) if push.stage == Stage::Settled || self.console.is_dry_run() => continue,
                Some(_) if in_force && api.is_ready().await => settle(host, push).await?,
                _ if host_state.disk.pending().is_none() || !host_state.disk.is_ours() => continue,
                // It still runs with the old file, and the plan will take it from there.
                Some(_) if !in_force => continue,
                Some(_) => {
                    self.await_or_roll_back(host, api, push, Ok(()), LoadedBy::AnyProcess).await?
                }
                None => {
                    let plan = format!("Finish the interrupted restart of {}.", host.name);
                    if !self.console.propose(&[plan])? {
                        bail!("the rest can be planned only once {} is back", host.name);
                    }
                    // The file may not have been written yet, and then it is the old one that loads.
                    let wrote =
                        host_state.disk.hash().filter(|_| !host_state.disk.is_unconfigured());
                    let push = Push { wrote, ..push.clone() };
                    self.await_or_roll_back(
                        host,
                        api,
                        &push,
                        self.restart(host).await,
                        LoadedBy::AnyProcess,
                    )
                    .await?;
                }
            }
            changed = true;
        }
        Ok(changed)
    }

    async fn load(&self, change: &HostChange<'_>, file: &Configuration) -> Result<()> {
        let Member { host, api, host_state } = change.member;
        let (disk, bytes) = (&host_state.disk, file.text().as_bytes());
        let replaced_manifest = disk.manifest.as_ref().filter(|_| change.manifest.is_some());
        let push = Push {
            stage: if host_state.metrics().is_some() { Stage::Loading } else { Stage::Joining },
            wrote: Some(Hash::of(bytes)),
            replaced: disk
                .hash()
                .filter(|_| disk.is_ours() || host_state.loaded() == Ok(disk.hash())),
            before: host_state
                .metrics()
                .zip(host_state.loaded().ok())
                .map(|(metrics, loaded)| metrics.before(loaded)),
            manifest: (disk.pending().and_then(|earlier| earlier.manifest.clone()))
                .or(replaced_manifest
                    .map(|manifest| String::from_utf8_lossy(&manifest.bytes).into_owned())),
        };
        host.put(disk, &push, Some(bytes), change.manifest.as_deref()).await?;
        let Some(api) = api.filter(|_| push.stage == Stage::Loading) else {
            self.console
                .say(&format!("  {} has the file; its API server is not running", host.name));
            return Ok(());
        };
        let loaded_by = if change.restarts() { LoadedBy::NewProcess } else { LoadedBy::AnyProcess };
        self.await_or_roll_back(host, api, &push, self.restart(host).await, loaded_by).await
    }

    /// Waits until the server has taken `push`, or else undoes it.
    async fn await_or_roll_back(
        &self,
        host: &Host,
        api: &ApiServer,
        push: &Push,
        restarted: Result<()>,
        loaded_by: LoadedBy,
    ) -> Result<()> {
        let loaded = match restarted {
            Ok(()) => self.until_loaded(host, api, push, loaded_by).await,
            failed => failed,
        };
        let Err(cause) = loaded else {
            self.console.say(&format!("  {} has loaded it, and is ready", host.name));
            return settle(host, push).await;
        };
        self.console.say(&format!("  {} did not take it; putting back what it had", host.name));
        Err(match self.roll_back(host, api, push).await {
            Ok(()) => anyhow!(
                "{cause:#}; it runs as before and no key was dropped; its log has the reason, and \
                 may show keys"
            ),
            Err(error) => anyhow!("{cause:#}; putting back what it had failed too: {error:#}"),
        })
    }

    /// Going back is safe: no later step has been taken, and the old file kept the rule too.
    async fn roll_back(&self, host: &Host, api: &ApiServer, push: &Push) -> Result<()> {
        let previous =
            push.before.as_ref().context("it is not known what that was")?.loaded.clone();
        let mut bytes = None;
        if let Some(hash) = &previous {
            bytes = Some(host.ledger().archived(hash).await?.context("it is not in the archive")?);
        }
        let scrape = api.scrape().await.ok();
        let metrics = scrape.as_ref().and_then(Scrape::metrics);
        let before = metrics.map(|metrics| metrics.before(metrics.loaded_after(push).cloned()));
        let untouched = before.as_ref().is_some_and(|before| before.loaded == previous);
        let undo = Push {
            // So that no later run takes this for a push, and undoes it in turn.
            stage: Stage::Settled,
            wrote: previous,
            replaced: push.wrote.clone(),
            before,
            manifest: None,
        };
        let bytes = bytes.as_ref().map(|bytes| &bytes[..]);
        host.put(&host.read().await?, &undo, bytes, push.manifest.as_deref()).await?;
        if !untouched {
            self.restart(host).await?;
        }
        self.until_loaded(host, api, &undo, LoadedBy::AnyProcess).await
    }

    /// A static pod restarts by itself, and a server that reloads needs no restart.
    async fn restart(&self, host: &Host) -> Result<()> {
        let Some(command) = restart_command(host) else { return Ok(()) };
        let ran = host.shell.run(command, self.timeout).await;
        ran.with_context(|| format!("the restartCommand of {} failed", host.name))
    }
}

async fn settle(host: &Host, push: &Push) -> Result<()> {
    host.ledger().set_push(&Push { stage: Stage::Settled, ..push.clone() }).await
}

fn restart_command(host: &Host) -> Option<&[String]> {
    match &host.spec.runs {
        Runs::Service { load: Load::Restart(command), .. } => Some(command),
        _ => None,
    }
}
