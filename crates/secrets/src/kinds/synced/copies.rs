//! A SyncedSecret's copies: records them, then hands them to delivery.

mod departure;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use lanyard_access::Inventory;
use lanyard_api::lanyard::{
    DeliveryRecord, DeliveryRecordSpec, RecordedCopy, RecordedOwner, SyncedSecret,
};
use lanyard_authority::Grants;
use lanyard_runtime::{
    Action, ApiError, Blocked, Change, Controller, Key, Problem, Reporter, Task,
};

use self::departure::Departures;
use super::fleet::{CopyStep, Fleet};
use super::record::{self, Timing, Wish};
use super::rivals::Place;
use super::selection::Clusters;
use super::status::Tally;
use super::{compose, events};
use crate::Engine;
use crate::engine::delivery::{Deliveries, Destination, Job, Order, Progress, Records, Strays};
use crate::engine::writer::{Draft, Held, History};

pub struct Copies {
    engine: Engine,
    clusters: Clusters,
    records: Arc<Records>,
    deliveries: Option<Arc<Deliveries>>,
    departures: Departures,
    /// For events, and for records whose SyncedSecret has no status to report in.
    reporter: Reporter,
}

/// What a pass wants on the other clusters.
pub struct Request<'a> {
    pub synced: &'a SyncedSecret,
    pub secret: &'a str,
    pub selection: &'a Result<BTreeSet<Key>, Blocked>,
    pub data: Available<'a>,
    /// The places that are left to another SyncedSecret.
    pub rivals: &'a BTreeMap<Place, String>,
    pub unwanted_on_hub: &'a BTreeSet<String>,
}

/// The data that a pass has.
#[derive(Clone, Copy)]
pub enum Available<'a> {
    Current(&'a Arc<Draft>),
    /// The store fails, and this is good for repairing copies that exist.
    LastGood(&'a Arc<Draft>),
    Nothing,
}

/// How far the copies have come.
pub struct Distribution {
    /// `None` for a SyncedSecret that needs no record.
    pub tally: Result<Option<Tally>, Blocked>,
    /// The Secrets on the hub whose delay has passed.
    pub due_on_hub: Vec<String>,
    pub next: Action,
}

/// Whether clusters, and the grants to them, matter to `synced`.
pub fn has_copies(synced: &SyncedSecret) -> bool {
    synced.spec.clusters.is_some()
        || synced.status.as_ref().is_some_and(|status| status.clusters.is_some())
}

impl<'a> Available<'a> {
    pub fn draft(self) -> Option<&'a Arc<Draft>> {
        match self {
            Self::Current(draft) | Self::LastGood(draft) => Some(draft),
            Self::Nothing => None,
        }
    }
}

impl Copies {
    pub fn start(
        engine: &Engine,
        controller: &Controller<SyncedSecret>,
        grants: Arc<Grants>,
        inventory: Option<Arc<Inventory>>,
        strays: &Strays,
    ) -> (Self, Vec<Task>) {
        let operator = &engine.operator;
        let records = Arc::new(Records::start(operator));
        records.wake_owners(&controller.objects, &controller.queue);
        let deliveries = inventory.clone().map(|inventory| {
            inventory.profiles().listen(controller.waker(|_, _, synced| has_copies(synced)));
            // The record of a deleted SyncedSecret has to notice a profile that comes or goes, too.
            let (recorded, queue) = (records.owners_with_copies(), controller.queue.clone());
            inventory.profiles().listen(move |change| {
                if !matches!(change, Change::Object { old: Some(_), new: Some(_), .. }) {
                    queue.extend(recorded());
                }
            });
            Deliveries::start(engine, inventory, controller.queue.clone())
        });
        let tasks = deliveries.iter().map(|it| strays.start(it.clone(), records.clone())).collect();
        let copies = Self {
            engine: engine.clone(),
            clusters: Clusters { scope: operator.scope.clone(), grants, inventory },
            records,
            deliveries,
            departures: Departures::follow(&controller.objects),
            reporter: Reporter::new(operator),
        };
        (copies, tasks)
    }

    /// The clusters that `synced` selects, which are none only if it asks for none.
    pub fn select(&self, key: &Key, synced: &SyncedSecret) -> Result<BTreeSet<Key>, Blocked> {
        let selection = synced.spec.clusters.as_ref();
        selection.map_or(Ok(BTreeSet::new()), |it| self.clusters.select(&key.namespace, it))
    }

    /// Whether the SyncedSecret at `owner` has delivered `copy`.
    pub fn is_current(&self, owner: &Key, copy: &Destination) -> bool {
        let report = self.deliveries.as_ref().and_then(|it| it.report(owner, copy));
        report.is_some_and(|report| report.progress == Progress::Current)
    }

