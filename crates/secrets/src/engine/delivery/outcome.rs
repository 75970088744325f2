//! How far one owner's copies have come, in the forms that a status needs. No I/O.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use lanyard_api::lanyard::{
    ClusterGroup, ClustersStatus, CopyState, FailingCluster, PendingRemoval,
};
use lanyard_runtime::{Blocked, Problem, Reason};

use super::job::{CopyProgress, CopyReport, Destination, NamespaceReport, Presence, is_hub};
use super::summary::REMOVAL_LIMIT;

/// How many failing clusters a status lists.
const FAILING_LIMIT: usize = 10;

#[derive(Default)]
pub struct CopiesOutcome {
    /// How many clusters are selected. The hub is not one of them.
    pub selected: usize,
    /// Why no cluster could be selected, or a part of what is asked for is left out.
    pub selection_error: Option<Blocked>,
    /// Whether namespaces are chosen by a selector.
    pub has_selector: bool,
    pub copies: Vec<CopyOutcome>,
    pub pending_removal: Vec<PendingRemoval>,
}

/// One entry of the record.
pub struct CopyOutcome {
    pub destination: Destination,
    pub is_wanted: bool,
    /// The index of its cluster's wave.
    pub wave: Option<usize>,
    pub report: CopyReport,
}

impl CopiesOutcome {
    /// Succeeds if every selected cluster is current. The workers retry a failed copy, so the
    /// problem asks for no retry of the owner.
    pub fn result(&self) -> Result<(), Blocked> {
        if let Some(blocked) = &self.selection_error {
            return Err(blocked.clone());
        }
        let failed =
            Vec::from_iter(self.copies.iter().filter_map(|copy| match &copy.report.progress {
                CopyProgress::Failed(problem) => Some((&copy.destination.cluster, problem)),
                _ => None,
            }));
        let Some((cluster, first)) = failed.first() else { return self.check_complete() };
        let is_shared = failed.iter().all(|(_, other)| other.reason == first.reason);
        let (reason, state) = match first.reason {
            Reason::RestartFailed if is_shared => (first.reason, "not restarted"),
            Reason::InvalidData | Reason::GeneratedValueLost if is_shared => {
                (first.reason, "not current")
            }
            _ => (Reason::ClustersNotCurrent, "not current"),
        };
        let place = match failed.iter().filter(|(cluster, _)| !is_hub(cluster)).count() {
            0 => "the hub".to_owned(),
            count => {
                format!("{count} of {}; {}", Self::clusters_in_words(self.selected), cluster.name)
            }
        };
        let problem = Problem::new(reason, format!("{state} on {place}: {}", first.without_fix()));
        Err(Blocked::By(match first.suggested_fix() {
            Some(fix) => problem.fix(fix),
            None => problem,
        }))
    }

    fn check_complete(&self) -> Result<(), Blocked> {
        if self.current() < self.selected || !self.wanted().all(CopyOutcome::is_current) {
            return Err(Blocked::Waiting);
        }
        if self.has_selector && self.namespaces().all(|report| report.matched_by.is_none()) {
            let cause = "namespaces.selector matches no namespace, so no copy is removed";
            let problem = Problem::new(Reason::NoNamespaceSelected, cause);
            return Err(problem.fix("correct it, or label a namespace").into());
        }
        Ok(())
    }

    pub fn is_in_progress(&self) -> bool {
        self.copies.iter().any(|copy| copy.report.progress == CopyProgress::Pending)
    }

    pub fn wanted(&self) -> impl Iterator<Item = &CopyOutcome> {
        self.copies.iter().filter(|copy| copy.is_wanted)
    }

    /// On how many clusters copies are neither updated nor removed.
    pub fn stranded(&self) -> usize {
        let is_stranded = |copy: &&CopyOutcome| {
            copy.report.progress == CopyProgress::Stranded
                || copy.report.namespaces.as_ref().is_some_and(|report| report.stranded > 0)
        };
        self.copies.iter().filter(is_stranded).count()
    }

    /// How many copies are selected in all, if they are in several namespaces.
    pub fn spread_copies(&self) -> Option<usize> {
        self.namespaces().map(|report| report.copies).reduce(|sum, copies| sum + copies)
    }

