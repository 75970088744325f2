//! What adding a cluster makes on each side, and what it must not touch. Nothing here does I/O.
//!
//! ```text
//! the hub: an Entry                       the cluster: an Account
//!   ClusterProfile (inventory)              ServiceAccount and admission policies
//!   credential Secret  ---- token of ---->  RoleBindings in each listed namespace
//!                                           ClusterRoleBindings, with --all-namespaces
//! ```
//!
//! An instance has one account on a cluster, so a cluster can be in only one of its entries: two
//! would narrow and revoke each other.

mod account;
mod record;
mod request;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use account::{
    ACCESS_NAMESPACE, ARGO_RESTARTS_ROLE, Account, DELIVERY_ROLE, NAMESPACES_ROLE, RESTARTS_ROLE,
    RemotePermissions, access_namespace, parse_namespace,
};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding};
use kube::ResourceExt;
use lanyard_api::multicluster::{ClusterProfile, ClusterProfileStatus, Endpoint};
pub use record::EnrolmentRecord;
pub use request::{EnrolmentRequest, ServerChoice};

use crate::advice::Advice;
pub use crate::entry::{Entry, MANAGER};
use crate::location::same_address;
use crate::route::{CredentialKind, Route};
pub use crate::validate::{
    ValidationError, check_endpoint, parse_label, parse_label_key, parse_name,
};

/// What `--all-namespaces` gives away, for the administrator who passes it.
pub const ALL_NAMESPACES_EXPOSURE: &str = "\
The account is bound in all namespaces, kube-system and later ones included. Whoever has its
token, or controls the hub's operator, can read, change and delete every Secret on this cluster.
It cannot mint tokens, but it can read those that Secrets hold already, and they may be an
administrator's. Grants on the hub alone decide which teams reach this cluster, each in the
namespace that has its name.";

const DEFAULT_LIFETIME: Duration = Duration::from_hours(30 * 24);

/// One cluster, as an administrator asks for it.
#[derive(Clone, Debug)]
pub struct Enrolment {
    /// The names of its objects on the hub.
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
    /// Whether it may in all others too. The listed ones keep their own bindings, so that they go on
    /// working when this is turned off.
    pub all_namespaces: bool,
    /// Whether it may restart workloads there too.
    pub allow_restarts: bool,
    /// Whether SyncedSecrets may take over Secrets that exist there.
    pub allow_adoption: bool,
    /// The profile's labels.
    pub labels: BTreeMap<String, String>,
    /// The lifetime to ask its tokens for.
    pub token_lifetime: Duration,
}

impl Enrolment {
    /// A cluster with the default settings, which allow nothing.
    pub fn new(entry: Entry, account: Account, endpoint: Endpoint) -> Self {
        Self {
            entry,
            account,
            cluster_id: None,
            endpoint,
            namespaces: BTreeSet::new(),
            all_namespaces: false,
            allow_restarts: false,
            allow_adoption: false,
            labels: BTreeMap::new(),
            token_lifetime: DEFAULT_LIFETIME,
        }
    }

    /// The cluster as it will be once `request` is carried out.
    ///
    /// `self` is the cluster as the administrator's kubeconfig shows it, with the labels that it has
    /// and the defaults for all else. `stored` is the hub's record of it.
    pub fn amended(
        self,
        request: &EnrolmentRequest,
        stored: Option<&EnrolmentRecord>,
    ) -> Result<Self, ValidationError> {
        let endpoint = match (&request.server, stored) {
            (ServerChoice::Given(server), _) => {
                Endpoint { server: server.clone(), ..self.endpoint }
            }
            // This administrator uses another address than the operator, so the CA and the proxy in
            // the kubeconfig may not be the operator's either.
            (ServerChoice::Keep, Some(stored))
                if !same_address(&stored.endpoint, &self.endpoint) =>
            {
                if !stored.may_be_for(self.cluster_id.as_deref(), &self.endpoint) {
                    return Err(ValidationError::new(
                        format!(
                            "{} is another cluster, at {}",
                            stored.profile, stored.endpoint.server
                        ),
                        "pass its kubeconfig or choose another name. If it was rebuilt, pass --server too",
                    ));
                }
                stored.endpoint.clone()
            }
            _ => self.endpoint,
        };
        let mut labels = self.labels;
        request.relabel(&mut labels);
        // `--print` does not call the cluster, so the recorded ID has to serve.
        let same_cluster = stored.filter(|record| record.may_be_for(None, &endpoint));
        let recorded_id = same_cluster.and_then(|record| record.cluster_id.clone());
        let all_namespaces = request.all_namespaces.or(stored.map(|record| record.all_namespaces));
        let allow_restarts = request.allow_restarts.or(stored.map(|record| record.allow_restarts));
        let allow_adoption = request.allow_adoption.or(stored.map(|record| record.allow_adoption));
        let lifetime = request.token_lifetime.or(stored.and_then(|record| record.token_lifetime));
        Ok(Self {
            endpoint,
            labels,
            namespaces: request.rebind(stored.iter().flat_map(|record| record.namespaces.clone())),
            cluster_id: self.cluster_id.or(recorded_id),
            all_namespaces: all_namespaces.unwrap_or(self.all_namespaces),
            allow_restarts: allow_restarts.unwrap_or(self.allow_restarts),
            allow_adoption: allow_adoption.unwrap_or(self.allow_adoption),
            token_lifetime: lifetime.unwrap_or(self.token_lifetime),
            ..self
        })
    }