    /// The Secrets on the hub that the record of `owner` lists as unwanted.
    pub fn unwanted_on_hub(&self, owner: &Key) -> Vec<String> {
        let record = self.records.get(owner).ok().flatten();
        record.iter().flat_map(|it| &it.spec.unwanted_on_hub).map(|it| it.secret.clone()).collect()
    }

    /// Whether the owner of the hub's Secret `name` is only waiting to remove it.
    pub fn is_released_on_hub(&self, name: &str, held: &Held) -> bool {
        self.records.get(&held.owner.key).ok().flatten().is_some_and(|record| {
            held.depends_on(&record.spec.synced_secret.uid)
                && record.spec.unwanted_on_hub.iter().any(|it| it.secret == name)
        })
    }

    /// Brings the record and the copies of the SyncedSecret at `key` in line.
    pub async fn distribute(&self, key: &Key, request: Request<'_>) -> Distribution {
        self.reporter.forget(&self.records.key(key));
        let needs_record =
            request.synced.spec.clusters.is_some() || !request.unwanted_on_hub.is_empty();
        let idle = |tally, next| {
            self.halt(key);
            Distribution { tally, due_on_hub: Vec::new(), next }
        };
        let stored = match (self.records.get(key), request.selection) {
            (Ok(None) | Err(_), _) if !needs_record => return idle(Ok(None), Action::AwaitChange),
            (Err(gap), _) => return idle(Err(gap.into()), Action::AwaitChange),
            (Ok(_), Err(Blocked::Waiting)) => {
                return idle(Err(Blocked::Waiting), Action::AwaitChange);
            }
            (Ok(stored), _) => stored,
        };
        match self.converge(key, stored, &request).await {
            Ok(distribution) => distribution,
            Err(error) if error.lost_race() => idle(Err(Blocked::Waiting), Action::Retry),
            Err(error) => idle(Err(Problem::from(error).into()), Action::Retry),
        }
    }

    async fn converge(
        &self,
        key: &Key,
        stored: Option<Arc<DeliveryRecord>>,
        request: &Request<'_>,
    ) -> Result<Distribution, ApiError> {
        let synced = request.synced;
        let wish = Wish {
            owner: RecordedOwner {
                namespace: key.namespace.clone(),
                name: key.name.clone(),
                uid: synced.uid().unwrap_or_default(),
            },
            policy: compose::deletion_policy(&synced.spec),
            secret: request.secret,
            selected: request.selection.as_ref().ok(),
            deliverable: matches!(request.data, Available::Current(_)),
            unwanted_on_hub: request.unwanted_on_hub,
        };
        let timing =
            self.timing(compose::removal_delay(&synced.spec, self.engine.settings.removal_delay));
        let before = stored.as_ref().map(|record| &record.spec);
        let fleet = self.observe(key, before, &wish);
        let revised = record::revise(before, &wish, &fleet, timing);
        let saved = self.records.save(key, stored.clone(), revised.clone()).await?;

        let mut jobs = BTreeMap::new();
        if let Some(record) = &saved {
            let known =
                BTreeSet::from_iter(before.iter().flat_map(|it| &it.copies).map(Destination::of));
            for (copy, action) in record.spec.copies.iter().zip(fleet.actions(&record.spec, &wish))
            {
                let copy = Destination::of(copy);
                let history =
                    if known.contains(&copy) { History::Written } else { History::Unwritten };
                jobs.extend(job(record, &copy, action, request).map(|job| (copy, (job, history))));
            }
        }
        let progress = self.carry_out(key, saved, jobs).await?;

        let (gone, copies): (Vec<_>, Vec<_>) =
            progress.into_iter().partition(|(_, progress)| is_gone(progress));
        let removed = gone
            .iter()
            .filter(|(_, progress)| *progress == Progress::Removed)
            .map(|(copy, _)| copy);
        for event in events::of_record(before, &revised, removed, timing) {
            event.record(&self.reporter, synced.object_ref(&())).await;
        }
        let shown = |(copy, progress): &(RecordedCopy, Progress)| {
            let progress = match progress {
                Progress::Current if !wish.deliverable => Progress::Held,
                Progress::NotRemoved(_) if !copy.leaving => Progress::Held,
                other => other.clone(),
            };
            (Destination::of(copy), progress)
        };
        let remaining = DeliveryRecordSpec {
            copies: copies.iter().map(|(copy, _)| copy.clone()).collect(),
            ..revised
        };
        let tally = Tally {
            selected: wish.selected.map_or(0, BTreeSet::len),
            refusal: request.selection.as_ref().err().cloned(),
            copies: copies.iter().map(shown).collect(),
            pending_removal: record::pending(&remaining, timing),
        };
        let due = remaining.unwanted_on_hub.iter().filter(|it| timing.is_due(&it.since));
        Ok(Distribution {
            tally: Ok(Some(tally)),
            due_on_hub: due.map(|it| it.secret.clone()).collect(),
            next: record::next_deadline(&remaining, timing)
                .map_or(Action::AwaitChange, Action::RequeueAfter),
        })
    }

