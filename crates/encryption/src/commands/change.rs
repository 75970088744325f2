//! `enable`, `rotate`, `disable` and `apply`: widen, switch the writer, rewrite and prove.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lanyard_runtime::command::Mode;

use super::preflight;
use super::wording::{describe, headline};
use crate::cluster::{Cluster, ClusterState, last_operation};
use crate::console::{Console, joined};
use crate::control_plane::{Operation, Proof};
use crate::goal::{Goal, GoalContext, GoalState, Request, Verb};
use crate::hosts::Wanted;
use crate::key::Label;
use crate::plan::{Phase, Step};
use crate::run::{KeyReports, KubeadmConfigChange, Options, Run};

/// How often a step may come up again with nothing gained. A KMS key is reported a moment before
/// it is written with, so once is ordinary.
const MOST_REPEATS: u32 = 4;

/// Carries out `request`, or goes on from wherever an earlier run stopped.
pub async fn change(
    cluster: &Cluster,
    request: Request,
    console: &dyn Console,
    options: &Options,
) -> Result<()> {
    let control_plane = &cluster.control_plane;
    if let (Request::Apply(None), Some(Wanted::Custom(file))) =
        (&request, &control_plane.hosts_file.wanted)
    {
        file.require_strict().context("cannot use the hosts file's EncryptionConfiguration")?;
    }
    let (mut run, mut state) = Run::begin(cluster, console, options).await?;
    let recorded = last_operation(&state.members).cloned();
    let last = control_plane.goal_of(recorded.as_ref()).await?;
    let is_proven = recorded.as_ref().is_some_and(|operation| operation.proof.is_some());
    let last =
        last.as_ref().zip(Some(if is_proven { GoalState::Reached } else { GoalState::Unfinished }));
    let current = state.observed.prevailing();
    let rotating = matches!(request, Request::Rotate(_));
    let context = GoalContext { hosts_file: &control_plane.hosts_file, current: &current, last };
    let goal = context.goal(request.clone())?;
    let layout = goal.layout();
    let decrypted = state.observed.census.decrypted_by(&layout);
    context.require_meant(&request, &decrypted)?;
    if rotating && !layout.remote_writers().is_empty() {
        run.until_plugins_agree(&state.members, &layout, KeyReports::FromNowOn).await?;
        state = cluster.observe().await?;
    }

    let steps = state.observed.converge(&layout)?;
    let mut archive = control_plane.archive().await?;
    preflight::check(&state, &archive, &goal).await?;
    let mut plan = steps.iter().map(|step| describe(step, &state)).collect::<Result<Vec<_>>>()?;
    if let Some(rewrite) = plan.last_mut().filter(|_| !decrypted.is_empty()) {
        rewrite.push_str(&format!("\nThis stores {} IN CLEAR.", joined(&decrypted)));
    }
    if KubeadmConfigChange::find(&state.members).await?.is_some() {
        plan.push("Add the flags and mounts to kubeadm-config, which upgrades go by.".to_owned());
    }
    if plan.is_empty() {
        console.say(if rotating && (last.is_none() || is_proven) {
            "Nothing to do: every value is under the KMS's newest key. Rotate the key there first."
        } else {
            "Nothing to do."
        });
        let known = last.is_some_and(|(last, _)| last.layout() == layout)
            && recorded.as_ref().is_some_and(|operation| {
                operation.unfinished().is_none() && operation.hosts == control_plane.participants()
            });
        if known || console.is_dry_run() {
            return Ok(());
        }
    } else if !run.propose(&plan, &mut state).await? {
        return state.rewrite(&layout, &options.may_change, Mode::DryRun).await;
    }

    // A new key is safe on every host before any server hears of it.
    let held = state.members.iter().filter_map(|member| member.host_state.disk.configuration());
    held.chain([&goal.file]).for_each(|file| archive.add(file));
    control_plane.archive_everywhere(&archive).await?;
    let operation = control_plane.operation_after(recorded.as_ref(), goal.verb, &goal.file);
    control_plane.record(&operation).await?;

    let state = converge(&mut run, state, &goal, options).await?;
    state.require_samples_read().await?;
    control_plane.record(&Operation { proof: Some(state.proof()), ..operation }).await?;
    conclude(console, &state, &goal);
    Ok(())
}

/// Takes one step at a time, observing the cluster before each. Returns the state that needs no
/// more.
async fn converge<'a>(
    run: &mut Run<'a>,
    mut state: ClusterState<'a>,
    goal: &Goal,
    options: &Options,
) -> Result<ClusterState<'a>> {
    let layout = goal.layout();
    let (mut previous, mut repeats) = (None, 0);
    loop {
        if let Some(change) = KubeadmConfigChange::find(&state.members).await? {
            change.apply().await?;
            run.console.say("Added the flags and mounts to kubeadm-config");
        }
        let Some(step) = state.observed.converge(&layout)?.into_iter().next() else {
            return Ok(state);
        };
        if previous.replace(step.clone()).is_some_and(|previous| !is_ahead(&step, &previous)) {
            repeats += 1;
            ensure!(
                repeats <= MOST_REPEATS,
                "this step does not hold: {}; see whether an API server that is not in the hosts \
                 file writes to this etcd, or something else changes the files",
                headline(&step)
            );
            tokio::time::sleep(Duration::from_secs(repeats.into())).await;
        }
        run.console.say(&headline(&step));
        // A server is neither ready nor in touch with a plugin before it has the keys.
        if !matches!(step, Step::Load(Phase::Widen, _)) && state.observed.all_read(&layout) {
            run.until_ready(&state.members).await?;
            run.until_plugins_agree(&state.members, &layout, KeyReports::Latest).await?;
        }
        match &step {
            Step::Load(_, next) => {
                run.roll_out(&state, &state.file_for(next, Some(&goal.file))?).await?;
            }
            Step::Rewrite(_) => state.rewrite(&layout, &options.may_change, Mode::Apply).await?,
        }
        state = run.cluster.observe().await?;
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

fn conclude(console: &dyn Console, state: &ClusterState, goal: &Goal) {
    let (census, current) = (&state.observed.census, state.observed.prevailing());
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

impl ClusterState<'_> {
    /// The proof that nothing was stale in this state.
    pub(super) fn proof(&self) -> Proof {
        let mut files =
            Vec::from_iter(self.members.iter().filter_map(|member| member.host_state.disk.hash()));
        files.dedup();
        Proof { revision: self.observed.census.revision, files }
    }
}
