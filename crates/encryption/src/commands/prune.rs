//! `prune`: dropping the readers that nothing needs.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::wording::{describe, headline};
use crate::cluster::{Cluster, ClusterState, last_operation};
use crate::console::{Console, joined};
use crate::control_plane::{Operation, Proof};
use crate::goal::{GoalContext, GoalState, Verb};
use crate::layout::Layout;
use crate::plan::Step;
use crate::run::{Options, Run, wait};

/// API servers compact every five minutes, up to the revision of five minutes earlier.
const COMPACTION_LIMIT: Duration = Duration::from_secs(15 * 60);

/// What to do if etcd still has revisions from before the last rewrite.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compaction {
    /// Stop, and say so.
    Require,
    /// Wait for the API servers to compact it.
    Wait,
    /// Compact it.
    Force,
}

/// Drops every reader that no value needs and that the user's own file does not list. Their keys
/// stay in the hosts' archives.
pub async fn prune(
    cluster: &Cluster,
    compaction: Compaction,
    console: &dyn Console,
    options: &Options,
) -> Result<()> {
    let (mut run, mut state) = Run::begin(cluster, console, options).await?;
    let (control_plane, etcd) = (&cluster.control_plane, &cluster.storage().await?.etcd);
    let recorded = last_operation(&state.members).cloned();
    if let Some(Operation { verb, proof: None, .. }) = recorded {
        bail!("{}", verb.unfinished());
    }
    let (last, current) =
        (control_plane.goal_of(recorded.as_ref()).await?, state.observed.prevailing());
    let context = GoalContext {
        hosts_file: &control_plane.hosts_file,
        current: &current,
        last: last.as_ref().zip(Some(GoalState::Reached)),
    };
    let (kept, keep) = (context.kept(), context.kept().map(Layout::from));
    let steps = state.observed.narrow(keep.as_ref())?;
    let [step @ Step::Load(_, narrowed)] = &steps[..] else {
        console.say("Nothing to do: every reader is needed.");
        if let Some(operation) =
            recorded.filter(|operation| operation.pruning && !console.is_dry_run())
        {
            control_plane.record(&Operation { pruning: false, ..operation }).await?;
        }
        return Ok(());
    };
    let file = state.file_for(narrowed, kept)?;

    // A list that is continued from an older revision would fail under a key that is gone.
    let earlier = recorded
        .as_ref()
        .and_then(|operation| operation.proof.clone())
        .filter(|proof| holds(proof, &state));
    let proof = earlier.clone().unwrap_or_else(|| state.proof());
    let revision = proof.revision;
    let compacted = async || etcd.is_compacted(revision).await;
    let mut plan = vec![describe(step, &state)?];
    if !compacted().await? {
        plan.insert(
            0,
            match compaction {
                Compaction::Force => format!("Compact etcd up to revision {revision}."),
                _ => format!(
                    "See that etcd is compacted up to revision {revision}, which it is not yet."
                ),
            },
        );
    }
    let operation =
        recorded.unwrap_or_else(|| control_plane.operation_after(None, Verb::Apply, &file));
    let operation =
        Operation { proof: Some(proof), hosts: control_plane.participants(), ..operation };
    if earlier.is_none() && !console.is_dry_run() {
        // Recorded now, or else each try would wait for a newer revision than the last.
        control_plane.record(&operation).await?;
    }
    ensure!(
        compaction != Compaction::Require || console.is_dry_run() || compacted().await?,
        "etcd still has revisions from before {revision}, which may be under the old keys; API \
         servers compact it within ten minutes, so try again then, or pass --wait or --compact"
    );
    if !run.propose(&plan, &mut state).await? {
        return Ok(());
    }
    if compaction == Compaction::Force {
        etcd.compact(revision).await?;
    }
    let check = async || Ok((!compacted().await?).then(|| "it is not; pass --compact".to_owned()));
    wait("etcd to be compacted", COMPACTION_LIMIT, check).await?;

    let state = cluster.observe().await?;
    let unchanged = state.observed.narrow(keep.as_ref())? == steps;
    ensure!(
        unchanged,
        "the cluster changed in the meantime, and no key was dropped; run this again"
    );
    console.say(&headline(step));
    control_plane.record(&Operation { pruning: true, ..operation.clone() }).await?;
    run.roll_out(&state, &file).await?;
    let state = cluster.observe().await?;
    state.observed.check()?;
    state.require_samples_read().await?;
    control_plane.record(&Operation { pruning: false, ..operation }).await?;
    let dropped = BTreeSet::from_iter(current.beyond(narrowed).into_iter().map(|(_, label)| label));
    console.say(&format!(
        "Dropped {}. `lanyard encryption restore-keys` brings them back for an older snapshot.",
        joined(dropped)
    ));
    Ok(())
}

/// A proof says nothing once the files have been replaced, or etcd has been set back before it.
fn holds(proof: &Proof, state: &ClusterState) -> bool {
    let mut loaded =
        state.members.iter().filter_map(|member| member.host_state.loaded().ok().flatten());
    proof.revision <= state.observed.census.revision
        && loaded.any(|hash| proof.files.contains(&hash))
}
