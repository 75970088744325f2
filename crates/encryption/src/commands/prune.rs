//! `prune`: dropping the readers that nothing needs.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::wording::{describe, headline};
use crate::cluster::{Cluster, Survey, last_operation};
use crate::console::{Console, joined};
use crate::goal::{Situation, Verb};
use crate::layout::Layout;
use crate::plan::Step;
use crate::run::{Options, Run, wait};
use crate::site::{Operation, Proof};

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
    let (mut run, mut survey) = Run::begin(cluster, console, options).await?;
    let (site, etcd) = (&cluster.site, &cluster.store().await?.etcd);
    let recorded = last_operation(&survey.members).cloned();
    if let Some(Operation { verb, proof: None, .. }) = recorded {
        bail!("{}", verb.unfinished());
    }
    let (last, current) = (site.goal_of(recorded.as_ref()).await?, survey.observed.prevailing());
    let situation =
        Situation { plane: &site.plane, current: &current, last: last.as_ref().zip(Some(true)) };
    let (kept, keep) = (situation.kept(), situation.kept().map(Layout::from));
    let steps = survey.observed.narrow(keep.as_ref())?;
    let [step @ Step::Load(_, narrowed)] = &steps[..] else {
        console.say("Nothing to do: every reader is needed.");
        if let Some(operation) = recorded.filter(|it| it.pruning && !console.is_dry_run()) {
            site.record(&Operation { pruning: false, ..operation }).await?;
        }
        return Ok(());
    };
    let file = survey.file_for(narrowed, kept)?;

    // A list that is continued from an older revision would fail under a key that is gone.
    let earlier = recorded.as_ref().and_then(|it| it.proof.clone()).filter(|it| holds(it, &survey));
    let proof = earlier.clone().unwrap_or_else(|| survey.proof());
    let revision = proof.revision;
    let compacted = async || etcd.is_compacted(revision).await;
    let mut plan = vec![describe(step, &survey)?];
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
    let operation = recorded.unwrap_or_else(|| site.operation_after(None, Verb::Apply, &file));
    let operation = Operation { proof: Some(proof), hosts: site.participants(), ..operation };
    if earlier.is_none() && !console.is_dry_run() {
        // Or else each try would wait for a newer revision than the last.
        site.record(&operation).await?;
    }
    ensure!(
        compaction != Compaction::Require || console.is_dry_run() || compacted().await?,
        "etcd still has revisions from before {revision}, which may be under the old keys; API \
         servers compact it within ten minutes, so try again then, or pass --wait or --compact"
    );
    if !run.propose(&plan, &mut survey).await? {
        return Ok(());
    }
    if compaction == Compaction::Force {
        etcd.compact(revision).await?;
    }
    let check = async || Ok((!compacted().await?).then(|| "it is not; pass --compact".to_owned()));
    wait("etcd to be compacted", COMPACTION_LIMIT, check).await?;

    let survey = cluster.survey().await?;
    let unchanged = survey.observed.narrow(keep.as_ref())? == steps;
    ensure!(
        unchanged,
        "the cluster changed in the meantime, and no key was dropped; run this again"
    );
    console.say(&headline(step));
    site.record(&Operation { pruning: true, ..operation.clone() }).await?;
    run.roll_out(&survey, &file).await?;
    let survey = cluster.survey().await?;
    survey.observed.check()?;
    survey.require_samples_read().await?;
    site.record(&Operation { pruning: false, ..operation }).await?;
    let dropped = BTreeSet::from_iter(current.beyond(narrowed).into_iter().map(|(_, it)| it));
    console.say(&format!(
        "Dropped {}. `lanyard encryption restore-keys` brings them back for an older snapshot.",
        joined(dropped)
    ));
    Ok(())
}

/// A proof says nothing once the files have been replaced, or etcd has been set back before it.
fn holds(proof: &Proof, survey: &Survey) -> bool {
    let mut loaded = survey.members.iter().filter_map(|it| it.seen.loaded().ok().flatten());
    proof.revision <= survey.observed.census.revision && loaded.any(|it| proof.files.contains(&it))
}
