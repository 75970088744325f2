//! The consumer: proves this cluster's key, asks providers for slices, and keeps the credentials.
//!
//! A kubeconfig holds the cluster's key, so nothing is done outside a tenant namespace, which only
//! an administrator can label.

mod connection;
mod credential;
mod identities;
mod kubeconfig;
mod profile;
mod replica;
mod replicator;
mod state;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::{Resource, ResourceExt};
use lanyard_api::liqo::IdentityType;
use lanyard_runtime::cache::Watch;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{
    Action, Cache, CacheUnavailable, Key, Kind, Operator, Problem, Queue, Reason, Retry, Task,
    spawn,
};
use parking_lot::Mutex;

use self::connection::{Copies, ProviderConnection};
use self::replica::{NamespaceMaps, Replica, Replicated};
use self::replicator::ReplicaCaches;
pub use self::state::Consumer;
use self::state::{PeerContext, is_for};
use crate::cluster_identity;
use crate::names::{self, IDENTITY_TYPE, PEER, RECORD_LABEL, REMOTE_ID, SIGNED_NONCE_LABEL};
use crate::reconcile::{
    Expiries, NamespaceReporter, Reconciliation, requeue_on_change, run_concurrently,
};
use crate::settings::Settings;
use crate::step_error::StepError;
use crate::writes::hub_error;

const ORIGINALS: &str = "liqo.io/replication=true";

/// A reconcile waits on its provider, so many must be able to hang at once.
const CONCURRENCY: usize = 256;
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(60);

impl Consumer {
    /// Runs until the task is dropped.
    pub fn start(
        operator: &Operator,
        id: &str,
        settings: Arc<Settings>,
        expiries: &Expiries,
    ) -> Task {
        let queue = Queue::default();
        let consumer = Arc::new(Self {
            secrets: follow(operator, &queue, PEER),
            records: follow(operator, &queue, RECORD_LABEL),
            identities: follow(operator, &queue, ""),
            slices: follow(operator, &queue, ORIGINALS),
            renews: follow(operator, &queue, ORIGINALS),
            maps: OnceLock::new(),
            reporter: NamespaceReporter::new(operator, "consumer", expiries),
            operator: operator.clone(),
            id: id.to_owned(),
            settings,
            queue,
            health_checks: Queue::default(),
            providers: Mutex::default(),
        });
        let metrics =
            ["peering-consumer", "peering-health"].map(|name| operator.metrics.reconciles(name));
        spawn(async move {
            let [reconciles, health_checks] = metrics;
            futures::join!(
                consumer
                    .queue
                    .run(reconciles, CONCURRENCY, |key| consumer.clone().reconcile_and_report(key)),
                consumer
                    .health_checks
                    .run(health_checks, CONCURRENCY, |key| consumer.clone().check_health(key)),
                consumer.discover_maps(),
            );
        })
    }

    async fn discover_maps(&self) {
        let path = format!("/apis/{}", Replica::<NamespaceMaps>::api_version(&()));
        while self.operator.hub.touch(&path).await.is_err() {
            tokio::time::sleep(DISCOVERY_INTERVAL).await;
        }
        self.maps.get_or_init(|| follow(&self.operator, &self.queue, ORIGINALS));
    }

    async fn reconcile_and_report(self: Arc<Self>, key: Key) -> Action {
        let run = self.reporter.begin(key);
        let outcome = self.reconcile(&run).await;
        self.reporter.finish(run, outcome).await
    }

