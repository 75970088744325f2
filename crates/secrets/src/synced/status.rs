//! From what a pass found to the SyncedSecret's status. No I/O.

use lanyard_api::condition::{self, READY};
use lanyard_api::lanyard::{ClustersStatus, FailingCluster, SyncedSecret, SyncedSecretStatus};
use lanyard_runtime::status::{self, Outcome, Reported, Success};
use lanyard_runtime::{Blocked, Problem, Reason};

use super::compose;
use crate::delivery::{Destination, Progress};

const FAILING_LIMIT: usize = 10;

/// The copies of one SyncedSecret.
pub struct Tally {
    pub selected: usize,
    /// Why no cluster could be selected.
    pub refusal: Option<Problem>,
    pub copies: Vec<(Destination, Progress)>,
}

/// The status to write, or `None` while it is too early to say.
///
/// `local` is the outcome of making the data and writing it on the hub, with the notes on the data.
pub fn conclude(
    synced: &SyncedSecret,
    local: Result<Vec<String>, Blocked>,
    tally: Result<Option<Tally>, Blocked>,
    policy_holds_locally: bool,
) -> Option<(Outcome, SyncedSecretStatus)> {
    let found = tally.as_ref().ok().and_then(Option::as_ref);
    let remote = match &tally {
        Ok(Some(Tally { selected: 0, refusal: None, .. })) if !compose::is_local(&synced.spec) => {
            let message = "the Secret is nowhere: target.local is false, and no granted cluster matches; check clusters.selector";
            Err(Problem::new(Reason::NoClusterSelected, message).into())
        }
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
    let policy_before = synced.status.as_ref().and_then(|status| status.deletion_policy);
    let in_force = policy_holds_locally && tally.is_ok();
    let deletion_policy =
        in_force.then(|| compose::deletion_policy(&synced.spec)).or(policy_before);
    // A failure is told at once. Its counts wait until they have stopped moving.
    let told = condition::find(synced.conditions(), READY).is_some_and(|told| {
        told.reason == ready.reason && told.observed_generation == observed_generation
    });
    if unsettled && told && deletion_policy == policy_before {
        return None;
    }
    let clusters = match &tally {
        Ok(_) => found
            .filter(|it| synced.spec.clusters.is_some() || !it.copies.is_empty())
            .map(Tally::status),
        Err(_) => synced.status.as_ref().and_then(|status| status.clusters.clone()),
    };
    Some((
        outcome,
        SyncedSecretStatus {
            observed_generation,
            conditions: vec![ready],
            deletion_policy,
            clusters,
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
    let parts =
        [format!("current on {}", places.join(" and "))].into_iter().chain(stranded).chain(notes);
    parts.collect::<Vec<_>>().join("; ")
}

fn counted(clusters: usize) -> String {
    match clusters {
        0 => "no cluster, since no granted one matches the selector".to_owned(),
        1 => "1 cluster".to_owned(),
        _ => format!("{clusters} clusters"),
    }
}

impl Tally {
    fn verdict(&self) -> Result<(), Blocked> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone().into());
        }
        let mut failed = self.copies.iter().filter_map(|(copy, progress)| match progress {
            Progress::Failed(problem) => Some((&copy.cluster.name, problem)),
            _ => None,
        });
        if let Some((name, problem)) = failed.next() {
            let message = format!(
                "not current on {} of {}; {name}: {problem}",
                failed.count() + 1,
                counted(self.selected)
            );
            return Err(Problem::new(Reason::ClustersNotCurrent, message).into());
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
        Ok(Some(Tally { selected, refusal: None, copies }))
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
