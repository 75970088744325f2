//! A run that may change a cluster: the only one, for as long as it lasts.

mod barrier;
mod kubeadm_config;
mod rollout;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use lanyard_runtime::duration;
use tokio::time::Instant;

pub use self::kubeadm_config::Amendment;
use crate::cluster::{Cluster, Member, Servers, Survey, last_operation, signs_of_owners};
use crate::console::{self, Console};
use crate::owner::Owner;
use crate::resource::Selector;
use crate::site::Locks;

const POLL: Duration = Duration::from_millis(250);

/// How a command that changes a cluster goes about it.
#[derive(Clone, Debug)]
pub struct Options {
    /// How long a server gets to come back, or to load a file.
    pub timeout: Duration,
    /// Hosts that took part before, and are gone for good.
    pub without: Vec<String>,
    /// Tools whose keys may be changed all the same.
    pub overridden: Vec<Owner>,
    /// Resources whose objects admission or pruning may change when they are rewritten.
    pub may_change: Vec<Selector>,
}

/// What the commands that change a cluster share.
pub struct Run<'a> {
    pub cluster: &'a Cluster,
    pub console: &'a dyn Console,
    /// How long a server gets to come back, or to load a file.
    timeout: Duration,
    locks: Locks,
}

impl<'a> Run<'a> {
    /// Takes the locks, sees any interrupted restart through, and surveys the cluster.
    pub async fn begin(
        cluster: &'a Cluster,
        console: &'a dyn Console,
        options: &Options,
    ) -> Result<(Self, Survey<'a>)> {
        let site = &cluster.site;
        site.require_all()?;
        if let Some(kubeone) = &site.plane.kubeone {
            let expected = kubeone.config_file();
            if let Some(host) = site.hosts.iter().find(|host| host.config_file != expected) {
                bail!(
                    "{} uses {}, but KubeOne's next upgrade would use {}; first have KubeOne \
                     apply a manifest that holds the keys in use",
                    host.name,
                    host.config_file.display(),
                    expected.display()
                );
            }
        }
        site.require_any().await?;
        site.require_no_owner_but(&options.overridden).await?;
        let locks = if console.is_dry_run() { Locks::none() } else { site.lock().await? };
        let run = Self { cluster, console, timeout: options.timeout, locks };
        let mut surprised = false;
        loop {
            let mut members = cluster.members().await?;
            let missing =
                last_operation(&members).into_iter().flat_map(|it| site.missing_since(it));
            if let Some(name) = missing.map(|it| &it.name).find(|it| !options.without.contains(it))
            {
                bail!(
                    "{name} took part in the last change, and would come back with its old keys; \
                     list it in --hosts, or pass --without {name} if it is gone for good"
                );
            }
            let pending = members.iter().any(|member| member.seen.disk.pending().is_some());
            if run.recover(&members).await? {
                members = cluster.members().await?;
            }
            match run.first_survey(members, options).await {
                // The restart that an earlier run set off may have come in the middle of it.
                Err(_) if pending && !surprised => surprised = true,
                survey => return Ok((run, survey?)),
            }
        }
    }

    async fn first_survey(
        &self,
        members: Vec<Member<'a>>,
        options: &Options,
    ) -> Result<Survey<'a>> {
        let survey = self.cluster.survey_of(members).await?;
        survey.observed.check()?;
        let signs = Servers::of(&survey.members)?.any(signs_of_owners).await;
        signs
            .context("cannot tell which tool built this cluster")?
            .require_none_but(&options.overridden)?;
        survey.require_samples_read().await?;
        survey.require_sight_of(&survey.observed.prevailing()).await?;
        Ok(survey)
    }

    /// Shows a plan, and says whether to carry it out. `survey` is renewed if the answer was slow.
    pub async fn propose(&self, plan: &[String], survey: &mut Survey<'a>) -> Result<bool> {
        let asked = Instant::now();
        let agreed = self.console.propose(plan)?;
        if agreed && asked.elapsed() > POLL {
            *survey = self.cluster.survey().await?;
        }
        Ok(agreed)
    }
}

/// Tries `check` until it gives no reason to wait. An error from it ends the wait at once.
pub async fn wait(
    what: &str,
    limit: Duration,
    mut check: impl AsyncFnMut() -> Result<Option<String>>,
) -> Result<()> {
    let (started, mut spinner) = (Instant::now(), None);
    while let Some(reason) = check().await? {
        let waited = duration::format(limit);
        ensure!(started.elapsed() < limit, "waited {waited} for {what}, but {reason}");
        spinner.get_or_insert_with(|| console::spinner(&format!("Waiting for {what}")));
        // A scrape is dear, so a long wait asks less often.
        tokio::time::sleep((started.elapsed() / 10).clamp(POLL, POLL * 8)).await;
    }
    Ok(())
}