    async fn reconcile(&self, run: &Reconciliation) -> Result<(), StepError> {
        if let Err(CacheUnavailable::NotWatched(_)) = self.identities.availability(&run.namespace) {
            self.providers.lock().remove(&run.namespace);
            return Ok(());
        }
        let hub = &self.operator.hub;
        let found =
            hub.get::<Namespace>(&Key::cluster_scoped(&run.namespace)).await.map_err(hub_error)?;
        let found = found.filter(|namespace| namespace.metadata.deletion_timestamp.is_none());
        let Some((namespace, provider)) =
            found.as_ref().and_then(|namespace| Some((namespace, names::peer_of(namespace)?)))
        else {
            self.providers.lock().remove(&run.namespace);
            return if found.is_some() { self.refuse_objects(run) } else { Ok(()) };
        };
        let keys = cluster_identity::keys(&self.operator, self.settings.key_type).await?;
        let key_digest = &Digest::of(keys.public().pem().as_bytes()).short();
        let context = &PeerContext { run, provider, keys: &keys, key_digest };

        for nonce in self.secrets_with(run, provider, (SIGNED_NONCE_LABEL, "true"))? {
            run.record_outcome(&*nonce, self.sign_nonce(context, &nonce).await);
        }
        let identities = run.list(&self.identities)?;
        for identity in &identities {
            run.record_outcome(&**identity, self.ensure_kubeconfig(context, identity).await);
        }
        let slices = originals(context, &self.slices)?;
        let steps = slices.iter().map(|slice| {
            async move { _ = run.record_outcome(&**slice, self.complete_spec(context, slice).await) }.boxed()
        });
        run_concurrently(steps.collect()).await;

        let connection = self.connect(context, namespace)?;
        for identity in run.list(&self.identities)? {
            if identity.spec.type_ == Some(IdentityType::ControlPlane) && identity.status.is_some()
            {
                let connection = connection.as_ref().map(|(_, connection)| &**connection);
                run.record_outcome(&*identity, self.renew(context, &identity, connection).await);
            }
        }
        match &connection {
            Some((credential, connection)) => {
                run.record_outcome(
                    &**credential,
                    self.replicate_kind(
                        context,
                        &self.slices,
                        connection,
                        &connection.slices,
                        identities::has_request,
                    )
                    .await,
                );
                run.record_outcome(
                    &**credential,
                    self.replicate_kind(
                        context,
                        &self.renews,
                        connection,
                        &connection.renews,
                        |_| true,
                    )
                    .await,
                );
                if let Some(maps) = self.maps.get() {
                    run.record_outcome(
                        &**credential,
                        self.replicate_kind(context, maps, connection, &connection.maps, |_| true)
                            .await,
                    );
                }
            }
            None => {
                let cause = format!("there is no usable credential for {provider}");
                let problem = Problem::new(Reason::CredentialUnavailable, cause)
                    .fix("see `lanyard peering status`");
                slices.iter().for_each(|slice| run.record_problem(&**slice, problem.clone()));
            }
        }

        let slices = originals(context, &self.slices)?;
        let steps = slices.iter().map(|slice| {
            async move {
                _ = run.record_outcome(&**slice, self.ensure_slice_identity(context, slice).await)
            }
            .boxed()
        });
        run_concurrently(steps.collect()).await;
        Ok(())
    }

    async fn replicate_kind<K: Replicated>(
        &self,
        context: &PeerContext<'_>,
        local: &Cache<Replica<K>>,
        connection: &ProviderConnection,
        copies: &Copies<K>,
        ready: fn(&Replica<K>) -> bool,
    ) -> Result<(), StepError> {
        let originals = originals(context, local)?;
        if copies.get().is_none()
            && originals.is_empty()
            && self.recorded::<K>(context.run)?.is_empty()
        {
            return Ok(());
        }
        let caches = ReplicaCaches { local, remote: connection.follow(copies), connection };
        self.replicate(context.run, &caches, &originals, ready).await
    }

    /// Reports the peering objects in a namespace that is no tenant namespace. They are retried,
    /// since namespaces are not watched and the labels may come late.
    fn refuse_objects(&self, run: &Reconciliation) -> Result<(), StepError> {
        fn refuse(run: &Reconciliation, object: &impl Kind) {
            let problem =
                Problem::new(Reason::InvalidTenant, "its namespace is no tenant namespace");
            let fix =
                format!("label that {}=true and {PEER}=<provider's ID>", names::TENANT_NAMESPACE);
            run.record_problem(object, problem.fix(fix).retry(Retry::Backoff));
        }
        let ours = |secret: &&Arc<Secret>| {
            [IDENTITY_TYPE, SIGNED_NONCE_LABEL].iter().any(|key| secret.labels().contains_key(*key))
        };
        run.list(&self.secrets)?.iter().filter(ours).for_each(|secret| refuse(run, &**secret));
        run.list(&self.identities)?.iter().for_each(|identity| refuse(run, &**identity));
        run.list(&self.slices)?.iter().for_each(|slice| refuse(run, &**slice));
        Ok(())
    }
}

fn follow<K: Kind>(operator: &Operator, queue: &Queue<Key>, labels: &str) -> Cache<K> {
    let watch = Watch { labels, ..operator.watch(operator.scope.watch.clone()) };
    let cache = Cache::start(watch.seeing_deleted_namespaces());
    requeue_on_change(&cache, queue, K::namespace);
    cache
}

fn originals<K: Replicated>(
    context: &PeerContext,
    cache: &Cache<Replica<K>>,
) -> Result<Vec<Arc<Replica<K>>>, StepError> {
    let mut objects = context.run.list(cache)?;
    objects.retain(|object| is_for(context.run, &**object, REMOTE_ID, context.provider));
    Ok(objects)
}
