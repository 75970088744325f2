//! From what a pass found to the SyncedSecret's status. No I/O.

use lanyard_api::condition::{self, READY};
use lanyard_api::lanyard::{
    ClustersStatus, FailingCluster, PendingRemoval, SourceStatus, SyncedSecret, SyncedSecretStatus,
};
use lanyard_runtime::status::{self, Outcome, Reported, Success};
use lanyard_runtime::{Blocked, Problem, Reason};

use super::compose;
use crate::engine::delivery::{Destination, Progress};

const FAILING_LIMIT: usize = 10;

/// The copies of one SyncedSecret.
pub struct Tally {
    pub selected: usize,
    /// Why no cluster could be selected.
    pub refusal: Option<Blocked>,
    pub copies: Vec<(Destination, Progress)>,
    pub pending_removal: Vec<PendingRemoval>,
}

/// What a pass found.
pub struct Findings {
    /// The outcome of making the data and writing it on the hub, with the notes on the data.
    pub local: Result<Vec<String>, Blocked>,
    /// Whether the hub's owner references match the deletion policy.
    pub policy_holds_locally: bool,
    pub tally: Result<Option<Tally>, Blocked>,
    pub items: Items,
}

/// What a pass knows of the items.
pub enum Items {
    Unread,
    /// One is empty, and is accepted only if no Secret turns out to lose a key by it.
    InDoubt(Vec<SourceStatus>),
    Accepted(Vec<SourceStatus>),
}

/// The status to write, or `None` while it is too early to say.
pub fn conclude(
    synced: &SyncedSecret,
    findings: Findings,
) -> Option<(Outcome, SyncedSecretStatus)> {
    let Findings { local, policy_holds_locally, tally, items } = findings;
    let before = synced.status.clone().unwrap_or_default();
    let found = tally.as_ref().ok().and_then(Option::as_ref);
    let remote = match &tally {
        Ok(tally) => tally.as_ref().map_or(Ok(()), Tally::verdict),
        Err(blocked) => Err(blocked.clone()),
    };
    let unsettled = local == Err(Blocked::Waiting)
        || matches!(tally, Err(Blocked::Waiting))
        || found.is_some_and(Tally::is_moving);
    let outcome = match (local, remote) {
        (Err(Blocked::By(problem)), _) | (_, Err(Blocked::By(problem))) => Err(problem),
        (Err(Blocked::Waiting), _) | (_, Err(Blocked::Waiting)) => return None,
        (Ok(notes), Ok(())) => {
            Ok(Success { reason: "Synced", message: summary(synced, found, notes) })
        }
    };
    let observed_generation = synced.metadata.generation;
    let ready = status::ready(synced.conditions(), observed_generation, &outcome);
    let in_force = policy_holds_locally && tally.is_ok();
    let deletion_policy =
        in_force.then(|| compose::deletion_policy(&synced.spec)).or(before.deletion_policy);
    // A failure is told at once. Its counts wait until they have stopped moving.
    let told = condition::find(synced.conditions(), READY).is_some_and(|told| {
        told.reason == ready.reason && told.observed_generation == observed_generation
    });
    if unsettled && told && deletion_policy == before.deletion_policy {
        return None;
    }
    let (clusters, pending_removal) = match &tally {
        Ok(_) => (
            found
                .filter(|it| synced.spec.clusters.is_some() || !it.copies.is_empty())
                .map(Tally::status),
            found.map(|it| it.pending_removal.clone()).unwrap_or_default(),
        ),
        Err(_) => (before.clusters, before.pending_removal),
    };
    let sources = match items {
        Items::Accepted(sources) => sources,
        Items::InDoubt(sources) if outcome.is_ok() => sources,
        Items::InDoubt(_) | Items::Unread => before.sources,
    };
    let conditions = vec![ready];
    Some((
        outcome,
        SyncedSecretStatus {
            observed_generation,
            conditions,
            deletion_policy,
            clusters,
            pending_removal,
            sources,
        },
    ))
}

fn summary(synced: &SyncedSecret, tally: Option<&Tally>, notes: Vec<String>) -> String {
    let on_clusters =
        tally.filter(|_| synced.spec.clusters.is_some()).map(|tally| counted(tally.selected));
    let places: Vec<_> = compose::is_local(&synced.spec)
        .then(|| "the hub".to_owned())
        .into_iter()
        .chain(on_clusters)
        .collect();
    let stranded = tally.map(|tally| tally.count(&Progress::Stranded)).filter(|&count| count > 0);
    let stranded = stranded.map(|count| {
        format!("no longer updated on {}, for want of a grant or a profile", counted(count))
    });
    let pending =
        tally.and_then(|tally| tally.pending_removal.iter().map(|it| it.remove_at.0).min());
    let pending = pending.map(|first| {
        format!(
            "what is no longer wanted will be removed from {first} on; see status.pendingRemoval"
        )
    });
    let current = [format!("current on {}", places.join(" and "))];
    let parts = current.into_iter().chain(stranded).chain(pending).chain(notes);
    parts.collect::<Vec<_>>().join("; ")
}

fn counted(clusters: usize) -> String {
    match clusters {
        1 => "1 cluster".to_owned(),
        _ => format!("{clusters} clusters"),
    }
}

