//! `enable`, `rotate`, `disable` and `apply`: widen, switch the writer, rewrite and prove.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::preflight;
use super::wording::{describe, headline};
use crate::cluster::{Cluster, Survey, last_operation};
use crate::console::{Console, joined};
use crate::goal::{Goal, Request, Situation, Verb};
use crate::hosts::Wanted;
use crate::key::Label;
use crate::plan::{Phase, Step};
use crate::rewrite::Pass;
use crate::run::{Amendment, Options, Run};
use crate::site::{Operation, Proof};

/// How often a step may come up again with nothing gained. A KMS key is reported a moment before
/// it is written with, so once is ordinary.
const MOST_SETBACKS: u32 = 4;

/// Carries out `request`, or goes on from wherever an earlier run stopped.
pub async fn change(
    cluster: &Cluster,
    request: Request,
    console: &dyn Console,
    options: &Options,
) -> Result<()> {
    let site = &cluster.site;
    if let (Request::Apply(None), Some(Wanted::Custom(file))) = (&request, &site.plane.wanted) {
        file.require_strict().context("cannot use the hosts file's EncryptionConfiguration")?;
    }
    let (mut run, mut survey) = Run::begin(cluster, console, options).await?;
    let recorded = last_operation(&survey.members).cloned();
    let last = site.goal_of(recorded.as_ref()).await?;
    let last = last.as_ref().zip(recorded.as_ref().map(|it| it.proof.is_some()));
    let current = survey.observed.prevailing();
    let rotating = matches!(request, Request::Rotate(_));
    let situation = Situation { plane: &site.plane, current: &current, last };
    let goal = situation.goal(request.clone())?;
    let layout = goal.layout();
    let decrypted = survey.observed.census.decrypted_by(&layout);
    situation.require_meant(&request, &decrypted)?;
    if rotating && !layout.remote_writers().is_empty() {
        run.until_plugins_agree(&survey.members, &layout, true).await?;
        survey = cluster.survey().await?;
    }

    let steps = survey.observed.converge(&layout)?;
    let mut archive = site.archive().await?;
    preflight::check(&survey, &archive, &goal).await?;
    let mut plan = steps.iter().map(|step| describe(step, &survey)).collect::<Result<Vec<_>>>()?;
    if let Some(rewrite) = plan.last_mut().filter(|_| !decrypted.is_empty()) {
        rewrite.push_str(&format!("\nThis stores {} IN CLEAR.", joined(&decrypted)));
    }
    if Amendment::find(&survey.members).await?.is_some() {
        plan.push("Add the flags and mounts to kubeadm-config, which upgrades go by.".to_owned());
    }
    if plan.is_empty() {
        console.say(if rotating && last.is_none_or(|(_, reached)| reached) {
            "Nothing to do: every value is under the KMS's newest key. Rotate the key there first."
        } else {
            "Nothing to do."
        });
        let known = last.is_some_and(|(last, _)| last.layout() == layout)
            && recorded
                .as_ref()
                .is_some_and(|it| it.unfinished().is_none() && it.hosts == site.participants());
        if known || console.is_dry_run() {
            return Ok(());
        }
    } else if !run.propose(&plan, &mut survey).await? {
        return survey.rewrite(&layout, &options.may_change, Pass::DryRun).await;
    }

    // A new key is safe on every host before any server hears of it.
    let held = survey.members.iter().filter_map(|member| member.seen.disk.configuration());
    held.chain([&goal.file]).for_each(|file| archive.add(file));
    site.spread(&archive).await?;
    let operation = site.operation_after(recorded.as_ref(), goal.verb, &goal.file);
    site.record(&operation).await?;

    let survey = converge(&mut run, survey, &goal, options).await?;
    survey.require_samples_read().await?;
    site.record(&Operation { proof: Some(survey.proof()), ..operation }).await?;
    conclude(console, &survey, &goal);
    Ok(())
}

/// Takes one step at a time, each from a new survey, and returns the one that leaves none.
async fn converge<'a>(
    run: &mut Run<'a>,
    mut survey: Survey<'a>,
    goal: &Goal,
    options: &Options,
) -> Result<Survey<'a>> {
    let layout = goal.layout();
    let (mut previous, mut setbacks) = (None, 0);
    loop {
        if let Some(amendment) = Amendment::find(&survey.members).await? {
            amendment.apply().await?;
            run.console.say("Added the flags and mounts to kubeadm-config");
        }
        let Some(step) = survey.observed.converge(&layout)?.into_iter().next() else {
            return Ok(survey);
        };
        if previous.replace(step.clone()).is_some_and(|previous| !is_ahead(&step, &previous)) {
            setbacks += 1;
            ensure!(
                setbacks <= MOST_SETBACKS,
                "this step does not hold: {}; see whether an API server that is not in the hosts \
                 file writes to this etcd, or something else changes the files",
                headline(&step)
            );
            tokio::time::sleep(Duration::from_secs(setbacks.into())).await;
        }
        run.console.say(&headline(&step));
        // A server is neither ready nor in touch with a plugin before it has the keys.
        if !matches!(step, Step::Load(Phase::Widen, _)) && survey.observed.all_read(&layout) {
            run.until_ready(&survey.members).await?;
            run.until_plugins_agree(&survey.members, &layout, false).await?;
        }
        match &step {
            Step::Load(_, next) => {
                run.roll_out(&survey, &survey.file_for(next, Some(&goal.file))?).await?;
            }
            Step::Rewrite(_) => survey.rewrite(&layout, &options.may_change, Pass::Write).await?,
        }
        survey = run.cluster.survey().await?;
    }
}

fn is_ahead(step: &Step, previous: &Step) -> bool {
    match (step, previous) {
        (Step::Rewrite(left), Step::Rewrite(had)) => {
            left.values().sum::<u64>() < had.values().sum()
        }
        (Step::Load(..), Step::Rewrite(_)) => false,
        _ => step != previous,
    }
}

fn conclude(console: &dyn Console, survey: &Survey, goal: &Goal) {
    let (census, current) = (&survey.observed.census, survey.observed.prevailing());
    let encrypted = census.tallies().filter(|(_, form, _)| form.label != Label::Identity);
    let encrypted: u64 = encrypted.map(|(_, _, tally)| tally.count).sum();
    console.say(&format!(
        "Proven at etcd revision {}: every object that is served is under its writer; encrypted: \
         {encrypted}.",
        census.revision
    ));
    for strays in census.stale_strays(&current) {
        console.say(&format!("But {strays}."));
    }
    if goal.verb != Verb::Disable && encrypted > 0 {
        console
            .say("Keep a copy of the keys outside the cluster: `lanyard encryption export FILE`.");
    }
    let spare = current.beyond(&goal.layout()).into_iter().map(|(_, label)| label);
    let spare = BTreeSet::from_iter(spare);
    if !spare.is_empty() {
        let spare = joined(spare);
        console.say(&format!("Still read, until `lanyard encryption prune`: {spare}."));
    }
}

impl Survey<'_> {
    /// This moment, as one at which nothing was stale.
    pub(super) fn proof(&self) -> Proof {
        let mut files = Vec::from_iter(self.members.iter().filter_map(|it| it.seen.disk.hash()));
        files.dedup();
        Proof { revision: self.observed.census.revision, files }
    }
}
