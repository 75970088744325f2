//! The consumer: proves this cluster's key, asks providers for slices, and keeps the credentials.
//!
//! A kubeconfig holds the cluster's key, so nothing is done outside a tenant namespace, which only
//! an administrator can label.

mod credential;
mod identities;
mod kubeconfig;
mod link;
mod profile;
mod replica;
mod replicator;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::{Resource, ResourceExt};
use lanyard_api::liqo::{Identity, IdentityType};
use lanyard_runtime::cache::Watch;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{
    Action, Blocked, Cache, Key, Kind, Operator, Problem, Queue, Reason, Task, spawn,
};
use parking_lot::Mutex;

use self::link::{Copies, Link};
use self::profile::Known;
use self::replica::{NamespaceMaps, Renews, Replica, Replicated, Slices};
use self::replicator::Sides;
use crate::crypto::KeyPair;
use crate::names::{self, IDENTITY_TYPE, PEER, RECORD_LABEL, REMOTE_ID, SIGNED_NONCE_LABEL};
use crate::pass::{Expiries, Journal, Pass, together, wake};
use crate::writes::raced;
use crate::{Settings, own};

const ORIGINALS: &str = "liqo.io/replication=true";

/// Passes wait on providers, so there is room for many to hang at once.
const WIDTH: usize = 256;
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(60);

/// One term of the consumer.
pub struct Consumer {
    operator: Operator,
    id: String,
    settings: Arc<Settings>,
    journal: Journal,
    queue: Queue<Key>,
    checks: Queue<Key>,
    secrets: Cache<Secret>,
    records: Cache<ConfigMap>,
    identities: Cache<Identity>,
    slices: Cache<Replica<Slices>>,
    renews: Cache<Replica<Renews>>,
    /// Watched only where Liqo's offloading has installed the kind.
    maps: OnceLock<Cache<Replica<NamespaceMaps>>>,
    /// By tenant namespace.
    providers: Mutex<HashMap<String, Known>>,
}

/// What each step of a pass over a tenant namespace needs.
struct Peering<'a> {
    pass: &'a Pass,
    provider: &'a str,
    keys: &'a KeyPair,
    /// A digest of the public key.
    key_mark: &'a str,
}

