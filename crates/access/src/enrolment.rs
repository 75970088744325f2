//! What adding a cluster makes on each side, and what it must not touch. Nothing here does I/O.
//!
//! ```text
//! the hub: an Entry                       the cluster: an Account
//!   ClusterProfile (inventory)              ServiceAccount and admission policies
//!   credential Secret  ---- token of ---->  RoleBindings in each listed namespace
//! ```
//!
//! An instance has one account on a cluster, so a cluster can be in only one of its entries: two
//! would narrow and revoke each other.

mod account;
mod entry;
mod request;
mod stored;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use account::{
    ACCESS_NAMESPACE, Account, DELIVERY_ROLE, RESTARTS_ROLE, access_namespace, delivery_role,
    restarts_role,
};
pub use entry::{Entry, MANAGER};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::{ClusterRole, RoleBinding};
use kube::ResourceExt;
use lanyard_api::GROUP;
use lanyard_api::multicluster::{ClusterProfile, ClusterProfileStatus, Endpoint, MANAGER_LABEL};
use lanyard_runtime::names::{DNS_LABEL_RULE, is_dns_label, is_label_value, is_metadata_key};
pub use request::{Request, Server};
pub use stored::Stored;
pub(crate) use stored::cluster_id;
use url::Url;

use crate::{Advice, Reader, Route};

/// Something that must not be done, with what to do instead.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

/// One cluster, as an administrator asks for it.
#[derive(Clone, Debug)]
pub struct Enrolment {
    /// Its place on the hub.
    pub entry: Entry,
    /// The instance's identity on it.
    pub account: Account,
    /// The UID of its `kube-system`, which tells it apart under any address. Unknown if the
    /// cluster has not been called.
    pub cluster_id: Option<String>,
    /// How the operator reaches it.
    pub endpoint: Endpoint,
    /// Where the account may manage Secrets.
    pub namespaces: BTreeSet<String>,
    /// Whether it may restart workloads there too.
    pub allow_restarts: bool,
    /// The profile's labels.
    pub labels: BTreeMap<String, String>,
    /// The lifetime to ask its tokens for.
    pub token_lifetime: Duration,
}

impl Enrolment {
    /// The way that the operator will take.
    pub fn route(&self) -> Route {
        Route {
            endpoint: self.endpoint.clone(),
            credential: self.entry.credential().name,
            reader: Reader::Token,
        }
    }

    /// The ClusterRoles that the account gets.
    pub fn roles(&self) -> Vec<ClusterRole> {
        let restarts = self.allow_restarts.then(account::restarts_role);
        [account::delivery_role()].into_iter().chain(restarts).collect()
    }

    /// The binding of each of those roles in each namespace.
    pub fn bindings(&self) -> Vec<RoleBinding> {
        let bind = |role: ClusterRole| {
            self.namespaces.iter().map(move |it| self.account.binding(&role.name_any(), it))
        };
        self.roles().into_iter().flat_map(bind).collect()
    }

    /// The credential Secret without the fields that renewal rewrites, so that Git can carry it.
    pub fn credential(&self) -> Secret {
        let metadata = self.entry.metadata(&self.entry.credential());
        let mut secret = Secret { metadata, ..Default::default() };
        // The operator publishes the profile's labels from here.
        secret.labels_mut().extend(self.labels.clone());
        self.record().write(&mut secret);
        secret
    }

    /// `found`, the credential Secret as it is now, with what `request` changes. Labels and
    /// namespaces that somebody else has added since this enrolment was made stay.
    pub fn credential_over(&self, mut found: Secret, request: &Request) -> Secret {
        request.relabel(found.labels_mut());
        let bound = crate::credential::bound_namespaces(found.annotations());
        let namespaces = request.rebind(bound.into_iter().chain(self.namespaces.clone()));
        Stored { namespaces, ..self.record() }.write(&mut found);
        found
    }

    fn record(&self) -> Stored {
        Stored {
            profile: self.entry.profile.clone(),
            account: self.account.clone(),
            cluster_id: self.cluster_id.clone(),
            endpoint: self.endpoint.clone(),
            namespaces: self.namespaces.clone(),
            allow_restarts: self.allow_restarts,
            token_lifetime: Some(self.token_lifetime),
        }
    }

    /// The profile, without its status.
    pub fn profile(&self) -> ClusterProfile {
        let mut profile = self.entry.new_profile();
        profile.labels_mut().extend(self.labels.clone());
        profile
    }

