//! The consumer: proves this cluster's key, asks providers for slices, and keeps the credentials.
//!
//! A kubeconfig holds the cluster's key, so nothing is done outside a tenant namespace, which only
//! an administrator can label.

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
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::{Resource, ResourceExt};
use lanyard_api::liqo::{Identity, IdentityType};
use lanyard_runtime::mirror::Watch;
use lanyard_runtime::{
    Blocked, Key, Kind, Mirror, Next, Operator, Problem, Queue, Reason, Task, spawn,
};
use parking_lot::Mutex;

use self::link::{Copies, Link};
use self::profile::Known;
use self::replica::{NamespaceMaps, Renews, Replica, Replicated, Slices};
use self::replicator::Sides;
use crate::crypto::KeyPair;
use crate::names::{self, IDENTITY_TYPE, PEER, RECORD_LABEL, REMOTE_ID, SIGNED_NONCE_LABEL};
use crate::pass::{Expiries, Journal, Pass, raced, together, wake};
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
    secrets: Mirror<Secret>,
    records: Mirror<ConfigMap>,
    identities: Mirror<Identity>,
    slices: Mirror<Replica<Slices>>,
    renews: Mirror<Replica<Renews>>,
    /// Watched only where Liqo's offloading has installed the kind.
    maps: OnceLock<Mirror<Replica<NamespaceMaps>>>,
    /// By tenant namespace.
    providers: Mutex<HashMap<String, Known>>,
}

/// What each step of a pass over a tenant namespace needs.
struct Peering<'a> {
    pass: &'a Pass,
    provider: &'a str,
    keys: &'a KeyPair,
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
        let metrics = ["peering-consumer", "peering-health"].map(|it| operator.metrics.passes(it));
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

    async fn pass(self: Arc<Self>, key: Key) -> Next {
        let pass = Pass::over(key);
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
        let with = &Peering { pass, provider, keys: &keys };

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
        local: &Mirror<Replica<K>>,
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

    /// The credential Secret and its link, which is made anew when the Secret has changed.
    fn connect(
        &self,
        with: &Peering,
        namespace: &Namespace,
    ) -> Result<Option<(Arc<Secret>, Arc<Link>)>, Blocked> {
        let Peering { pass, provider, .. } = *with;
        let secrets = self.secrets_with(pass, provider, (IDENTITY_TYPE, "ControlPlane"))?;
        let duplicate = |of: &str| {
            Problem::new(
                Reason::SecretConflict,
                format!("{of} is the credential for {provider}; keep one"),
            )
        };
        let mut providers = self.providers.lock();
        let rival = providers
            .iter()
            .find(|(at, it)| **at != pass.namespace && it.id == provider && it.link.is_ok());
        let before = providers.get(&pass.namespace).map(|known| known.link.clone());
        let link = match (secrets.first(), rival, &before) {
            (None, ..) => {
                Err(Problem::new(Reason::CredentialUnavailable, "it has no credential Secret"))
            }
            (_, Some((at, _)), _) => {
                pass.again(Next::Retry);
                Err(duplicate(&format!("a Secret in {at}")))
            }
            (Some(secret), _, Some(Ok(link))) if link.is_from(provider, secret) => Ok(link.clone()),
            (Some(secret), ..) => {
                Link::new(&self.operator, (&self.id, provider), secret, &self.queue).map(Arc::new)
            }
        };
        let identity = |link: &Result<Arc<Link>, Problem>| {
            link.as_ref().map(Arc::as_ptr).map_err(Problem::clone)
        };
        if before.as_ref().map(identity) != Some(identity(&link)) {
            self.checks.push(Key::cluster_scoped(&pass.namespace));
        }
        let known =
            Known { id: provider.to_owned(), namespace: namespace.clone(), link: link.clone() };
        providers.insert(pass.namespace.clone(), known);

        let Some((secret, extras)) = secrets.split_first() else { return Ok(None) };
        extras
            .iter()
            .for_each(|it| pass.blame(&**it, duplicate(&format!("Secret {}", secret.name_any()))));
        let Some(link) = pass.note(&**secret, link.map_err(Blocked::By)) else { return Ok(None) };
        link.follow(&link.slices);
        mind_expiry(with, secret, &link);
        Ok(Some((secret.clone(), link)))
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
            pass.again(Next::Retry);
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

fn follow<K: Kind>(operator: &Operator, queue: &Queue<Key>, labels: &str) -> Mirror<K> {
    let mirror = Mirror::start(Watch { labels, ..operator.watch(operator.scope.watch.clone()) });
    wake(&mirror, queue, K::namespace);
    mirror
}

fn originals<K: Replicated>(
    with: &Peering,
    mirror: &Mirror<Replica<K>>,
) -> Result<Vec<Arc<Replica<K>>>, Blocked> {
    let mut objects = with.pass.list(mirror)?;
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

/// An older provider never renews, and nobody renews a credential that came from elsewhere.
fn mind_expiry(with: &Peering, secret: &Secret, link: &Link) {
    let Some(end) = link.expires else { return };
    with.pass.expires(with.provider, end);
    let left = |at: Timestamp| Duration::try_from(at.duration_since(Timestamp::now())).ok();
    let fix = "replace it, or run `lanyard peering establish` again";
    let problem = match (left(end), link.overdue.map(left)) {
        (None, _) => Problem::new(Reason::CredentialExpired, format!("it expired at {end}; {fix}")),
        (Some(left), Some(None)) => {
            with.pass.again(Next::After(left));
            Problem::new(
                Reason::CredentialExpiring,
                format!("it ends at {end}, and has not been renewed; {fix}"),
            )
        }
        (Some(left), overdue) => {
            return with.pass.again(Next::After(overdue.flatten().unwrap_or(left)));
        }
    };
    with.pass.blame(secret, problem);
}
