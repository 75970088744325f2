//! What the steps of the provider's reconciles share.

use std::sync::Arc;

use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::{Namespace, ResourceQuota, Secret};
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding};
use lanyard_api::liqo::{Renew, ResourceSlice, Tenant};
use lanyard_runtime::{Cache, Operator};

use crate::reconcile::NamespaceReporter;
use crate::settings::Settings;

/// The provider's caches, for as long as this replica is the leader.
pub struct Provider {
    pub(super) operator: Operator,
    pub(super) id: String,
    pub(super) settings: Arc<Settings>,
    pub(super) reporter: NamespaceReporter,
    pub(super) namespaces: Cache<Namespace>,
    pub(super) secrets: Cache<Secret>,
    pub(super) tenants: Cache<Tenant>,
    pub(super) slices: Cache<ResourceSlice>,
    pub(super) renews: Cache<Renew>,
    pub(super) requests: Cache<CertificateSigningRequest>,
    pub(super) slice_namespaces: Cache<Namespace>,
    pub(super) quotas: Cache<ResourceQuota>,
    pub(super) bindings: Cache<RoleBinding>,
    pub(super) cluster_bindings: Cache<ClusterRoleBinding>,
}