    /// What the plan needs to know. While every recorded copy is simply wanted, that is nothing.
    fn observe(&self, key: &Key, record: Option<&DeliveryRecordSpec>, wish: &Wish) -> Fleet {
        let copies = || record.iter().flat_map(|record| &record.copies);
        if copies().all(|it| wish.wants(&Destination::of(it)) && it.profile_missing_since.is_none())
        {
            return Fleet::default();
        }
        let mut fleet = self.profiles(
            key,
            copies()
                .map(|it| Destination::of(it).cluster)
                .chain(wish.selected.into_iter().flatten().cloned()),
        );
        let report = |copy| Some((self.deliveries.as_ref()?.report(key, &copy)?, copy));
        fleet.reports.extend(
            copies().map(Destination::of).filter_map(report).map(|(report, copy)| (copy, report)),
        );
        fleet
    }

    fn profiles(&self, key: &Key, clusters: impl Iterator<Item = Key>) -> Fleet {
        let profile = |cluster| (self.clusters.profile(&key.namespace, &cluster), cluster);
        let profiles = BTreeSet::from_iter(clusters).into_iter().map(profile);
        Fleet {
            profiles: profiles.map(|(profile, cluster)| (cluster, profile)).collect(),
            ..Fleet::default()
        }
    }

    fn timing(&self, removal_delay: Duration) -> Timing {
        Timing {
            now: Timestamp::now(),
            removal_delay,
            profile_delay: self.engine.settings.removal_delay,
        }
    }

    /// Stops all work on the copies of `key`, and leaves them as they are.
    pub fn halt(&self, key: &Key) {
        self.assign(key, BTreeMap::new());
    }

    /// Hands out the `jobs` for a stored `record`, drops the copies that are gone from the record,
    /// and says how far each copy has come.
    async fn carry_out(
        &self,
        key: &Key,
        record: Option<Arc<DeliveryRecord>>,
        mut jobs: BTreeMap<Destination, (Job, History)>,
    ) -> Result<Vec<(RecordedCopy, Progress)>, ApiError> {
        let progress = self.assign(key, jobs.clone());
        let Some(record) = record else { return Ok(Vec::new()) };
        let progress_of = |copy: &RecordedCopy| {
            progress.get(&Destination::of(copy)).unwrap_or(&Progress::Stranded)
        };
        let copies = record
            .spec
            .copies
            .iter()
            .map(|copy| (copy.clone(), progress_of(copy).clone()))
            .collect();
        if progress.values().any(is_gone) {
            let mut remaining = record.spec.clone();
            remaining.copies.retain(|copy| !is_gone(progress_of(copy)));
            self.records.save(key, Some(record), remaining).await?;
            // A job that outlived its entry would remove the Secret again each time it came back.
            jobs.retain(|copy, _| !progress.get(copy).is_some_and(is_gone));
            self.assign(key, jobs);
        }
        Ok(copies)
    }

    fn assign(
        &self,
        key: &Key,
        jobs: BTreeMap<Destination, (Job, History)>,
    ) -> BTreeMap<Destination, Progress> {
        self.deliveries.as_ref().map(|deliveries| deliveries.assign(key, jobs)).unwrap_or_default()
    }
}

fn job(
    record: &DeliveryRecord,
    copy: &Destination,
    action: CopyStep,
    request: &Request,
) -> Option<Job> {
    let stamp = Records::stamp(record);
    match (action, request.data.draft()) {
        (CopyStep::Deliver, Some(draft)) => {
            let rival = request.rivals.get(&Place::Cluster(copy.cluster.clone())).cloned();
            Some(Job::Deliver(Order { draft: draft.clone(), stamp, rival }))
        }
        (CopyStep::Deliver, None) => Some(Job::Hold),
        (CopyStep::Release, _) => Some(Job::Release(stamp)),
        (CopyStep::Remove, _) => Some(Job::Remove(stamp)),
        (CopyStep::Leave, _) => None,
    }
}

fn is_gone(progress: &Progress) -> bool {
    matches!(progress, Progress::Removed | Progress::Gone)
}
