//! `status`: what each host has, and any drift. It changes nothing, and goes on past a broken host.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::wording::headline;
use crate::cluster::{Cluster, Member, last_operation};
use crate::goal::{GoalContext, Verb};
use crate::layout::Layout;
use crate::plan::{Phase, Step};
use crate::run::KubeadmConfigChange;

/// The state of a control plane. Its fields are the keys of the JSON output.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Whether there is no drift and nothing unfinished.
    pub healthy: bool,
    /// The hosts that could be reached.
    pub hosts: Vec<HostStatus>,
    /// What is wrong, each with its fix.
    pub drift: Vec<String>,
    /// A command that has not come to its end.
    pub unfinished: Option<Unfinished>,
}

/// One host.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostStatus {
    /// The host's name in the hosts file.
    pub name: String,
    /// Its EncryptionConfiguration, if its API server is set to use one.
    pub config_file: Option<PathBuf>,
    /// The hash of that file.
    pub disk_hash: Option<String>,
    /// The hash of the file in force.
    pub loaded_hash: Option<String>,
    /// Whether that hash follows from times, because the server reports none.
    pub inferred: bool,
    /// Whether its API server is ready.
    pub ready: bool,
    /// The keys in force or, where that is not known, those on disk.
    pub resources: Vec<RingStatus>,
    /// Whether those are the keys in force.
    pub in_force: bool,
}

/// The keys of one resource, or of a wildcard, by name.
#[derive(Debug, Serialize)]
pub struct RingStatus {
    /// As an EncryptionConfiguration spells it, such as `secrets`.
    pub resource: String,
    /// The key that writes.
    pub writer: String,
    /// Every key that reads.
    pub readers: Vec<String>,
}

/// A command that has not come to its end.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unfinished {
    /// The subcommand, such as `rotate`.
    pub command: Verb,
    /// What it would do next, if that can be told.
    pub next_step: Option<String>,
}

impl Status {
    /// Looks at every host, and at etcd.
    pub async fn of(cluster: &Cluster) -> Result<Self> {
        let mut status = Self::default();
        for (name, error) in &cluster.control_plane.unreachable {
            status.drift.push(format!("{name}: it cannot be used: {error:#}"));
        }
        if status.drift.is_empty() {
            cluster.control_plane.require_any().await?;
        }
        let members = cluster.members().await?;
        for member in &members {
            let host = HostStatus::of(member).await;
            status
                .drift
                .extend(drift_of(member, &host).map(|what| format!("{}: {what}", host.name)));
            if !member.host.ledger().unmoved().await?.is_empty() {
                status.drift.push(format!(
                    "{}: its archive of keys is in the folder that KubeOne empties; run `lanyard \
                     encryption apply`, which moves it",
                    host.name
                ));
            }
            status.hosts.push(host);
        }
        let command = last_operation(&members).and_then(|operation| operation.unfinished());
        status.unfinished = command.map(|command| Unfinished { command, next_step: None });
        let clear = members.iter().all(|member| member.host_state.server().is_ok());
        if clear
            && cluster.control_plane.unreachable.is_empty()
            && let Err(error) = status.add_etcd(cluster, members).await
        {
            status.drift.push(format!("{error:#}"));
        }
        status.healthy = status.drift.is_empty() && status.unfinished.is_none();
        Ok(status)
    }

    /// Fails if there is drift, or a command has not finished.
    pub fn require_healthy(&self) -> Result<()> {
        ensure!(self.healthy, "the control plane has drifted, or a command has not finished");
        Ok(())
    }

    async fn add_etcd(&mut self, cluster: &Cluster, members: Vec<Member<'_>>) -> Result<()> {
        let mut note = |what: &str| {
            self.drift.push(format!("{what}; run `lanyard encryption apply`"));
        };
        if KubeadmConfigChange::find(&members).await?.is_some() {
            note(
                "kubeadm-config lacks encryption's flags or mounts, so an upgrade would drop them",
            );
        }
        let state = cluster.observe_with(members).await?;
        let (observed, current) = (&state.observed, state.observed.prevailing());
        observed.check()?;
        state.require_in_this_etcd(&current).await?;
        if let Some(unfinished) = &mut self.unfinished {
            let goal = cluster.control_plane.goal_of(last_operation(&state.members)).await?;
            if unfinished.command == Verb::Prune {
                unfinished.next_step = Some(headline(&Step::Load(Phase::Narrow, current)));
            } else if let Some(goal) = goal {
                let next = observed.converge(&goal.layout())?.first().map(headline);
                unfinished.next_step = next.or(Some("Record the proof".to_owned()));
            }
            return Ok(());
        }
        if !observed.servers.iter().all(|server| server.has(&current)) {
            note("the hosts do not all have the same keys");
        }
        let context = GoalContext {
            hosts_file: &cluster.control_plane.hosts_file,
            current: &current,
            last: None,
        };
        if !context.meets_features() {
            note("the writers are not those that the hosts file's features ask for");
        }
        for (resource, count) in observed.census.stale(&current, &observed.remote_keys) {
            note(&format!("{count} of the {resource} in etcd are not under their writer"));
        }
        cluster
            .control_plane
            .hosts_file
            .kubeone
            .iter()
            .try_for_each(|kubeone| kubeone.require_secrets_alone(&current.writers()))
    }
}

impl HostStatus {
    async fn of(Member { host, api, host_state }: &Member<'_>) -> Self {
        let configured = !host_state.disk.is_unconfigured();
        let loaded = host_state.loaded().ok().flatten();
        let layout = host_state.known.clone().filter(|_| loaded.is_some());
        let layout = layout.or(host_state.on_disk().ok().flatten()).unwrap_or_default();
        Self {
            name: host.name.clone(),
            config_file: configured.then(|| host.config_file.clone()),
            disk_hash: host_state.disk.hash().filter(|_| configured).map(|hash| hash.to_string()),
            inferred: loaded.is_some()
                && host_state.metrics().is_some_and(|metrics| metrics.hash.is_none()),
            loaded_hash: loaded.map(|hash| hash.to_string()),
            ready: match api {
                Some(api) if host_state.metrics().is_some() => api.is_ready().await,
                _ => false,
            },
            resources: RingStatus::all(&layout),
            in_force: host_state
                .loaded()
                .is_ok_and(|hash| host_state.known.is_some() || hash.is_none() && !configured),
        }
    }
}

impl RingStatus {
    fn all(layout: &Layout) -> Vec<Self> {
        let mut selectors = Layout::classes([layout]);
        selectors.insert(crate::resource::Selector::secrets());
        let rings = selectors.iter().map(|selector| (selector, layout.ring(selector)));
        Vec::from_iter(rings.map(|(selector, ring)| Self {
            resource: selector.to_string(),
            writer: ring.writer().label().to_string(),
            readers: ring.keys().map(|key| key.label().to_string()).collect(),
        }))
    }
}

fn drift_of(member: &Member, status: &HostStatus) -> Option<String> {
    let what = match member.host_state.server() {
        Err(unclear) => return Some(unclear.to_string()),
        Ok(server) if server.loaded.is_none() => "it has no API server running yet",
        Ok(server) if server.loaded != server.disk => {
            "its API server has not loaded the file on disk; run `lanyard encryption apply`"
        }
        Ok(_) if !status.ready => "its API server is not ready; see its /readyz?verbose",
        Ok(_) => return None,
    };
    Some(what.to_owned())
}
