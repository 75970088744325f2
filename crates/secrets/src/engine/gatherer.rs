//! From a request to its data: checks the grants, takes the items, and has them composed.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::core::ApiResource;
use lanyard_api::lanyard::{SecretSource, SourceStatus};
use lanyard_authority::Party;
use lanyard_runtime::{Action, Blocked, Key, Queue};

use super::budget::OwnerCharges;
use super::composer::{Composer, Credentials, KindRules, Variant};
use super::composition::Composed;
use super::inputs::{InputReader, ItemTally, Pins};
use super::kind::SecretKind;
use super::local::{LocalSources, Survey};
use super::per_cluster::ClusterFacts;
use super::problem::ComposeError;
use super::request::SecretRequest;
use super::shared::Engine;
use super::sources::{Freshness, Poller, RefreshToken, Subscriptions};

/// For the owners of one kind.
pub struct Gatherer {
    engine: Arc<Engine>,
    subscriptions: Subscriptions,
    local: LocalSources,
    pub composer: Composer,
}

/// The variants of a Secret to make from one set of versions.
pub struct Batch<'a> {
    /// A revision and its items, or `None` for the latest versions.
    pub pinned: Option<(u64, &'a [SourceStatus])>,
    pub clusters: Vec<Option<Arc<ClusterFacts>>>,
}

pub struct Gathered {
    /// For each cluster of each batch, in order.
    pub composed: Vec<Composed>,
    /// Whether the items were read after the request's `refresh` was seen.
    pub freshness: Freshness,
    pub action: Action,
}

/// Why nothing at all could be read.
pub enum GatherError {
    /// The owner may have lost its permission to read the values that it has.
    Refused(ComposeError),
    Stopped(ComposeError),
}

impl Gatherer {
    pub fn new<K: SecretKind>(engine: &Arc<Engine>, queue: &Queue<Key>) -> Self {
        let Engine { operator, grants, budgets, .. } = &**engine;
        let rules = KindRules { adoption: K::ADOPTION, annotations_for: K::annotations_for };
        let resource = ApiResource::erase::<K::Resource>(&());
        Self {
            engine: engine.clone(),
            subscriptions: Subscriptions::new(queue),
            local: LocalSources::new(operator, grants, budgets, &resource, queue),
            composer: Composer::new(rules, OwnerCharges::new(budgets, queue)),
        }
    }

    /// `delivered` are the items that the Secret has been made from.
    pub async fn gather<K: SecretKind>(
        &self,
        kind: &K,
        request: &SecretRequest,
        batches: &[Batch<'_>],
        delivered: &[SourceStatus],
        survey: impl FnOnce() -> Survey + Send,
    ) -> Result<Gathered, GatherError> {
        let pollers = self.pollers(kind, request).await.map_err(|error| match error.blocked {
            Blocked::Waiting => GatherError::Stopped(error),
            Blocked::By(_) => GatherError::Refused(error),
        })?;
        let standing =
            self.composer.admit(request).map_err(|problem| GatherError::Stopped(problem.into()))?;
        let mut local = self.local.read(request, standing, survey).await;
        self.engine.issued.read(request, standing, &mut local);
        let refused = local.items.iter().find_map(|(index, read)| match read {
            Err(Blocked::By(problem))
                if problem.reason == lanyard_runtime::Reason::RefNotPermitted =>
            {
                Some(ComposeError::of_item(*index, problem.clone()))
            }
            _ => None,
        });
        if let Some(error) = refused {
            return Err(GatherError::Refused(error));
        }

        let refresh =
            RefreshToken { value: request.refresh.as_deref(), is_owed: request.past.owes_refresh };
        let mut reading = self.subscriptions.begin(&request.owner().key, refresh, standing);
        let mut reader = InputReader {
            entries: &request.items,
            pollers: &pollers,
            local: &local.items,
            delivered,
            reading: &mut reading,
            tally: ItemTally::default(),
        };
        let mut reads = Vec::new();
        for Batch { pinned, clusters } in batches {
            let pins = pinned.map(|(_, sources)| Pins::of(sources));
            reads.extend(clusters.iter().map(|cluster| {
                let inputs = reader.read(cluster.as_deref(), pins.as_ref());
                let pinned = pinned.map(|(revision, _)| revision);
                (Variant { pinned, cluster: cluster.clone() }, inputs)
            }));
        }
        let freshness = match reading.finish() {
            Freshness::Fresh => local.freshness,
            Freshness::Awaited => Freshness::Awaited,
        };
        let issued =
            local.items.iter().filter(|(index, _)| request.items[**index].origin.is_issued());
        let credentials = Credentials::from_iter(
            issued.filter_map(|(index, read)| Some((*index, read.clone().ok()?))),
        );
        let own = (local.generated.as_ref(), &credentials);
        let composed = self.composer.compose(request, reads, own, &self.engine.renderer);
        Ok(Gathered { composed, freshness, action: local.action })
    }

    /// Drops the values that were read from stores and composed for the owner at `key`.
    pub fn drop_values(&self, key: &Key) {
        self.subscriptions.cancel(key);
        self.composer.forget(key);
    }

    pub fn forget(&self, key: &Key) {
        self.drop_values(key);
        self.local.forget(key);
    }

    /// The grant is checked first, so that a refusal does not reveal whether the source exists.
    async fn pollers<K: SecretKind>(
        &self,
        kind: &K,
        request: &SecretRequest,
    ) -> Result<BTreeMap<usize, Arc<Poller>>, ComposeError> {
        let referrer = Party::of::<K::Resource>(&request.owner().key.namespace);
        let mut pollers = BTreeMap::new();
        for (index, item) in request.items.iter().enumerate() {
            let Some((source, _)) = item.origin.in_store() else { continue };
            let failed = |blocked: Blocked| ComposeError::of_item(index, blocked);
            let target = Party::of::<SecretSource>(&source.namespace);
            self.engine.grants.permit(&referrer, &target, &source.name).map_err(failed)?;
            pollers.insert(index, kind.poller(&self.engine.sources, source).await.map_err(failed)?);
        }
        Ok(pollers)
    }
}