    /// The route by which the operator will reach the cluster.
    pub fn route(&self) -> Route {
        Route {
            endpoint: self.endpoint.clone(),
            credential: self.entry.credential().name,
            kind: CredentialKind::Token,
        }
    }

    /// The ClusterRoles that the account gets.
    pub fn roles(&self, permissions: &RemotePermissions) -> Vec<ClusterRole> {
        let roles = [
            (DELIVERY_ROLE, &permissions.delivery, true),
            (RESTARTS_ROLE, &permissions.restarts, self.allow_restarts),
            (ARGO_RESTARTS_ROLE, &permissions.argo_restarts, self.allow_restarts),
            (NAMESPACES_ROLE, &permissions.namespaces, self.all_namespaces),
        ];
        let given = roles.into_iter().filter(|(_, _, is_given)| *is_given);
        given.map(|(name, rules, _)| account::shared_role(name, rules)).collect()
    }

    /// The bindings of those roles in each listed namespace.
    pub fn bindings(&self) -> Vec<RoleBinding> {
        let bind = |role| {
            self.namespaces.iter().map(move |namespace| self.account.binding(role, namespace))
        };
        self.team_roles().into_iter().flat_map(bind).collect()
    }

    /// Their bindings in all namespaces, if that is asked for.
    pub fn cluster_bindings(&self) -> Vec<ClusterRoleBinding> {
        if !self.all_namespaces {
            return Vec::new();
        }
        let roles = self.team_roles().into_iter().chain([NAMESPACES_ROLE]);
        roles.map(|role| self.account.cluster_binding(role)).collect()
    }

    /// The roles that the account needs in a team's namespace.
    fn team_roles(&self) -> Vec<&'static str> {
        match self.allow_restarts {
            true => vec![DELIVERY_ROLE, RESTARTS_ROLE, ARGO_RESTARTS_ROLE],
            false => vec![DELIVERY_ROLE],
        }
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
    pub fn credential_over(&self, mut found: Secret, request: &EnrolmentRequest) -> Secret {
        request.relabel(found.labels_mut());
        let bound = crate::credential::bound_namespaces(found.annotations());
        let namespaces = request.rebind(bound.into_iter().chain(self.namespaces.clone()));
        EnrolmentRecord { namespaces, ..self.record() }.write(&mut found);
        found
    }

    fn record(&self) -> EnrolmentRecord {
        EnrolmentRecord {
            profile: self.entry.profile.clone(),
            account: self.account.clone(),
            cluster_id: self.cluster_id.clone(),
            endpoint: self.endpoint.clone(),
            namespaces: self.namespaces.clone(),
            all_namespaces: self.all_namespaces,
            allow_restarts: self.allow_restarts,
            allow_adoption: self.allow_adoption,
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
    pub fn check_against(
        &self,
        stored: &EnrolmentRecord,
        hub_flags: &[String],
    ) -> Result<(), ValidationError> {
        let EnrolmentRecord { profile, account, endpoint, .. } = stored;
        let server = &endpoint.server;
        let (cause, fix) = if *profile != self.entry.profile {
            if !stored.location().is_same_cluster(&self.record().location()) {
                return Ok(());
            } else if self.cluster_id.is_some() && self.cluster_id == stored.cluster_id {
                (format!("this cluster was added as {profile}"), "use that name")
            } else {
                // Only the address matches, and a mistyped one is likelier than a rebuilt cluster.
                (
                    format!("the cluster at {server} was added as {profile}"),
                    "correct the address, in --server or the kubeconfig. If you do mean that \
                     cluster, use that name",
                )
            }
        } else if !stored.may_be_for(self.cluster_id.as_deref(), &self.endpoint) {
            (format!("{profile} is another cluster, at {server}"), "choose another name")
        } else if *account != self.account {
            (format!("{profile} was added with the account {account}"), "pass the same --hub-id")
        } else {
            return Ok(());
        };
        let entry = Entry { profile: profile.clone(), ..self.entry.clone() };
        let advice = Advice::new(entry, None, None).on_hub(hub_flags.to_vec());
        let remove = advice.command("remove", &["--keep-copies"]);
        Err(ValidationError::new(cause, format!("{fix}, or first run {remove}")))
    }
}

#[cfg(test)]
mod tests;
