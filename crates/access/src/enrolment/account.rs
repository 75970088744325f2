//! An instance's identity on an added cluster, and its permissions there.

use std::fmt;

use k8s_openapi::api::core::v1::{Namespace, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::{
    ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef, Subject,
};
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use lanyard_authority::admission::{Policy, no_minting_secrets, quote, require};
use lanyard_runtime::Key;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::names::{account_user, is_dns_subdomain};
use lanyard_runtime::permissions::rule;

use crate::credential::ACCOUNT_ANNOTATION;
use crate::restart_policy::only_restarts;
use crate::validate::{ValidationError, parse_name};

/// The namespace that holds every hub's account.
pub const ACCESS_NAMESPACE: &str = "lanyard-access";

/// The ClusterRole that delivery needs. Its name is fixed, so that a team can be bound from Git.
pub const DELIVERY_ROLE: &str = "lanyard-delivery";

/// The ClusterRole that restarts need. Its name is fixed for the same reason.
pub const RESTARTS_ROLE: &str = "lanyard-restarts";

/// The ClusterRole that restarts of Argo Rollouts need. It is apart from [`RESTARTS_ROLE`], which other
/// hubs' accounts may hold under an earlier policy that does not limit what they change in a Rollout.
pub const ARGO_RESTARTS_ROLE: &str = "lanyard-argo-restarts";

/// The ClusterRole that namespace selectors need. Only `--all-namespaces` binds it.
pub const NAMESPACES_ROLE: &str = "lanyard-namespaces";

/// Marks what `cluster add` made, with a digest of the account's name or with [`SHARED`]. The
/// labels of `install` are avoided: the cluster may be a hub too, which prunes by them.
const OWNER_LABEL: &str = "lanyard.dev/enrolment";
const SHARED: &str = "shared";

/// What the module that delivers Secrets needs on a cluster.
#[derive(Clone, Debug, Default)]
pub struct RemotePermissions {
    /// The rules of [`DELIVERY_ROLE`].
    pub delivery: Vec<PolicyRule>,
    /// The rules of [`RESTARTS_ROLE`].
    pub restarts: Vec<PolicyRule>,
    /// The rules of [`ARGO_RESTARTS_ROLE`].
    pub argo_restarts: Vec<PolicyRule>,
    /// The rules of [`NAMESPACES_ROLE`].
    pub namespaces: Vec<PolicyRule>,
}

/// The ServiceAccount of one instance of one hub.
#[derive(Clone, Debug, PartialEq)]
pub struct Account {
    pub(super) name: String,
}

impl Account {
    /// The account of `instance` on the hub `hub_id`. Neither holds a dot, so no two pairs clash.
    pub fn new(instance: &str, hub_id: &str) -> Self {
        Self { name: format!("{instance}.{hub_id}") }
    }

    /// The account whose token a credential Secret says that it holds.
    pub fn named_in(secret: &Secret) -> Option<Self> {
        let name = secret.annotations().get(ACCOUNT_ANNOTATION)?;
        is_dns_subdomain(name).then(|| Self { name: name.clone() })
    }

    /// The ID that the hub had when the account was made.
    pub fn hub_id(&self) -> Option<&str> {
        Some(self.name.split_once('.')?.1)
    }

    /// Where the ServiceAccount is.
    pub fn key(&self) -> Key {
        Key::new(ACCESS_NAMESPACE, &self.name)
    }

    /// The label selector of everything made for this account.
    pub fn selector(&self) -> String {
        format!("{OWNER_LABEL}={}", self.mark())
    }

    /// The ServiceAccount to apply. No pod runs as it.
    pub fn service_account(&self) -> ServiceAccount {
        ServiceAccount {
            metadata: marked(&self.key(), self.mark()),
            automount_service_account_token: Some(false),
            ..Default::default()
        }
    }

    /// The policy that keeps the permission to write Secrets from yielding other accounts' tokens. It
    /// holds in every namespace, however the account is bound.
    pub fn delivery_policy(&self) -> Policy {
        self.policy(DELIVERY_ROLE, only_delivery)
    }

    /// Every policy that limits it. Each is needed even where its role is not bound, since a
    /// binding may come from Git at any time.
    pub fn policies(&self) -> [Policy; 2] {
        [self.policy(RESTARTS_ROLE, only_restarts), self.delivery_policy()]
    }

    /// The permissions to delete itself and to get its own tokens, by which a token can revoke or renew
    /// itself.
    pub fn revocation(&self) -> (Role, RoleBinding) {
        let key = Key::new(ACCESS_NAMESPACE, self.named_for("lanyard-revocation"));
        let on_itself = |resource, verb| PolicyRule {
            resource_names: Some(vec![self.name.clone()]),
            ..rule("", resource, &[verb])
        };
        let rules = vec![
            on_itself("serviceaccounts", "delete"),
            on_itself("serviceaccounts/token", "create"),
        ];
        let role = Role { metadata: marked(&key, self.mark()), rules: Some(rules) };
        (role, self.binding_to::<Role>(&key, &key.name))
    }

    /// The binding of one of the fixed ClusterRoles in `namespace`.
    pub fn binding(&self, cluster_role: &str, namespace: &str) -> RoleBinding {
        let key = Key::new(namespace, self.named_for(cluster_role));
        self.binding_to::<ClusterRole>(&key, cluster_role)
    }

    /// The binding of one of the fixed ClusterRoles in all namespaces.
    pub fn cluster_binding(&self, cluster_role: &str) -> ClusterRoleBinding {
        let key = Key::cluster_scoped(self.named_for(cluster_role));
        let RoleBinding { metadata, role_ref, subjects } =
            self.binding_to::<ClusterRole>(&key, cluster_role);
        ClusterRoleBinding { metadata, role_ref, subjects }
    }

    /// Whether `cluster add` made `binding`. A copy under another name, labels and all, is not.
    pub fn made(&self, binding: &RoleBinding) -> bool {
        self.is_own_binding(binding, &binding.role_ref)
    }

    /// [`Account::made`] for a binding in all namespaces.
    pub fn made_cluster_wide(&self, binding: &ClusterRoleBinding) -> bool {
        self.is_own_binding(binding, &binding.role_ref)
    }

    fn is_own_binding(&self, binding: &impl Resource, role: &RoleRef) -> bool {
        let named_so = binding.name_any() == self.named_for(&role.name);
        let is_for_teams = role.kind == ClusterRole::kind(&());
        named_so && is_for_teams && binding.labels().get(OWNER_LABEL) == Some(&self.mark())
    }

    /// Whether `existing` bears the owner's mark of `wanted`, and so may be changed or deleted.
    pub fn may_replace<K: Resource>(existing: &K, wanted: &K) -> bool {
        existing.labels().get(OWNER_LABEL) == wanted.labels().get(OWNER_LABEL)
    }

    fn policy(&self, role: &str, limit: fn(&str, &str) -> Policy) -> Policy {
        let user = account_user(ACCESS_NAMESPACE, &self.name);
        let (mut policy, mut binding) = limit(&self.named_for(role), &user);
        policy.labels_mut().insert(OWNER_LABEL.to_owned(), self.mark());
        binding.labels_mut().insert(OWNER_LABEL.to_owned(), self.mark());
        (policy, binding)
    }

    fn binding_to<K: Resource<DynamicType = ()>>(&self, key: &Key, role: &str) -> RoleBinding {
        let subject = Subject {
            kind: ServiceAccount::kind(&()).into(),
            namespace: Some(ACCESS_NAMESPACE.to_owned()),
            name: self.name.clone(),
            api_group: None,
        };
        RoleBinding {
            metadata: marked(key, self.mark()),
            role_ref: RoleRef {
                api_group: K::group(&()).into(),
                kind: K::kind(&()).into(),
                name: role.to_owned(),
            },
            subjects: Some(vec![subject]),
        }
    }

    fn named_for(&self, purpose: &str) -> String {
        format!("{purpose}.{}", self.name)
    }

    /// The name itself can be too long for a label.
    fn mark(&self) -> String {
        Digest::of(self.name.as_bytes()).short()
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key().fmt(f)
    }
}

/// Denies `user` the Secrets that mint tokens, and any Secret in [`ACCESS_NAMESPACE`], which a
/// ClusterRoleBinding cannot leave out.
fn only_delivery(name: &str, user: &str) -> Policy {
    let (mut policy, binding) = no_minting_secrets(name, user);
    let elsewhere = require(
        format!("request.namespace != {}", quote(ACCESS_NAMESPACE)),
        quote(&format!(
            "Lanyard may not write a Secret in {ACCESS_NAMESPACE}, beside its accounts"
        )),
    );
    policy.spec.get_or_insert_default().validations.get_or_insert_default().push(elsewhere);
    (policy, binding)
}

/// Reads the name of a namespace in which to manage Secrets.
pub fn parse_namespace(text: &str) -> Result<String, ValidationError> {
    let name = parse_name(text.trim())?;
    if name == ACCESS_NAMESPACE {
        return Err(ValidationError::new(
            "that namespace holds the accounts of all hubs",
            "leave it out",
        ));
    }
    Ok(name)
}

/// The namespace [`ACCESS_NAMESPACE`].
pub fn access_namespace() -> Namespace {
    let metadata = marked(&Key::cluster_scoped(ACCESS_NAMESPACE), SHARED.to_owned());
    Namespace { metadata, ..Default::default() }
}

/// One of the fixed ClusterRoles. All hubs share them, so a rule that is added to one reaches every
/// account that is bound to it; a new permission needs a new role.
pub(super) fn shared_role(name: &str, rules: &[PolicyRule]) -> ClusterRole {
    let metadata = marked(&Key::cluster_scoped(name), SHARED.to_owned());
    ClusterRole { metadata, rules: Some(rules.to_vec()), aggregation_rule: None }
}

fn marked(key: &Key, mark: String) -> ObjectMeta {
    ObjectMeta { labels: Some([(OWNER_LABEL.to_owned(), mark)].into()), ..key.metadata() }
}
