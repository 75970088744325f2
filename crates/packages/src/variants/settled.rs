//! What is known to need no work, so that a round at rest reads no package and runs no function.

use std::collections::HashMap;

use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Blocked, Key, Problem, Reason};
use parking_lot::Mutex;

use super::draft::{Filling, Standing};
use super::lookups::Lookups;
use super::order::Order;
use crate::catalog::Snapshot;
use crate::git::{Objects, Oid};

/// What came of each variant's last work, which stands for as long as what went into it does.
#[derive(Default)]
pub struct Settled(Mutex<HashMap<Key, Work>>);

#[derive(Clone)]
struct Work {
    inputs: Digest,
    /// The last tip of the branch that it is known to hold for.
    tip: Oid,
    /// None after a failure that other variants or Repositories can end, which is tried again.
    filling: Option<Filling>,
    outcome: Result<Standing, Problem>,
}

impl Settled {
    /// Notes the `outcome` of `order`, which has left the repository as `pushed`.
    pub fn note(
        &self,
        order: &Order,
        pushed: &Snapshot,
        filling: Option<Filling>,
        outcome: &Result<Standing, Blocked>,
    ) {
        let (filling, outcome) = match outcome {
            Ok(standing) => (filling, Ok(standing.clone())),
            Err(Blocked::By(problem)) => {
                (filling.filter(|_| problem.reason == Reason::InvalidPackage), Err(problem.clone()))
            }
            Err(Blocked::Waiting) => return,
        };
        if let Some(tip) = pushed.tip().ok().cloned().filter(|_| order.upstream.is_some()) {
            self.0.lock().insert(
                order.key.clone(),
                Work { inputs: order.inputs(pushed), tip, filling, outcome },
            );
        }
    }

    pub fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }

    /// Whether the last work failed for a cause that lies outside this repository's refs.
    pub fn is_stuck(&self, order: &Order) -> bool {
        self.last(order).is_some_and(|it| it.filling.is_none())
    }

    /// The outcome of the last work, if nothing has changed since. `objects` reads the downstream.
    pub async fn recall(
        &self,
        order: &Order,
        lookups: &mut Lookups<'_>,
        objects: &mut Objects,
    ) -> Option<Result<Standing, Blocked>> {
        let (work, snapshot) = (self.last(order)?, &order.downstream.snapshot);
        let (filling, tip) = (work.filling?, snapshot.tip().ok()?);
        // Other packages' publications move the branch, and change nothing for this one.
        if work.tip != *tip {
            let full = snapshot.layout.full(&order.package);
            objects.id(&work.tip, "").await.ok()??;
            if objects.id(&work.tip, &full).await.ok()? != objects.id(tip, &full).await.ok()? {
                return None;
            }
            self.0.lock().entry(order.key.clone()).and_modify(|work| work.tip.clone_from(tip));
        }
        match lookups.inject(&order.key, &order.variant, &filling.points).await {
            Ok(injection) => {
                (injection.digest == filling.digest).then(|| work.outcome.map_err(Blocked::By))
            }
            Err(blocked) => Some(Err(blocked)),
        }
    }

    fn last(&self, order: &Order) -> Option<Work> {
        let work = self.0.lock().get(&order.key).cloned();
        work.filter(|it| it.inputs == order.inputs(&order.downstream.snapshot))
    }
}
