//! From the reports of one cluster's namespaces to the one report that their owner gets. No I/O.

use lanyard_runtime::Reason;

use super::job::{
    CopyJob, CopyKey, CopyProgress, CopyReport, NamespaceReport, Presence, SpreadOrder, Unchosen,
};

/// How many pending removals a report, and a status, lists.
pub const REMOVAL_LIMIT: usize = 100;

/// The copies of one [`SpreadOrder`], by namespace.
#[derive(Default)]
pub struct SpreadReports {
    /// Those that were given the order's own job.
    pub served: Vec<(CopyKey, CopyReport)>,
    /// Those that are to expire.
    pub expiring: Vec<(CopyKey, CopyReport)>,
}

impl SpreadReports {
    /// How far the order's `job` has come in all its namespaces.
    pub fn progress(&self, job: &CopyJob) -> CopyProgress {
        // A rollout passes over a missing namespace, so that must hide no other's trouble.
        let is_minor = |report: &CopyReport| matches!(&report.progress, CopyProgress::Failed(why) if why.reason == Reason::NamespaceNotFound);
        let is_busy =
            self.served.iter().any(|(_, report)| report.progress == CopyProgress::Pending);
        let minor = self.served.iter().filter(|(_, report)| !is_busy && is_minor(report));
        let major = self.served.iter().filter(|(_, report)| !is_minor(report));
        let failed = major.chain(minor).find_map(|(copy, report)| {
            let about = || format!("namespace {}", copy.secret().namespace);
            match &report.progress {
                CopyProgress::Failed(why) => Some(CopyProgress::Failed(why.clone().about(about()))),
                CopyProgress::NotRemoved(why) => {
                    Some(CopyProgress::NotRemoved(why.clone().about(about())))
                }
                _ => None,
            }
        });
        let each = || self.served.iter().map(|(_, report)| &report.progress);
        let any = |wanted: CopyProgress| each().any(|progress| *progress == wanted);
        let is_marking =
            self.expiring.iter().any(|(_, seen)| seen.progress == CopyProgress::Pending);
        failed.unwrap_or_else(|| match job {
            _ if any(CopyProgress::Pending) || is_marking => CopyProgress::Pending,
            CopyJob::Deliver(_) => CopyProgress::Current,
            CopyJob::Keep(_) => CopyProgress::Kept,
            _ if job.released_under().is_none() || !each().all(CopyProgress::is_gone) => {
                CopyProgress::Held
            }
            _ if any(CopyProgress::Removed) => CopyProgress::Removed,
            _ => CopyProgress::Gone,
        })
    }

    /// One own copy stands for all, once every namespace has been looked at.
    pub fn presence(&self) -> Presence {
        let each = || self.served.iter().map(|(_, report)| &report.presence);
        let checked = each().find(|presence| presence.own().is_some_and(|own| own.has_workloads));
        match checked.or_else(|| each().find(|presence| presence.own().is_some())) {
            Some(present) => present.clone(),
            None if each().any(|presence| *presence == Presence::Unknown) => Presence::Unknown,
            None if each().any(|presence| *presence == Presence::Unreachable) => {
                Presence::Unreachable
            }
            None => Presence::Absent,
        }
    }

    /// Adds to `report` what the namespaces' own reports say.
    pub fn complete(&self, order: &SpreadOrder, report: NamespaceReport) -> NamespaceReport {
        let copies = Vec::from_iter(self.served.iter().map(|(_, seen)| seen.presence.own()));
        let is_uniform = copies.iter().all(|copy| {
            copy.zip(copies.first().copied().flatten())
                .is_some_and(|(one, first)| one.has_same_data(first))
        });
        let staying = || self.expiring.iter().filter(|(_, seen)| !seen.progress.is_gone());
        let removals = staying().filter_map(|(copy, seen)| {
            let Unchosen::Expire(expiry) = &order.unchosen else { return None };
            let since = seen.presence.own()?.unwanted_since()?;
            Some((copy.secret().namespace.clone(), expiry.due(since)))
        });
        let not_removed = staying().find_map(|(copy, seen)| match &seen.progress {
            CopyProgress::NotRemoved(problem) => {
                Some(problem.clone().about(format!("namespace {}", copy.secret().namespace)))
            }
            _ => None,
        });
        NamespaceReport {
            copies: self.served.len(),
            is_uniform,
            has_unchosen: report.has_unchosen || staying().next().is_some(),
            removals: removals.take(REMOVAL_LIMIT).collect(),
            not_removed,
            ..report
        }
    }
}
