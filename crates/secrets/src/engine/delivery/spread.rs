//! Turns an owner's one job on a cluster into a job for each namespace, and their reports into one.
//!
//! The owner and its record thus grow with the clusters alone, and a new namespace is served without
//! a request to the hub.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use lanyard_runtime::{Action, Blocked, Key, Problem};
use parking_lot::Mutex;

use super::assignments::JobOutcome;
use super::choice::NamespaceSelector;
use super::connection::ClusterConnection;
use super::damping::Delivery;
use super::job::{
    CopyJob, CopyKey, CopyProgress, CopyReport, NamespaceReport, Presence, SpreadOrder, Unchosen,
};
use super::summary::SpreadReports;
use super::tally::{Listener, Tally};
use crate::engine::budget::{Charge, Cost, Standing, Waiter};
use crate::engine::writer::History;

/// For one cluster.
pub struct Spreader {
    connection: Arc<ClusterConnection>,
    spreads: Mutex<HashMap<CopyKey, Spread>>,
}

/// The jobs that were handed out for one order.
#[derive(Default)]
struct Spread {
    tally: Option<Arc<Tally>>,
    copies: Vec<CopyKey>,
    /// The selector whose namespaces are among `copies`, once the cluster has been searched.
    searched: Option<Option<Arc<NamespaceSelector>>>,
    charge: Option<Charge>,
    _waiter: Option<Waiter>,
}

/// What the cluster's watches show.
#[derive(Default)]
struct Findings {
    matched: Vec<String>,
    /// The namespaces that have a copy, if the record does not name them all.
    holding: Vec<String>,
}

/// The namespaces of one order, by what happens in them.
#[derive(Default)]
struct Sorted {
    served: BTreeSet<String>,
    unchosen: BTreeSet<String>,
    refused: usize,
}

impl Spreader {
    pub fn new(connection: Arc<ClusterConnection>) -> Self {
        Self { connection, spreads: Mutex::default() }
    }

    /// Makes no request, and so never waits.
    pub fn reconcile(&self, key: &CopyKey) -> Action {
        let cluster = &self.connection.cluster;
        let mut spreads = self.spreads.lock();
        let Some((job, history)) = cluster.spreads.due(key) else {
            if cluster.spreads.report(key).is_some() {
                spreads
                    .get(key)
                    .and_then(|spread| spread.tally.as_ref())
                    .inspect(|tally| tally.pause());
            } else if let Some(Spread { tally: Some(tally), copies, .. }) = spreads.remove(key) {
                copies.iter().for_each(|copy| cluster.assignments.cancel(copy, &tally));
            }
            return Action::AwaitChange;
        };
        let CopyJob::Spread(order) = &job else { return Action::AwaitChange };
        let spread = spreads.entry(key.clone()).or_default();
        let selector = order.choice.as_ref().and_then(|choice| choice.selector.clone());

        let found = self.search(key, order, selector.as_deref());
        let mut sorted = self.sort(key, order, spread, found.as_ref().ok());
        let over_budget = self.charge(key, order, spread, &mut sorted.served).err();
        // A namespace that turns up later is new, so its workloads have no older data.
        let is_new = spread.searched.is_some() || history != History::Written;
        let history = if is_new { History::New } else { History::Written };
        let reports = self.hand_out(key, order, spread, &sorted, history);
        if found.is_ok() {
            spread.searched = Some(selector.clone());
        }

        let stays = order.unchosen == Unchosen::Stay && !sorted.unchosen.is_empty();
        let report = NamespaceReport {
            matched_by: selector
                .filter(|_| found.as_ref().is_ok_and(|found| !found.matched.is_empty())),
            stranded: sorted.refused + if stays { sorted.unchosen.len() } else { 0 },
            has_unchosen: stays || found.is_err(),
            ..NamespaceReport::default()
        };
        let report = Some(Arc::new(reports.complete(order, report)));
        let progress =
            over_budget.map_or_else(|| reports.progress(&order.job), CopyProgress::Failed);
        let (outcome, presence) = match (found, self.connection.watches().is_ok()) {
            (Ok(_), _) if job.checks_copy() => {
                (JobOutcome::Delivery(Delivery::Checked(progress)), reports.presence())
            }
            (Ok(_), _) => (JobOutcome::Progress(progress), reports.presence()),
            (Err(Blocked::Waiting), _) => return Action::AwaitChange,
            (Err(Blocked::By(problem)), true) => (unchecked(&job, problem), reports.presence()),
            (Err(Blocked::By(problem)), false) => (unchecked(&job, problem), Presence::Unreachable),
        };
        cluster.spreads.finish_with(key, &job, outcome, presence, report)
    }

    fn search(
        &self,
        key: &CopyKey,
        order: &SpreadOrder,
        selector: Option<&NamespaceSelector>,
    ) -> Result<Findings, Blocked> {
        let watches = self.connection.watches()?;
        let mut found = Findings::default();
        if let Some(selector) = selector {
            found.matched = watches.namespaces_matching(selector)?;
        }
        if order.recorded.any {
            found.holding = watches.namespaces_holding(key)?;
        }
        Ok(found)
    }

