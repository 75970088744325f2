//! An instance's identity on an added cluster, and its rights there.

use std::fmt;

use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule, Role, RoleBinding, RoleRef, Subject};
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use lanyard_authority::admission::no_minting_secrets;
use lanyard_runtime::Key;
use lanyard_runtime::digest::Digest;

/// The namespace that holds every hub's account.
pub const ACCESS_NAMESPACE: &str = "lanyard-access";

/// The ClusterRole that delivery needs. Its name is fixed, so that a team can be bound from Git.
pub const DELIVERY_ROLE: &str = "lanyard-delivery";

/// Marks what `cluster add` made, with a digest of the account's name or with [`SHARED`]. The
/// labels of `install` are avoided: the cluster may be a hub too, which prunes by them.
const OWNER_LABEL: &str = "lanyard.dev/enrolment";
const SHARED: &str = "shared";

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

    /// Where the ServiceAccount is.
    pub fn key(&self) -> Key {
        Key::new(ACCESS_NAMESPACE, &self.name)
    }

    /// The label selector of everything made for this account.
    pub fn selector(&self) -> String {
        format!("{OWNER_LABEL}={}", self.mark())
    }

    /// The ServiceAccount.
    pub fn service_account(&self) -> ServiceAccount {
        ServiceAccount {
            metadata: marked(&self.key(), self.mark()),
            automount_service_account_token: Some(false),
            ..Default::default()
        }
    }

    /// The policy that keeps the right to write Secrets from yielding other accounts' tokens.
    pub fn policy(&self) -> (ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding) {
        let user = format!("system:serviceaccount:{ACCESS_NAMESPACE}:{}", self.name);
        let (mut policy, mut binding) = no_minting_secrets(&self.named_for(DELIVERY_ROLE), &user);
        policy.labels_mut().insert(OWNER_LABEL.to_owned(), self.mark());
        binding.labels_mut().insert(OWNER_LABEL.to_owned(), self.mark());
        (policy, binding)
    }

    /// The right to delete itself, by which its token can revoke itself.
    pub fn revocation(&self) -> (Role, RoleBinding) {
        let key = Key::new(ACCESS_NAMESPACE, self.named_for("lanyard-revocation"));
        let rule = PolicyRule {
            resource_names: Some(vec![self.name.clone()]),
            ..rule("serviceaccounts", &["delete"])
        };
        let role = Role { metadata: marked(&key, self.mark()), rules: Some(vec![rule]) };
        (role, self.binding_to::<Role>(&key, &key.name))
    }

    /// The binding of one of the fixed ClusterRoles in `namespace`.
    pub fn binding(&self, cluster_role: &str, namespace: &str) -> RoleBinding {
        let key = Key::new(namespace, self.named_for(cluster_role));
        self.binding_to::<ClusterRole>(&key, cluster_role)
    }

    /// Whether `cluster add` made `binding`. A copy under another name, labels and all, is not.
    pub fn made(&self, binding: &RoleBinding) -> bool {
        let named_so = binding.name_any() == self.named_for(&binding.role_ref.name);
        let is_for_a_team = binding.role_ref.kind == ClusterRole::kind(&());
        named_so && is_for_a_team && binding.labels().get(OWNER_LABEL) == Some(&self.mark())
    }

    /// Whether `existing` bears the owner's mark of `wanted`, and so may be changed or deleted.
    pub fn may_replace<K: Resource>(existing: &K, wanted: &K) -> bool {
        existing.labels().get(OWNER_LABEL) == wanted.labels().get(OWNER_LABEL)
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

/// The namespace [`ACCESS_NAMESPACE`].
pub fn access_namespace() -> Namespace {
    let metadata = marked(&Key::cluster_scoped(ACCESS_NAMESPACE), SHARED.to_owned());
    Namespace { metadata, ..Default::default() }
}

/// The ClusterRole [`DELIVERY_ROLE`].
pub fn delivery_role() -> ClusterRole {
    ClusterRole {
        metadata: marked(&Key::cluster_scoped(DELIVERY_ROLE), SHARED.to_owned()),
        rules: Some(vec![rule("secrets", &["get", "list", "watch", "create", "update", "delete"])]),
        aggregation_rule: None,
    }
}

fn rule(resource: &str, verbs: &[&str]) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![String::new()]),
        resources: Some(vec![resource.to_owned()]),
        verbs: verbs.iter().map(|&verb| verb.to_owned()).collect(),
        ..Default::default()
    }
}

fn marked(key: &Key, mark: String) -> ObjectMeta {
    ObjectMeta { labels: Some([(OWNER_LABEL.to_owned(), mark)].into()), ..key.metadata() }
}
