//! From the outcome of a request to the SyncedSecret's status. No I/O.

use kube::ResourceExt;
use lanyard_api::condition::{self, READY};
use lanyard_api::lanyard::{IssuedStatus, REFRESH, Revisions, SyncedSecret, SyncedSecretStatus};
use lanyard_runtime::status::{self, Reported, Success};
use lanyard_runtime::{Blocked, Problem, Reason};

use super::request::{deletion_policy, is_on_hub};
use crate::engine::StatusUpdate;
use crate::engine::composition::DataOutcome;
use crate::engine::delivery::CopiesOutcome;
use crate::engine::outcome::SyncOutcome;
use crate::engine::sources::Freshness;
use crate::kinds::onepassword::data_notes;

/// The status to write, or `None` while it is too early to say.
pub fn update(synced: &SyncedSecret, sync: &SyncOutcome) -> Option<StatusUpdate<SyncedSecret>> {
    let no_status = SyncedSecretStatus::default();
    let before = synced.status.as_ref().unwrap_or(&no_status);
    let mut revisions = sync.revisions.as_ref().map_or(&before.revisions, |now| &now.state).clone();
    let is_urgent = has_taken_a_step(&before.revisions, &revisions)
        || sync.revisions.as_ref().is_some_and(|now| now.is_overdue);
    let copies = sync.copies.as_ref().ok().and_then(Option::as_ref);
    let outcome = match sync.result() {
        Ok(data) => {
            let note = sync.revisions.as_ref().and_then(|revisions| revisions.note.clone());
            Ok(Success { reason: "Synced", message: summary(synced, copies, data, note) })
        }
        Err(Blocked::By(problem)) => Err(problem),
        Err(Blocked::Waiting) if is_urgent => Err(on_its_way(&revisions)),
        Err(Blocked::Waiting) => return None,
    };
    let observed_generation = synced.metadata.generation;
    let ready = status::ready(synced.conditions(), observed_generation, &outcome);
    let is_in_force = sync.owner_references_match && sync.copies.is_ok();
    let deletion_policy =
        is_in_force.then(|| deletion_policy(&synced.spec)).or(before.deletion_policy);

    // A failure is reported at once. Its counts are updated only when they have stopped changing.
    let is_reported = condition::find(synced.conditions(), READY).is_some_and(|stored| {
        stored.reason == ready.reason && stored.observed_generation == observed_generation
    });
    let is_news = is_urgent || deletion_policy != before.deletion_policy;
    if sync.is_in_progress() && is_reported && !is_news {
        return None;
    }

    let (clusters, pending_removal) = match &sync.copies {
        Ok(Some(copies)) => {
            let concerns_clusters = synced.spec.clusters.is_some() || !copies.copies.is_empty();
            let clusters = concerns_clusters.then(|| copies.status(before.clusters.as_ref()));
            (clusters, copies.pending_removal.clone())
        }
        Ok(None) => (None, Vec::new()),
        Err(_) => (before.clusters.clone(), before.pending_removal.clone()),
    };
    let in_doubt = sync.revisions.iter().flat_map(|now| &now.sources_in_doubt);
    revisions.sources.extend(in_doubt.filter(|_| outcome.is_ok()).cloned());
    revisions.sources.sort();
    let is_refreshed = outcome.is_ok() && sync.freshness == Freshness::Fresh;
    let refresh = synced.annotations().get(REFRESH).filter(|_| is_refreshed);
    let status = SyncedSecretStatus {
        observed_generation,
        conditions: vec![ready],
        issued: issued(&sync.issued.credentials, &before.issued, &revisions),
        revisions,
        observed_refresh: refresh.or(before.observed_refresh.as_ref()).cloned(),
        deletion_policy,
        hub_revision: sync.hub_revision.clone().unwrap_or(before.hub_revision),
        clusters,
        pending_removal,
        failing_item: sync.failing_item().and_then(|index| index.try_into().ok()),
    };
    Some(StatusUpdate { outcome, status })
}

