//! The connection to one provider. A changed credential gives a new one, and deletes nothing.

use std::sync::OnceLock;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::credential::{KUBECONFIG_KEY, value};
use lanyard_access::kubeconfig::StoredContext;
use lanyard_net::Guard;
use lanyard_runtime::cache::Watch;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::names::is_dns_label;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{
    ApiError, Cache, CacheUnavailable, Fault, Key, Kube, Operator, Problem, Queue, Reason, Retry,
};

use super::replica::{NamespaceMaps, Renews, Replica, Replicated, Slices};
use crate::crypto::Certificate;
use crate::names::{ORIGIN_ID, REMOTE_NAMESPACE, REPLICATED};
use crate::step_error::StepError;

/// The copies of one kind, which are watched from when there first is an original.
pub type Copies<K> = OnceLock<Cache<Replica<K>>>;

pub struct ProviderConnection {
    pub kube: Kube,
    /// The tenant namespace on the provider.
    pub namespace: String,
    pub expires: Option<Timestamp>,
    /// When a certificate has a quarter of its life left. Any provider has renewed it by then.
    pub overdue: Option<Timestamp>,
    pub slices: Copies<Slices>,
    pub renews: Copies<Renews>,
    pub maps: Copies<NamespaceMaps>,
    source_digest: Digest,
    operator: Operator,
    provider: String,
    selector: String,
    /// What to requeue when a copy on the provider changes.
    requeue: (Queue<Key>, Key),
}

impl ProviderConnection {
    /// Connects with the kubeconfig in `secret`. The addresses in it must pass the network guard.
    pub fn new(
        operator: &Operator,
        (consumer, provider): (&str, &str),
        secret: &Secret,
        queue: &Queue<Key>,
    ) -> Result<Self, Problem> {
        let namespace =
            secret.annotations().get(REMOTE_NAMESPACE).filter(|name| is_dns_label(name));
        let namespace = namespace.ok_or_else(|| {
            let message = format!(
                "its annotation {REMOTE_NAMESPACE} must name the tenant namespace on the provider"
            );
            Problem::new(Reason::CredentialUnavailable, message)
        })?;
        let stored = StoredContext::read(secret, KUBECONFIG_KEY, None)?;
        let config = stored.config()?;
        let proxy =
            stored.endpoint.proxy_url.as_ref().map(|url| url.replacen("socks5:", "http:", 1));
        for address in proxy.iter().chain([&stored.endpoint.server]) {
            Guard::new(Vec::new())
                .admit(address)
                .map_err(|why| Problem::new(Reason::AddressNotAllowed, why))?;
        }
        let chain = stored
            .credential()
            .certificate
            .as_ref()
            .map(|certificate| certificate.chain.as_bytes());
        let certificate = chain.and_then(|pem| Certificate::parse(pem).ok());
        Ok(Self {
            kube: Kube::new(config).map_err(provider_problem)?.fenced(operator.fence.clone()),
            namespace: namespace.clone(),
            expires: stored.credential().expires,
            overdue: certificate.and_then(|certificate| {
                certificate.not_after.checked_sub(certificate.lifetime() / 4).ok()
            }),
            slices: OnceLock::new(),
            renews: OnceLock::new(),
            maps: OnceLock::new(),
            source_digest: source_digest(provider, secret),
            operator: operator.clone(),
            provider: provider.to_owned(),
            selector: format!("{ORIGIN_ID}={consumer},{REPLICATED}=true"),
            requeue: (queue.clone(), Key::cluster_scoped(Key::of(secret).namespace)),
        })
    }

    /// Whether this connection was made from what `secret` holds now.
    pub fn is_from(&self, provider: &str, secret: &Secret) -> bool {
        self.source_digest == source_digest(provider, secret)
    }

    /// The cache of one kind's copies.
    pub fn follow<'a, K: Replicated>(&self, copies: &'a Copies<K>) -> &'a Cache<Replica<K>> {
        copies.get_or_init(|| {
            let cache = Cache::start(Watch {
                kube: &self.kube,
                cluster: &self.provider,
                labels: &self.selector,
                ..self.operator.watch(Namespaces::one(&self.namespace))
            });
            let (queue, key) = self.requeue.clone();
            cache.listen(move |_| queue.push(key.clone()));
            cache
        })
    }
}

fn source_digest(provider: &str, secret: &Secret) -> Digest {
    let namespace = secret.annotations().get(REMOTE_NAMESPACE).map(String::as_bytes);
    let parts = [Some(provider.as_bytes()), value(secret, KUBECONFIG_KEY), namespace];
    Digest::of_parts(parts.map(Option::unwrap_or_default))
}

/// Why a cache of the provider's objects cannot be used.
pub fn provider_cache_error(unavailable: CacheUnavailable) -> StepError {
    match unavailable {
        CacheUnavailable::Failed(error) | CacheUnavailable::Overdue(error) => {
            provider_problem(error).into()
        }
        CacheUnavailable::Unreadable(object) => {
            object.problem.clone().about("on the provider").into()
        }
        CacheUnavailable::Starting | CacheUnavailable::NotWatched(_) => StepError::Transient,
    }
}

/// A failed call to a provider, as a cause and its fix. Nothing on this cluster changes when the
/// provider recovers, so it is retried.
pub fn provider_problem(error: ApiError) -> Problem {
    let problem = |reason| Problem::new(reason, format!("on the provider, {error}"));
    let problem = match error.fault {
        Fault::Unreachable(_) => problem(Reason::ClusterUnreachable),
        Fault::Unauthenticated => problem(Reason::CredentialRejected)
            .fix("replace it, or run `lanyard peering establish` again"),
        Fault::Forbidden(_) => {
            problem(Reason::Forbidden).fix("the tenant is drained, or is not bound yet")
        }
        Fault::Conflict(_) => problem(Reason::NameConflict),
        _ => problem(Reason::ApiError),
    };
    problem.retry(Retry::Backoff)
}