impl Consumer {
    /// Runs until the task is dropped.
    pub fn start(operator: &Operator, id: &str, settings: Arc<Settings>, ends: &Expiries) -> Task {
        let queue = Queue::default();
        let consumer = Arc::new(Self {
            secrets: follow(operator, &queue, PEER),
            records: follow(operator, &queue, RECORD_LABEL),
            identities: follow(operator, &queue, ""),
            slices: follow(operator, &queue, ORIGINALS),
            renews: follow(operator, &queue, ORIGINALS),
            maps: OnceLock::new(),
            journal: Journal::new(operator, "consumer", ends),
            operator: operator.clone(),
            id: id.to_owned(),
            settings,
            queue,
            checks: Queue::default(),
            providers: Mutex::default(),
        });
        let metrics =
            ["peering-consumer", "peering-health"].map(|it| operator.metrics.reconciles(it));
        spawn(async move {
            let [passes, checks] = metrics;
            futures::join!(
                consumer.queue.run(passes, WIDTH, |key| consumer.clone().pass(key)),
                consumer.checks.run(checks, WIDTH, |key| consumer.clone().check_health(key)),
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

    async fn pass(self: Arc<Self>, key: Key) -> Action {
        let pass = self.journal.open(key);
        let outcome = self.tend(&pass).await;
        self.journal.close(pass, outcome).await
    }

    async fn tend(&self, pass: &Pass) -> Result<(), Blocked> {
        let hub = &self.operator.hub;
        let found =
            hub.get::<Namespace>(&Key::cluster_scoped(&pass.namespace)).await.map_err(raced)?;
        let found = found.filter(|namespace| namespace.metadata.deletion_timestamp.is_none());
        let Some((namespace, provider)) =
            found.as_ref().and_then(|it| Some((it, names::peer_of(it)?)))
        else {
            self.providers.lock().remove(&pass.namespace);
            return if found.is_some() { self.refuse_all(pass) } else { Ok(()) };
        };
        let keys = own::keys(&self.operator, self.settings.key_type).await?;
        let key_mark = &Digest::of(keys.public().pem().as_bytes()).short();
        let with = &Peering { pass, provider, keys: &keys, key_mark };

        for nonce in self.secrets_with(pass, provider, (SIGNED_NONCE_LABEL, "true"))? {
            pass.note(&*nonce, self.sign_nonce(with, &nonce).await);
        }
        let identities = pass.list(&self.identities)?;
        for identity in &identities {
            pass.note(&**identity, self.yield_kubeconfig(with, identity).await);
        }
        let slices = originals(with, &self.slices)?;
        let completing = slices.iter().map(|slice| {
            async move { _ = pass.note(&**slice, self.complete(with, slice).await) }.boxed()
        });
        together(completing.collect()).await;

        let link = self.connect(with, namespace)?;
        for identity in pass.list(&self.identities)? {
            if identity.spec.type_ == Some(IdentityType::ControlPlane) && identity.status.is_some()
            {
                let link = link.as_ref().map(|(_, link)| &**link);
                pass.note(&*identity, self.renew(with, &identity, link).await);
            }
        }
        match &link {
            Some((credential, link)) => {
                pass.note(
                    &**credential,
                    self.sync(with, &self.slices, link, &link.slices, identities::has_request)
                        .await,
                );
                pass.note(
                    &**credential,
                    self.sync(with, &self.renews, link, &link.renews, |_| true).await,
                );
                if let Some(maps) = self.maps.get() {
                    pass.note(
                        &**credential,
                        self.sync(with, maps, link, &link.maps, |_| true).await,
                    );
                }
            }
            None => {
                let message = format!(
                    "there is no usable credential for {provider}; see `lanyard peering status`"
                );
                let problem = Problem::new(Reason::CredentialUnavailable, message);
                slices.iter().for_each(|slice| pass.blame(&**slice, problem.clone()));
            }
        }

        let slices = originals(with, &self.slices)?;
        let identifying = slices.iter().map(|slice| {
            async move { _ = pass.note(&**slice, self.identify(with, slice).await) }.boxed()
        });
        together(identifying.collect()).await;
        Ok(())
    }

    async fn sync<K: Replicated>(
        &self,
        with: &Peering<'_>,
        local: &Cache<Replica<K>>,
        link: &Link,
        copies: &Copies<K>,
        ready: fn(&Replica<K>) -> bool,
    ) -> Result<(), Blocked> {
        let originals = originals(with, local)?;
        if copies.get().is_none()
            && originals.is_empty()
            && self.recorded::<K>(with.pass)?.is_empty()
        {
            return Ok(());
        }
        let sides = Sides { local, remote: link.follow(copies), link };
        self.replicate(with.pass, &sides, &originals, ready).await
    }

    fn secrets_with(
        &self,
        pass: &Pass,
        peer: &str,
        (key, value): (&str, &str),
    ) -> Result<Vec<Arc<Secret>>, Blocked> {
        let mut secrets = pass.list(&self.secrets)?;
        secrets.retain(|secret| names::label(&**secret, key) == Some(value));
        secrets.retain(|secret| is_for(pass, &**secret, PEER, peer));
        Ok(secrets)
    }

    /// Namespaces are not watched, so one whose labels come late is looked at again.
    fn refuse_all(&self, pass: &Pass) -> Result<(), Blocked> {
        fn refuse(pass: &Pass, object: &impl Kind) {
            let message = format!(
                "its namespace is no tenant namespace; label that {}=true and {PEER}=<provider's ID>",
                names::TENANT_NAMESPACE
            );
            pass.blame(object, Problem::new(Reason::InvalidTenant, message));
            pass.again(Action::Retry);
        }
        let ours = |it: &&Arc<Secret>| {
            [IDENTITY_TYPE, SIGNED_NONCE_LABEL].iter().any(|key| it.labels().contains_key(*key))
        };
        pass.list(&self.secrets)?.iter().filter(ours).for_each(|it| refuse(pass, &**it));
        pass.list(&self.identities)?.iter().for_each(|it| refuse(pass, &**it));
        pass.list(&self.slices)?.iter().for_each(|it| refuse(pass, &**it));
        Ok(())
    }
}

fn follow<K: Kind>(operator: &Operator, queue: &Queue<Key>, labels: &str) -> Cache<K> {
    let cache = Cache::start(Watch { labels, ..operator.watch(operator.scope.watch.clone()) });
    wake(&cache, queue, K::namespace);
    cache
}

fn originals<K: Replicated>(
    with: &Peering,
    cache: &Cache<Replica<K>>,
) -> Result<Vec<Arc<Replica<K>>>, Blocked> {
    let mut objects = with.pass.list(cache)?;
    objects.retain(|object| is_for(with.pass, &**object, REMOTE_ID, with.provider));
    Ok(objects)
}

/// Whether an object's `label` names the peer of its namespace. If not, it is told.
fn is_for(pass: &Pass, object: &impl Kind, label: &str, peer: &str) -> bool {
    let fits = names::label(object, label) == Some(peer);
    if !fits {
        let message = format!("its namespace is for {peer}, so it needs the label {label}={peer}");
        pass.blame(object, Problem::new(Reason::InvalidTenant, message));
    }
    fits
}