/// A credential of the revision stays listed while nothing is `known` of it, as just after a restart.
fn issued(
    known: &[IssuedStatus],
    before: &[IssuedStatus],
    revisions: &Revisions,
) -> Vec<IssuedStatus> {
    let stays = |old: &&IssuedStatus| {
        known.iter().all(|new| new.version != old.version)
            && revisions.sources.iter().any(|item| item.version.as_ref() == Some(&old.version))
    };
    let mut all = Vec::from_iter(known.iter().chain(before.iter().filter(stays)).cloned());
    all.sort_by_key(|credential| (credential.entry, credential.issued_at.0));
    all
}

/// Whether a rollout or a command has moved on. That is stored at once, since a restart could not
/// derive it, and somebody may be waiting for it.
fn has_taken_a_step(before: &Revisions, now: &Revisions) -> bool {
    (&before.rollout, &before.last_command) != (&now.rollout, &now.last_command)
        || (now.rollout.is_some() && before.revision != now.revision)
}

fn on_its_way(revisions: &Revisions) -> Problem {
    let what =
        revisions.revision.map_or("the Secret".to_owned(), |number| format!("revision {number}"));
    Problem::new(Reason::RolloutInProgress, format!("{what} is going to every cluster"))
}

fn summary(
    synced: &SyncedSecret,
    copies: Option<&CopiesOutcome>,
    data: &DataOutcome,
    note: Option<String>,
) -> String {
    let hub = is_on_hub(&synced.spec).then(|| "the hub".to_owned());
    let selected = copies.filter(|_| synced.spec.clusters.is_some()).map(|copies| copies.selected);
    let clusters = hub.into_iter().chain(selected.map(CopiesOutcome::clusters_in_words));
    let in_all = copies
        .and_then(CopiesOutcome::spread_copies)
        .map(|count| format!(", with {count} in the selected namespaces"));
    let current = format!(
        "current on {}{}",
        Vec::from_iter(clusters).join(" and "),
        in_all.unwrap_or_default()
    );

    let stranded = copies.map(CopiesOutcome::stranded).filter(|&count| count > 0);
    let stranded = stranded.map(CopiesOutcome::clusters_in_words).map(|clusters| {
        format!("no longer updated on {clusters}, for want of a grant or a profile")
    });
    let removals = copies.iter().flat_map(|copies| &copies.pending_removal);
    let pending = removals.map(|removal| removal.remove_at.0).min().map(|first| {
        format!(
            "what is no longer wanted will be removed from {first} on; see status.pendingRemoval"
        )
    });
    let parts =
        [current].into_iter().chain(stranded).chain(pending).chain(note).chain(data_notes(data));
    Vec::from_iter(parts).join("; ")
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Key;
    use serde_json::json;

    use super::*;
    use crate::engine::delivery::{CopyOutcome, CopyProgress, CopyReport, Destination};
    use crate::engine::problem::ComposeError;
    use crate::engine::writer::DataPolicy;

    fn synced() -> SyncedSecret {
        let spec = json!({"from": [], "clusters": {"namespace": "fleet"}});
        serde_json::from_value(json!({"metadata": {"generation": 1}, "spec": spec})).unwrap()
    }

    /// The first `selected` of them are wanted.
    fn copies(
        selected: usize,
        progress: &[CopyProgress],
    ) -> Result<Option<CopiesOutcome>, Blocked> {
        let copy = |(index, progress): (usize, &CopyProgress)| CopyOutcome {
            destination: Destination {
                cluster: Key::new("fleet", format!("c{index}")),
                secret: "db".into(),
            },
            is_wanted: index < selected,
            wave: None,
            report: CopyReport::unseen(progress.clone()),
        };
        let copies = progress.iter().enumerate().map(copy).collect();
        Ok(Some(CopiesOutcome { selected, copies, ..CopiesOutcome::default() }))
    }

    /// With the hub's owner references in order.
    fn outcome(copies: Result<Option<CopiesOutcome>, Blocked>) -> SyncOutcome {
        let data = DataOutcome {
            policy: DataPolicy::Update,
            warnings: Vec::new(),
            is_in_doubt: false,
            failure: None,
        };
        SyncOutcome {
            data: Ok(data),
            freshness: Freshness::Fresh,
            hub: Ok(()),
            hub_revision: Ok(None),
            owner_references_match: true,
            copies,
            revisions: None,
            issued: Default::default(),
        }
    }

    fn conclude(synced: &SyncedSecret, sync: SyncOutcome) -> Option<SyncedSecretStatus> {
        update(synced, &sync).map(|update| update.status)
    }

    fn down() -> Problem {
        Problem::new(Reason::ClusterUnreachable, "down")
    }

    #[test]
    fn ready_means_current_everywhere() {
        use CopyProgress::*;
        let cases = [
            (copies(2, &[Current, Current]), Some("current on the hub and 2 clusters")),
            (copies(2, &[Current, Pending]), None),
            (
                copies(2, &[Pending, Failed(down())]),
                Some("not current on 1 of 2 clusters; c1: down"),
            ),
            (
                copies(2, &[Current, Failed(Problem::new(Reason::RestartFailed, "denied"))]),
                Some("not restarted on 1 of 2 clusters; c1: denied"),
            ),
            (copies(1, &[Current, NotRemoved(down())]), Some("current on the hub and 1 cluster")),
            (
                copies(1, &[Current, Stranded]),
                Some(
                    "current on the hub and 1 cluster; no longer updated on 1 cluster, for want of a grant or a profile",
                ),
            ),
        ];
        for (copies, expected) in cases {
            let message = conclude(&synced(), outcome(copies))
                .and_then(|status| status.conditions[0].message.clone());
            assert_eq!(message.as_deref(), expected);
        }
    }

    #[test]
    fn the_policy_is_reported_only_once_it_holds() {
        let policy = |owner_references_match, copies| {
            let sync =
                SyncOutcome { hub: Err(down().into()), owner_references_match, ..outcome(copies) };
            conclude(&synced(), sync).unwrap().deletion_policy
        };
        assert_eq!(policy(true, copies(0, &[])), Some(Default::default()));
        assert_eq!(policy(false, copies(0, &[])), None);
        assert_eq!(policy(true, Err(down().into())), None);
    }

    #[test]
    fn an_item_is_named_only_while_the_problem_is_its_own() {
        let failing_item = |data: ComposeError| {
            let sync = SyncOutcome {
                data: Err(data),
                ..outcome(copies(1, &[CopyProgress::Failed(down())]))
            };
            conclude(&synced(), sync).unwrap().failing_item
        };
        assert_eq!(failing_item(ComposeError::of_item(1, down())), Some(1));
        assert_eq!(failing_item(ComposeError::of_item(1, Blocked::Waiting)), None);
        assert_eq!(failing_item(down().into()), None);
    }

    #[test]
    fn a_known_failure_is_not_rewritten_for_each_cluster_that_answers() {
        let mut synced = synced();
        let mut progress = vec![CopyProgress::Failed(down()); 30];
        progress[0] = CopyProgress::Pending;
        synced.status = conclude(&synced, outcome(copies(30, &progress)));
        assert_eq!(synced.status.as_ref().unwrap().clusters.as_ref().unwrap().failing.len(), 10);

        progress[1] = CopyProgress::Current;
        assert!(conclude(&synced, outcome(copies(30, &progress))).is_none());
        progress[0] = CopyProgress::Current;
        let settled = conclude(&synced, outcome(copies(30, &progress))).unwrap();
        assert_eq!(settled.clusters.unwrap().current, 2);
    }
}
