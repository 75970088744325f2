//! A run that may change a cluster: the only one, for as long as it lasts.

mod barrier;
mod context;
mod kubeadm_config;
mod rollout;
mod wait;

use anyhow::{Context, Result, bail};
use tokio::time::Instant;

pub use self::barrier::KeyReports;
pub use self::context::{Options, Run};
pub use self::kubeadm_config::KubeadmConfigChange;
use self::wait::POLL;
pub use self::wait::wait;
use crate::cluster::{Cluster, ClusterState, Member, Servers, last_operation, signs_of_owners};
use crate::console::Console;
use crate::control_plane::Locks;

impl<'a> Run<'a> {
    /// Takes the locks, finishes any interrupted restart, and observes the cluster.
    pub async fn begin(
        cluster: &'a Cluster,
        console: &'a dyn Console,
        options: &Options,
    ) -> Result<(Self, ClusterState<'a>)> {
        let control_plane = &cluster.control_plane;
        control_plane.require_all()?;
        if let Some(kubeone) = &control_plane.hosts_file.kubeone {
            let expected = kubeone.config_file();
            if let Some(host) = control_plane.hosts.iter().find(|host| host.config_file != expected)
            {
                bail!(
                    "{} uses {}, but KubeOne's next upgrade would use {}; first have KubeOne \
                     apply a manifest that holds the keys in use",
                    host.name,
                    host.config_file.display(),
                    expected.display()
                );
            }
        }
        control_plane.require_any().await?;
        control_plane.require_no_owner_but(&options.overridden).await?;
        let locks = if console.is_dry_run() { Locks::none() } else { control_plane.lock().await? };
        let run = Self { cluster, console, timeout: options.timeout, locks };
        let mut retried = false;
        loop {
            let mut members = cluster.members().await?;
            let missing = last_operation(&members)
                .into_iter()
                .flat_map(|operation| control_plane.missing_since(operation));
            if let Some(name) =
                missing.map(|host| &host.name).find(|name| !options.without.contains(name))
            {
                bail!(
                    "{name} took part in the last change, and would come back with its old keys; \
                     list it in --hosts, or pass --without {name} if it is gone for good"
                );
            }
            let pending = members.iter().any(|member| member.host_state.disk.pending().is_some());
            if run.recover(&members).await? {
                members = cluster.members().await?;
            }
            match run.observe_and_check(members, options).await {
                // The restart that an earlier run set off may have come in the middle of it.
                Err(_) if pending && !retried => retried = true,
                state => return Ok((run, state?)),
            }
        }
    }

    async fn observe_and_check(
        &self,
        members: Vec<Member<'a>>,
        options: &Options,
    ) -> Result<ClusterState<'a>> {
        let state = self.cluster.observe_with(members).await?;
        state.observed.check()?;
        let signs = Servers::of(&state.members)?.any(signs_of_owners).await;
        signs
            .context("cannot tell which tool built this cluster")?
            .require_none_but(&options.overridden)?;
        state.require_samples_read().await?;
        state.require_in_this_etcd(&state.observed.prevailing()).await?;
        Ok(state)
    }

    /// Shows a plan, and says whether to carry it out. `state` is renewed if the answer was slow.
    pub async fn propose(&self, plan: &[String], state: &mut ClusterState<'a>) -> Result<bool> {
        let asked = Instant::now();
        let agreed = self.console.propose(plan)?;
        if agreed && asked.elapsed() > POLL {
            *state = self.cluster.observe().await?;
        }
        Ok(agreed)
    }
}
