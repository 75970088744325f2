//! `status`: what each host has, and what is amiss. It changes nothing, and stops at nothing.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::wording::headline;
use crate::cluster::{Cluster, Member, last_operation};
use crate::goal::{Situation, Verb};
use crate::layout::Layout;
use crate::plan::{Phase, Step};
use crate::run::Amendment;

/// The state of a control plane. Its fields are the keys of the JSON output.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Whether there is no drift and nothing unfinished.
    pub healthy: bool,
    /// The hosts that could be reached.
    pub hosts: Vec<HostStatus>,
    /// What is amiss, each with its fix.
    pub drift: Vec<String>,
    /// A command that has not come to its end.
    pub unfinished: Option<Unfinished>,
}

/// One host.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostStatus {
    /// Its name in the hosts file.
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
    /// The resource.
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
    /// Its name.
    pub command: Verb,
    /// What it would do next, if that can be told.
    pub next_step: Option<String>,
}

impl Status {
    /// Looks at every host, and at etcd.
    pub async fn of(cluster: &Cluster) -> Result<Self> {
        let mut status = Self::default();
        for (name, error) in &cluster.site.unreachable {
            status.drift.push(format!("{name}: it cannot be used: {error:#}"));
        }
        if status.drift.is_empty() {
            cluster.site.require_any().await?;
        }
        let members = cluster.members().await?;
        for member in &members {
            let host = HostStatus::of(member).await;
            status.drift.extend(amiss(member, &host).map(|what| format!("{}: {what}", host.name)));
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
        let clear = members.iter().all(|member| member.seen.server().is_ok());
        if clear
            && cluster.site.unreachable.is_empty()
            && let Err(error) = status.add_etcd(cluster, members).await
        {
            status.drift.push(format!("{error:#}"));
        }
        status.healthy = status.drift.is_empty() && status.unfinished.is_none();
        Ok(status)
    }

    async fn add_etcd(&mut self, cluster: &Cluster, members: Vec<Member<'_>>) -> Result<()> {
        let mut note = |what: &str| {
            self.drift.push(format!("{what}; run `lanyard encryption apply`"));
        };
        if Amendment::find(&members).await?.is_some() {
            note(
                "kubeadm-config lacks encryption's flags or mounts, so an upgrade would drop them",
            );
        }
        let survey = cluster.survey_of(members).await?;
        let (observed, current) = (&survey.observed, survey.observed.prevailing());
        observed.check()?;
        survey.require_sight_of(&current).await?;
        if let Some(unfinished) = &mut self.unfinished {
            let goal = cluster.site.goal_of(last_operation(&survey.members)).await?;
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
        let situation = Situation { plane: &cluster.site.plane, current: &current, last: None };
        if !situation.meets_features() {
            note("the writers are not those that the hosts file's features ask for");
        }
        for (resource, count) in observed.census.stale(&current, &observed.remote_keys) {
            note(&format!("{count} of the {resource} in etcd are not under their writer"));
        }
        cluster
            .site
            .plane
            .kubeone
            .iter()
            .try_for_each(|it| it.require_secrets_alone(&current.writers()))
    }
}

impl HostStatus {
    async fn of(Member { host, api, seen }: &Member<'_>) -> Self {
        let configured = !seen.disk.is_unconfigured();
        let loaded = seen.loaded().ok().flatten();
        let layout = seen.known.clone().filter(|_| loaded.is_some());
        let layout = layout.or(seen.on_disk().ok().flatten()).unwrap_or_default();
        Self {
            name: host.name.clone(),
            config_file: configured.then(|| host.config_file.clone()),
            disk_hash: seen.disk.hash().filter(|_| configured).map(|hash| hash.to_string()),
            inferred: loaded.is_some() && seen.report().is_some_and(|it| it.hash.is_none()),
            loaded_hash: loaded.map(|hash| hash.to_string()),
            ready: match api {
                Some(api) if seen.report().is_some() => api.is_ready().await,
                _ => false,
            },
            resources: RingStatus::all(&layout),
            in_force: seen
                .loaded()
                .is_ok_and(|it| seen.known.is_some() || it.is_none() && !configured),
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

fn amiss(member: &Member, status: &HostStatus) -> Option<String> {
    let what = match member.seen.server() {
        Err(doubt) => return Some(doubt.to_string()),
        Ok(server) if server.loaded.is_none() => "it has no API server running yet",
        Ok(server) if server.loaded != server.disk => {
            "its API server has not loaded the file on disk; run `lanyard encryption apply`"
        }
        Ok(_) if !status.ready => "its API server is not ready; see its /readyz?verbose",
        Ok(_) => return None,
    };
    Some(what.to_owned())
}