impl Tally {
    fn verdict(&self) -> Result<(), Blocked> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone());
        }
        let failed =
            Vec::from_iter(self.copies.iter().filter_map(|(copy, progress)| match progress {
                Progress::Failed(problem) => Some((&copy.cluster.name, problem)),
                _ => None,
            }));
        if let Some((name, problem)) = failed.first() {
            let is_shared = failed.iter().all(|(_, other)| other.reason == problem.reason);
            let (reason, state) = match problem.reason {
                Reason::RestartFailed if is_shared => (problem.reason, "not restarted"),
                Reason::InvalidData if is_shared => (problem.reason, "not current"),
                _ => (Reason::ClustersNotCurrent, "not current"),
            };
            let message = format!(
                "{state} on {} of {}; {name}: {problem}",
                failed.len(),
                counted(self.selected)
            );
            return Err(Problem::new(reason, message).into());
        }
        if self.count(&Progress::Current) < self.selected { Err(Blocked::Waiting) } else { Ok(()) }
    }

    fn is_moving(&self) -> bool {
        self.count(&Progress::Pending) > 0
    }

    fn count(&self, wanted: &Progress) -> usize {
        self.copies.iter().filter(|(_, progress)| progress == wanted).count()
    }

    fn status(&self) -> ClustersStatus {
        let number = |count| u32::try_from(count).unwrap_or(u32::MAX);
        let failing = self.copies.iter().filter_map(|(copy, progress)| {
            let problem = match progress {
                Progress::Failed(problem) => problem.clone(),
                Progress::NotRemoved(problem) => {
                    problem.clone().about(format!("waiting to remove {}", copy.secret))
                }
                _ => return None,
            };
            Some(FailingCluster {
                name: copy.cluster.name.clone(),
                reason: problem.reason.to_string(),
                message: problem.to_string(),
            })
        });
        ClustersStatus {
            selected: number(self.selected),
            current: number(self.count(&Progress::Current)),
            stranded: Some(number(self.count(&Progress::Stranded))).filter(|&count| count > 0),
            failing: failing.take(FAILING_LIMIT).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Key;
    use serde_json::json;

    use super::*;

    fn synced() -> SyncedSecret {
        let spec = json!({"from": [], "clusters": {"namespace": "fleet"}});
        serde_json::from_value(json!({"metadata": {"generation": 1}, "spec": spec})).unwrap()
    }

    fn tally(selected: usize, progress: &[Progress]) -> Result<Option<Tally>, Blocked> {
        let copy = |index| Destination {
            cluster: Key::new("fleet", format!("c{index}")),
            secret: "db".into(),
        };
        let copies =
            progress.iter().enumerate().map(|(index, it)| (copy(index), it.clone())).collect();
        Ok(Some(Tally { selected, refusal: None, copies, pending_removal: Vec::new() }))
    }

    fn conclude(
        synced: &SyncedSecret,
        local: Result<Vec<String>, Blocked>,
        tally: Result<Option<Tally>, Blocked>,
        policy_holds_locally: bool,
    ) -> Option<(Outcome, SyncedSecretStatus)> {
        super::conclude(
            synced,
            Findings { local, policy_holds_locally, tally, items: Items::Unread },
        )
    }

    fn down() -> Problem {
        Problem::new(Reason::ClusterUnreachable, "down")
    }

    #[test]
    fn ready_means_current_everywhere() {
        use Progress::*;
        let cases = [
            (tally(2, &[Current, Current]), Some("current on the hub and 2 clusters")),
            (tally(2, &[Current, Pending]), None),
            (
                tally(2, &[Pending, Failed(down())]),
                Some("not current on 1 of 2 clusters; c1: down"),
            ),
            (
                tally(2, &[Current, Failed(Problem::new(Reason::RestartFailed, "denied"))]),
                Some("not restarted on 1 of 2 clusters; c1: denied"),
            ),
            (tally(1, &[Current, NotRemoved(down())]), Some("current on the hub and 1 cluster")),
            (
                tally(1, &[Current, Stranded]),
                Some(
                    "current on the hub and 1 cluster; no longer updated on 1 cluster, for want of a grant or a profile",
                ),
            ),
        ];
        for (tally, expected) in cases {
            let message = conclude(&synced(), Ok(vec![]), tally, true)
                .and_then(|(_, it)| it.conditions[0].message.clone());
            assert_eq!(message.as_deref(), expected);
        }
    }

    #[test]
    fn the_policy_is_reported_only_once_it_holds() {
        let policy = |local, tally| {
            conclude(&synced(), Err(down().into()), tally, local).unwrap().1.deletion_policy
        };
        assert_eq!(policy(true, tally(0, &[])), Some(Default::default()));
        assert_eq!(policy(false, tally(0, &[])), None);
        assert_eq!(policy(true, Err(down().into())), None);
    }

    #[test]
    fn a_known_failure_is_not_rewritten_for_each_cluster_that_answers() {
        let mut synced = synced();
        let mut progress = vec![Progress::Failed(down()); 30];
        progress[0] = Progress::Pending;
        synced.status =
            conclude(&synced, Ok(vec![]), tally(30, &progress), true).map(|(_, status)| status);
        assert_eq!(
            synced.status.as_ref().unwrap().clusters.as_ref().unwrap().failing.len(),
            FAILING_LIMIT
        );

        progress[1] = Progress::Current;
        assert!(conclude(&synced, Ok(vec![]), tally(30, &progress), true).is_none());
        progress[0] = Progress::Current;
        let (_, settled) = conclude(&synced, Ok(vec![]), tally(30, &progress), true).unwrap();
        assert_eq!(settled.clusters.unwrap().current, 2);
    }
}
