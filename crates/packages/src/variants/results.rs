//! What is known to need no work, so that an idle batch reads no package and runs no function.

use std::collections::HashMap;

use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Blocked, Key, Problem, Reason};
use parking_lot::Mutex;

use super::job::VariantJob;
use super::lookups::Lookups;
use super::outcome::{InjectedInputs, PackageState};
use crate::catalog::Snapshot;
use crate::git::{Objects, Oid};

/// Each variant's last result, which is valid for as long as its inputs do not change.
#[derive(Default)]
pub struct ResultCache(Mutex<HashMap<Key, CachedResult>>);

#[derive(Clone)]
struct CachedResult {
    inputs: Digest,
    /// The latest tip of the branch for which the result is known to be valid.
    tip: Oid,
    /// `None` after a failure that a change elsewhere can end, so that the job runs again.
    injected: Option<InjectedInputs>,
    outcome: Result<PackageState, Problem>,
}

impl ResultCache {
    /// Records the `outcome` of `job`, which has left the repository as `pushed`.
    pub fn record(
        &self,
        job: &VariantJob,
        pushed: &Snapshot,
        injected: Option<InjectedInputs>,
        outcome: &Result<PackageState, Blocked>,
    ) {
        let (injected, outcome) = match outcome {
            Ok(state) => (injected, Ok(state.clone())),
            Err(Blocked::By(problem)) => (
                injected.filter(|_| problem.reason == Reason::InvalidPackage),
                Err(problem.clone()),
            ),
            Err(Blocked::Waiting) => return,
        };
        if let Some(tip) = pushed.tip().ok().cloned().filter(|_| job.upstream.is_some()) {
            self.0.lock().insert(
                job.key.clone(),
                CachedResult { inputs: job.inputs(pushed), tip, injected, outcome },
            );
        }
    }

    pub fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }

    /// Whether the last job failed for a cause that lies outside this repository's refs.
    pub fn is_stuck(&self, job: &VariantJob) -> bool {
        self.last(job).is_some_and(|cached| cached.injected.is_none())
    }

    /// The outcome of the last job, if nothing has changed since. `objects` reads the downstream.
    pub async fn recall(
        &self,
        job: &VariantJob,
        lookups: &mut Lookups<'_>,
        objects: &mut Objects,
    ) -> Option<Result<PackageState, Blocked>> {
        let (cached, snapshot) = (self.last(job)?, &job.downstream.snapshot);
        let (injected, tip) = (cached.injected?, snapshot.tip().ok()?);
        // Other packages' publications move the branch, and change nothing for this one.
        if cached.tip != *tip {
            let full = snapshot.layout.full(&job.package);
            objects.id(&cached.tip, "").await.ok()??;
            if objects.id(&cached.tip, &full).await.ok()? != objects.id(tip, &full).await.ok()? {
                return None;
            }
            self.0.lock().entry(job.key.clone()).and_modify(|cached| cached.tip.clone_from(tip));
        }
        match lookups.inject(&job.key, &job.variant, &injected.points).await {
            Ok(injection) => {
                (injection.digest == injected.digest).then(|| cached.outcome.map_err(Blocked::By))
            }
            Err(blocked) => Some(Err(blocked)),
        }
    }

    fn last(&self, job: &VariantJob) -> Option<CachedResult> {
        let cached = self.0.lock().get(&job.key).cloned();
        cached.filter(|cached| cached.inputs == job.inputs(&job.downstream.snapshot))
    }
}