    /// While the cluster cannot be searched, the namespaces that were found before stay. Their jobs
    /// must still be replaced, or they would deliver what is no longer to be delivered.
    fn sort(
        &self,
        key: &CopyKey,
        order: &SpreadOrder,
        spread: &Spread,
        found: Option<&Findings>,
    ) -> Sorted {
        let before = || spread.copies.iter().map(|copy| copy.secret().namespace.clone());
        let holding = found.into_iter().flat_map(|found| &found.holding);
        let mut possible = BTreeSet::from_iter(order.recorded.names.iter().chain(holding).cloned());
        let mut sorted = Sorted::default();
        match &order.choice {
            None => sorted.served = possible.into_iter().chain(before()).collect(),
            Some(choice) => {
                sorted.served.clone_from(&choice.names);
                match found {
                    Some(found) => sorted.served.extend(found.matched.iter().cloned()),
                    None if spread.searched.as_ref() == Some(&choice.selector) => {
                        let assignments = &self.connection.cluster.assignments;
                        let chosen =
                            spread.copies.iter().filter(|copy| assignments.is_wanted(copy));
                        let chosen = chosen.map(|copy| &copy.secret().namespace);
                        let matched = chosen.filter(|name| !order.recorded.names.contains(*name));
                        sorted
                            .served
                            .extend(matched.filter(|_| choice.selector.is_some()).cloned());
                    }
                    None => {}
                }
                possible.retain(|name| !sorted.served.contains(name));
                sorted.refused = possible.intersection(&choice.refused).count();
                if found.is_some() {
                    sorted.unchosen = &possible - &choice.refused;
                }
            }
        }
        if self.connection.cluster.is_hub() {
            // The pipeline writes that one itself.
            sorted.served.remove(&key.owner().key.namespace);
            sorted.unchosen.remove(&key.owner().key.namespace);
        }
        sorted
    }

    /// Charges the owner's namespace for the `served` copies. If they do not fit, those that had a job
    /// keep it, so that they still follow a rotation.
    fn charge(
        &self,
        key: &CopyKey,
        order: &SpreadOrder,
        spread: &mut Spread,
        served: &mut BTreeSet<String>,
    ) -> Result<(), Problem> {
        let cluster = &self.connection.cluster;
        // A removal must never wait for room.
        let cost = if order.choice.is_none() { Cost::NOTHING } else { Cost::copies(served.len()) };
        let budgets = &cluster.context.budgets;
        let charged = match &mut spread.charge {
            Some(charge) => charge.resize(cost, Standing::Working),
            None => budgets
                .charge(&key.owner().key.namespace, cost, Standing::Working)
                .map(|charge| spread.charge = Some(charge)),
        };
        spread._waiter = charged.as_ref().err().map(|refusal| {
            let (queue, key) = (cluster.spreads.queue.clone(), key.clone());
            refusal.when_room(move || queue.push(key))
        });
        charged.map_err(|refusal| {
            let had =
                BTreeSet::from_iter(spread.copies.iter().map(|copy| &copy.secret().namespace));
            served.retain(|name| had.contains(name));
            refusal.problem()
        })
    }

    /// Replaces the jobs of `spread`, and says how far each has come.
    fn hand_out(
        &self,
        key: &CopyKey,
        order: &SpreadOrder,
        spread: &mut Spread,
        sorted: &Sorted,
        history: History,
    ) -> SpreadReports {
        let cluster = &self.connection.cluster;
        let expire = match &order.unchosen {
            Unchosen::Expire(expiry) => Some(CopyJob::Expire(expiry.clone())),
            Unchosen::Stay | Unchosen::Forget => None,
        };
        let served = sorted.served.iter().map(|name| (name, &order.job));
        let expiring =
            expire.iter().flat_map(|job| sorted.unchosen.iter().map(move |name| (name, job)));
        let jobs = served.clone().chain(expiring.clone()).map(|(_, job)| job);
        let listener = Listener::Spread(cluster.spreads.queue.clone(), key.clone());
        let tally = Arc::new(Tally::new(listener, jobs));
        let assign = |(namespace, job): (&String, &CopyJob)| -> (CopyKey, CopyReport) {
            let secret = Key::new(namespace, &key.secret().name);
            let copy = CopyKey(cluster.context.copy_keys.share((secret, key.owner().clone())));
            let report = cluster.assignments.assign(&copy, job.clone(), history, &tally);
            (copy, report)
        };
        let reports = SpreadReports {
            served: served.map(assign).collect(),
            expiring: expiring.map(assign).collect(),
        };
        let copies = reports.served.iter().chain(&reports.expiring).map(|(copy, _)| copy.clone());
        let before = std::mem::replace(&mut spread.copies, copies.collect());
        if let Some(earlier) = spread.tally.replace(tally) {
            before.iter().for_each(|copy| cluster.assignments.cancel(copy, &earlier));
        }
        reports
    }
}

/// The outcome of `job` while the cluster cannot be searched.
fn unchecked(job: &CopyJob, problem: Problem) -> JobOutcome {
    if job.checks_copy() {
        JobOutcome::Delivery(Delivery::Unchecked(problem))
    } else if job.released_under().is_some() {
        JobOutcome::Progress(CopyProgress::NotRemoved(problem))
    } else {
        JobOutcome::Unchanged
    }
}