    /// `status` with this enrolment's access provider, and all else as it was.
    pub fn status(&self, status: ClusterProfileStatus) -> ClusterProfileStatus {
        self.route().offered_in(status)
    }

    /// Refuses a second name for a cluster, and a second cluster for a name.
    ///
    /// A cluster that has moved keeps its ID and one that was rebuilt keeps its address, so either
    /// may be added again. `hub_flags` go into the command that a refusal advises.
    pub fn check_against(&self, stored: &Stored, hub_flags: &[String]) -> Result<(), Refusal> {
        let Stored { profile, account, endpoint, .. } = stored;
        let same_cluster = stored.location().is_same_cluster(&self.record().location());
        let conflict = if *profile != self.entry.profile {
            let same_id = self.cluster_id.is_some() && self.cluster_id == stored.cluster_id;
            same_cluster.then(|| match same_id {
                true => format!("this cluster was added as {profile}; use that name"),
                // Only the address matches, and a mistyped one is likelier than a rebuilt cluster.
                false => format!(
                    "the cluster at {} was added as {profile}; correct the address, in --server or \
                     the kubeconfig. If you do mean that cluster, use that name",
                    endpoint.server
                ),
            })
        } else if !stored.may_be_for(self.cluster_id.as_deref(), &self.endpoint) {
            Some(format!(
                "{profile} is another cluster, at {}; choose another name",
                endpoint.server
            ))
        } else {
            (*account != self.account).then(|| {
                format!("{profile} was added with the account {account}; pass the same --hub-id")
            })
        };
        conflict.map_or(Ok(()), |conflict| {
            let entry = Entry { profile: profile.clone(), ..self.entry.clone() };
            let advice = Advice::new(entry, None, None).on_hub(hub_flags.to_vec());
            let remove = advice.command("remove", &["--keep-copies"]);
            Err(Refusal(format!("{conflict}, or first run {remove}")))
        })
    }
}

/// Reads a cluster's name, which must suit both an object and a label.
pub fn parse_name(text: &str) -> Result<String, Refusal> {
    ensure(is_dns_label(text), DNS_LABEL_RULE)?;
    Ok(text.to_owned())
}

/// Reads the name of a namespace in which to manage Secrets.
pub fn parse_namespace(text: &str) -> Result<String, Refusal> {
    let name = parse_name(text.trim())?;
    ensure(
        name != ACCESS_NAMESPACE,
        "that namespace holds the accounts of all hubs; leave it out",
    )?;
    Ok(name)
}

/// Reads a profile's label from `key=value`.
pub fn parse_label(text: &str) -> Result<(String, String), Refusal> {
    let pair = text.split_once('=');
    let pair = pair.filter(|(key, value)| is_metadata_key(key) && is_label_value(value));
    let (key, value) = pair.ok_or_else(|| {
        Refusal("write key=value, each of at most 63 letters, digits, '-', '_' and '.'".to_owned())
    })?;
    Ok((parse_label_key(key)?, value.to_owned()))
}

/// Reads the key of a profile's label.
pub fn parse_label_key(key: &str) -> Result<String, Refusal> {
    ensure(is_metadata_key(key), "write the label's key alone, such as env")?;
    let ours =
        key == MANAGER_LABEL || key.split_once('/').is_some_and(|(prefix, _)| prefix == GROUP);
    ensure(!ours, "that label is Lanyard's own; choose another key")?;
    Ok(key.to_owned())
}

/// Refuses an endpoint that would expose a token, or whose profile would expose a password.
pub fn check_endpoint(endpoint: &Endpoint) -> Result<(), Refusal> {
    let plain = |text: &str, schemes: &[&str]| {
        Url::parse(text).is_ok_and(|url| {
            let extras =
                !url.username().is_empty() || url.password().is_some() || url.query().is_some();
            schemes.contains(&url.scheme()) && !extras
        })
    };
    ensure(
        plain(&endpoint.server, &["https"]),
        "the server must be an https URL with no user and no query",
    )?;
    ensure(
        endpoint.insecure_skip_tls_verify != Some(true),
        "insecure-skip-tls-verify would let anyone take the token; give certificate-authority instead",
    )?;
    ensure(
        endpoint.proxy_url.as_ref().is_none_or(|url| plain(url, &["http", "https", "socks5"])),
        "proxy-url is published in the profile, so it must be an http, https or socks5 URL with \
         no user and no query",
    )
}

fn ensure(holds: bool, message: impl Into<String>) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal(message.into())) }
}

#[cfg(test)]
mod tests;