    /// The first copies whose namespace alone is no longer selected.
    pub fn pending_in_namespaces(&self) -> Vec<PendingRemoval> {
        let pending = self.wanted().flat_map(|CopyOutcome { destination, report, .. }| {
            let removals = report.namespaces.iter().flat_map(|report| &report.removals);
            removals.map(|(namespace, time)| PendingRemoval {
                cluster: Some(destination.cluster.name.clone()),
                namespace: Some(namespace.clone()),
                secret: destination.secret.clone(),
                remove_at: Time(*time),
            })
        });
        pending.take(REMOVAL_LIMIT).collect()
    }

    /// `before` tells the revisions of the clusters that cannot be seen now.
    pub fn status(&self, before: Option<&ClustersStatus>) -> ClustersStatus {
        let failing =
            self.copies.iter().filter_map(|CopyOutcome { destination, report, .. }| {
                let in_namespace =
                    report.namespaces.as_ref().and_then(|all| all.not_removed.as_ref());
                let problem = match (&report.progress, in_namespace) {
                    (CopyProgress::Failed(problem), _) => problem.clone(),
                    (CopyProgress::NotRemoved(problem), _) | (_, Some(problem)) => {
                        problem.clone().about(format!("waiting to remove {}", destination.secret))
                    }
                    _ => return None,
                };
                Some(FailingCluster {
                    name: destination.cluster.name.clone(),
                    reason: problem.reason.to_string(),
                    message: problem.to_string(),
                })
            });
        let whole =
            self.copies.iter().filter(|copy| copy.report.progress == CopyProgress::Stranded);
        let stranded =
            whole.count() + self.namespaces().map(|report| report.stranded).sum::<usize>();
        ClustersStatus {
            selected: number(self.selected),
            current: number(self.current()),
            stranded: Some(number(stranded)).filter(|&count| count > 0),
            copies: self.spread_copies().map(number),
            failing: failing.take(FAILING_LIMIT).collect(),
            revisions: self.groups(before.map_or(&[], |before| &before.revisions)),
        }
    }

    /// "1 cluster" or "2 clusters".
    pub fn clusters_in_words(count: usize) -> String {
        match count {
            1 => "1 cluster".to_owned(),
            _ => format!("{count} clusters"),
        }
    }

    fn groups(&self, before: &[ClusterGroup]) -> Vec<ClusterGroup> {
        let mut last_seen = None;
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for copy in self.wanted() {
            let name = &copy.destination.cluster.name;
            let revision = match copy.report.presence.own() {
                Some(seen) => seen.revision(),
                None if copy.report.presence == Presence::Absent => None,
                None => last_seen.get_or_insert_with(|| by_cluster(before)).get(name).copied(),
            };
            let wave = copy.wave.map(|index| number(index + 1));
            groups.entry((copy.state(), wave, revision)).or_default().push(name.clone());
        }
        let groups = groups.into_iter().map(|((state, wave, revision), mut clusters)| {
            clusters.sort_unstable();
            ClusterGroup { state, revision, wave, clusters }
        });
        groups.collect()
    }

    fn current(&self) -> usize {
        self.wanted().filter(|copy| copy.is_current() && !is_hub(&copy.destination.cluster)).count()
    }

    fn namespaces(&self) -> impl Iterator<Item = &NamespaceReport> {
        self.wanted().filter_map(|copy| copy.report.namespaces.as_deref())
    }
}

impl CopyOutcome {
    fn is_current(&self) -> bool {
        self.report.progress == CopyProgress::Current
    }

    fn state(&self) -> CopyState {
        match self.report.progress {
            CopyProgress::Current => CopyState::Current,
            CopyProgress::Pending => CopyState::Updating,
            CopyProgress::Failed(_) if self.report.is_away() => CopyState::Unreachable,
            CopyProgress::Failed(_) => CopyState::Failing,
            _ => CopyState::Held,
        }
    }
}

fn by_cluster(groups: &[ClusterGroup]) -> HashMap<&String, u64> {
    let known = groups.iter().filter_map(|group| Some((&group.clusters, group.revision?)));
    known.flat_map(|(names, revision)| names.iter().map(move |name| (name, revision))).collect()
}

fn number(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}
