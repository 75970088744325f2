//! The manifests of both sides. No I/O.

use anyhow::Result;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use lanyard_api::liqo::{
    Amount, AuthzPolicy, ResourceSlice, ResourceSliceSpec, Tenant, TenantSpec,
};
use lanyard_runtime::Key;
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;

use super::credential::SERVICE_ACCOUNT;
use crate::amounts::Amounts;
use crate::names::{self, labelled};
use crate::objects::{self, CONTROL_PLANE, KUBECONFIG};

const ACCOUNT: &str = "lanyard-peer";
const SECRET: &str = "lanyard-peer-credential";

/// What to apply to each cluster for a peering under `TolerateNoHandshake`.
pub struct Manifests {
    /// The consumer's ID.
    pub(super) consumer: String,
    /// The provider's ID.
    pub(super) provider: String,
    /// The tenant namespace on the consumer.
    pub(super) consumer_namespace: String,
    /// The tenant namespace on the provider.
    pub(super) provider_namespace: String,
    /// The consumer's user on the provider, if not a ServiceAccount made for it.
    pub(super) user: Option<String>,
    /// That user's kubeconfig.
    pub(super) kubeconfig: Option<SecretString>,
    /// The Tenant's ceiling.
    pub(super) ceiling: Option<String>,
    /// A first slice.
    pub(super) slice: Option<(String, Amounts)>,
}

impl Manifests {
    /// The provider's YAML documents, and then the consumer's.
    pub fn for_both(&self) -> Result<String> {
        Ok(format!("{}\n{}", self.for_provider()?, self.for_consumer()?))
    }

    /// The tenant namespace, the Tenant and perhaps a ServiceAccount.
    pub fn for_provider(&self) -> Result<String> {
        let Self { consumer, provider, provider_namespace: namespace, .. } = self;
        let labels = [(names::PEER, consumer.as_str())];
        let mut text = format!(
            "# ===== For the provider {provider} =====\n\
             # The operator binds the Tenant's user. Keep tenantCondition out of Git, which would\n\
             # otherwise undo a cordon or a drain.\n"
        );
        text += &document(objects::namespace(namespace, consumer))?;

        let account = format!("{SERVICE_ACCOUNT}{namespace}:{ACCOUNT}");
        let user = self.user.as_ref().unwrap_or(&account);
        if *user == account {
            let metadata = labelled(&Key::new(namespace, ACCOUNT), &labels);
            text += &document(ServiceAccount { metadata, ..Default::default() })?;
        }

        let mut tenant = Tenant {
            metadata: labelled(&Key::new(namespace, consumer), &labels),
            spec: TenantSpec {
                cluster_id: Some(consumer.clone()),
                authz_policy: AuthzPolicy::TolerateNoHandshake,
                ..Default::default()
            },
            status: None,
        };
        tenant.annotations_mut().insert(names::PEER_USER.to_owned(), user.clone());
        if let Some(ceiling) = &self.ceiling {
            tenant.annotations_mut().insert(names::CEILING.to_owned(), ceiling.clone());
        }
        let mut tenant = serde_json::to_value(tenant)?;
        if let Some(spec) = tenant["spec"].as_object_mut() {
            spec.remove("tenantCondition");
        }
        Ok(text + &document(tenant)?)
    }

    /// The tenant namespace, and perhaps the credential and a slice.
    pub fn for_consumer(&self) -> Result<String> {
        let Self { consumer, provider, consumer_namespace: namespace, .. } = self;
        let mut text = format!("# ===== For the consumer {consumer} =====\n{}", self.advice());
        text += &document(objects::namespace(namespace, provider))?;
        if let Some(kubeconfig) = &self.kubeconfig {
            let (key, mark) = (Key::new(namespace, SECRET), (names::IDENTITY_TYPE, CONTROL_PLANE));
            let data = [(KUBECONFIG, kubeconfig.expose_secret().as_bytes())];
            let mut secret = objects::secret(&key, provider, mark, &data);
            secret.metadata.annotations =
                Some(names::map(&[(names::REMOTE_NAMESPACE, &self.provider_namespace)]));
            text += &document(secret)?;
        }
        if let Some((name, amounts)) = &self.slice {
            let resources = amounts
                .iter()
                .map(|(name, amount)| (name.into(), Amount::Text(amount.to_string())));
            let labels = [
                (names::REPLICATION, "true"),
                (names::REMOTE_ID, provider),
                (names::PEER, provider),
            ];
            text += &document(ResourceSlice {
                metadata: labelled(&Key::new(namespace, name), &labels),
                spec: ResourceSliceSpec { resources: resources.collect(), ..Default::default() },
                status: None,
            })?;
        }
        Ok(text)
    }

    fn advice(&self) -> String {
        if self.kubeconfig.is_some() {
            return "# The Secret holds a credential, which nothing renews. Encrypt it, or keep it out of Git.\n".into();
        }
        let missing = "# The credential is missing.";
        let finish =
            "# Then run the same `lanyard peering prepare` with --credential peer.kubeconfig.";
        if let Some(user) = &self.user {
            return format!(
                "{missing} Get a kubeconfig for the provider's user {user}.\n{finish}\n"
            );
        }
        let (namespace, own) = (&self.provider_namespace, "kubectl --kubeconfig peer.kubeconfig");
        format!(
            "\
{missing} Once the provider's side is applied, make one, with your context
# for PROVIDER and the address and CA file by which the consumer reaches it. Nothing renews it.
#
#   {own} config set-cluster provider \\
#     --server ADDRESS --certificate-authority CA --embed-certs
#   {own} config set-credentials peer --token \\
#     \"$(kubectl --context PROVIDER create token {ACCOUNT} -n {namespace} --duration 720h)\"
#   {own} config set-context peer --cluster provider --user peer
#   {own} config use-context peer
#
{finish}
"
        )
    }
}

fn document(object: impl Serialize) -> Result<String> {
    Ok(format!("---\n{}", serde_saphyr::to_string(&object)?))
}
