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
    ApiError, Blocked, Cache, CacheUnavailable, Fault, Key, Kube, Operator, Problem, Queue, Reason,
};

use super::replica::{NamespaceMaps, Renews, Replica, Replicated, Slices};
use crate::crypto::Certificate;
use crate::names::{ORIGIN_ID, REMOTE_NAMESPACE, REPLICATED};

/// The copies of one kind, which are watched from when there first is an original.
pub type Copies<K> = OnceLock<Cache<Replica<K>>>;

pub struct Link {
    pub kube: Kube,
    /// The tenant namespace on the provider.
    pub namespace: String,
    pub expires: Option<Timestamp>,
    /// When a certificate has a quarter of its life left. Any provider has renewed it by then.
    pub overdue: Option<Timestamp>,
    pub slices: Copies<Slices>,
    pub renews: Copies<Renews>,
    pub maps: Copies<NamespaceMaps>,
    origin: Digest,
    operator: Operator,
    provider: String,
    selector: String,
    /// The pass that a change on the provider calls for.
    wake: (Queue<Key>, Key),
}

impl Link {
    /// A link by the kubeconfig in `secret`, which is not trusted with more than a server's address.
    pub fn new(
        operator: &Operator,
        (consumer, provider): (&str, &str),
        secret: &Secret,
        queue: &Queue<Key>,
    ) -> Result<Self, Problem> {
        let namespace = secret.annotations().get(REMOTE_NAMESPACE).filter(|it| is_dns_label(it));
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
        let chain = stored.credential().certificate.as_ref().map(|it| it.chain.as_bytes());
        let certificate = chain.and_then(|pem| Certificate::parse(pem).ok());
        Ok(Self {
            kube: Kube::new(config).map_err(explain)?.fenced(operator.fence.clone()),
            namespace: namespace.clone(),
            expires: stored.credential().expires,
            overdue: certificate.and_then(|it| it.not_after.checked_sub(it.lifetime() / 4).ok()),
            slices: OnceLock::new(),
            renews: OnceLock::new(),
            maps: OnceLock::new(),
            origin: origin(provider, secret),
            operator: operator.clone(),
            provider: provider.to_owned(),
            selector: format!("{ORIGIN_ID}={consumer},{REPLICATED}=true"),
            wake: (queue.clone(), Key::cluster_scoped(Key::of(secret).namespace)),
        })
    }

    /// Whether `secret` would give this link again.
    pub fn is_from(&self, provider: &str, secret: &Secret) -> bool {
        self.origin == origin(provider, secret)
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
            let (queue, key) = self.wake.clone();
            cache.listen(move |_| queue.push(key.clone()));
            cache
        })
    }
}

fn origin(provider: &str, secret: &Secret) -> Digest {
    let namespace = secret.annotations().get(REMOTE_NAMESPACE).map(String::as_bytes);
    let parts = [Some(provider.as_bytes()), value(secret, KUBECONFIG_KEY), namespace];
    Digest::of_parts(parts.map(Option::unwrap_or_default))
}

/// A gap in what is known of the provider.
pub fn unseen(gap: CacheUnavailable) -> Blocked {
    match gap {
        CacheUnavailable::Failed(error) | CacheUnavailable::Overdue(error) => explain(error).into(),
        CacheUnavailable::Unreadable(object) => {
            object.problem.clone().about("on the provider").into()
        }
        CacheUnavailable::Starting | CacheUnavailable::NotWatched(_) => Blocked::Waiting,
    }
}

/// A failed call to a provider, as a cause and its fix.
pub fn explain(error: ApiError) -> Problem {
    let (reason, fix) = match error.fault {
        Fault::Unreachable(_) => (Reason::ClusterUnreachable, ""),
        Fault::Unauthenticated => {
            (Reason::CredentialRejected, "; replace it, or run `lanyard peering establish` again")
        }
        Fault::Forbidden(_) => (Reason::Forbidden, "; the tenant is drained, or is not bound yet"),
        Fault::Conflict(_) => (Reason::NameConflict, ""),
        _ => (Reason::ApiError, ""),
    };
    Problem::new(reason, format!("on the provider, {error}{fix}"))
}
