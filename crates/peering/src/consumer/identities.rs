//! All that needs this cluster's key: the nonce, slices' requests, Identities and their kubeconfigs.

use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::credential::value;
use lanyard_api::liqo::{
    Aspect, Identity, IdentitySpec, IdentityStatus, IdentityType, LocalRef, RenewSpec, RenewStatus,
    ResourceSliceSpec, ResourceSliceStatus, Verdict,
};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Action, Key, Problem, Reason};
use serde_json::json;

use super::connection::ProviderConnection;
use super::kubeconfig;
use super::replica::{Replica, Slices, fields};
use super::state::{Consumer, PeerContext};
use crate::crypto::{Subject, is_nonce};
use crate::names::{self, LONGEST_SLICE_NAME, PEER, REMOTE_ID, REPLICATION, SLICE_NAME};
use crate::step_error::StepError;
use crate::writes::{created, deleted, name_conflict, written};

/// On a slice: which key the request that we filled in is for.
const REQUESTED_WITH: &str = "lanyard.dev/requested-with";

impl Consumer {
    /// Signs the nonce in `secret`. The same key makes TLS signatures, so it must sign nothing that
    /// is not plainly a nonce.
    pub(super) async fn sign_nonce(
        &self,
        context: &PeerContext<'_>,
        secret: &Secret,
    ) -> Result<(), StepError> {
        let refused = |why| Problem::new(Reason::InvalidSpec, why);
        let nonce = value(secret, "nonce").filter(|nonce| is_nonce(nonce));
        let nonce =
            nonce.ok_or_else(|| refused("its nonce must be 64 bytes in base64".to_owned()))?;
        let signed = value(secret, "signedNonce")
            .is_some_and(|signature| context.keys.public().verifies(nonce, signature));
        if !signed {
            let signature = ByteString(context.keys.sign(nonce).map_err(refused)?);
            let mut secret = secret.clone();
            secret.data.get_or_insert_default().insert("signedNonce".to_owned(), signature);
            written(&self.secrets, self.operator.hub.replace(&secret).await)?;
        }
        Ok(())
    }

    /// Fills in what a slice's author leaves out. Only our own request for an earlier key is replaced.
    pub(super) async fn complete_spec(
        &self,
        context: &PeerContext<'_>,
        slice: &Replica<Slices>,
    ) -> Result<(), StepError> {
        let (name, invalid) = (slice.name_any(), |why| Problem::new(Reason::InvalidSpec, why));
        if name.len() > LONGEST_SLICE_NAME {
            return Err(invalid(format!(
                "its name must have {LONGEST_SLICE_NAME} characters at most"
            ))
            .into());
        }
        let outdated = slice
            .annotations()
            .get(REQUESTED_WITH)
            .is_some_and(|digest| digest != context.key_digest);
        let request = || context.keys.request(&Subject::slice(&self.id, &name)).map(ByteString);
        let csr = (outdated || !has_request(slice)).then(request).transpose().map_err(invalid)?;
        let lacks = |field| slice.spec.get(field).is_none_or(|value| value == "");
        let mark = csr.as_ref().map(|_| names::map(&[(REQUESTED_WITH, context.key_digest)]));
        let spec = fields(&ResourceSliceSpec {
            consumer_cluster_id: lacks("consumerClusterID").then(|| self.id.clone()),
            provider_cluster_id: lacks("providerClusterID").then(|| context.provider.to_owned()),
            csr,
            ..Default::default()
        });
        if !spec.is_empty() {
            let changes =
                json!({"metadata": {"annotations": mark.unwrap_or_default()}, "spec": spec});
            written(&self.slices, self.operator.hub.merge(slice, changes).await)?;
        }
        Ok(())
    }

    /// Creates a slice's Identity once the provider accepts the slice, and deletes it if the
    /// provider denies it. Until the provider decides, nothing changes.
    pub(super) async fn ensure_slice_identity(
        &self,
        context: &PeerContext<'_>,
        slice: &Replica<Slices>,
    ) -> Result<(), StepError> {
        let (hub, name, status) =
            (&self.operator.hub, slice.name_any(), slice.status_as::<ResourceSliceStatus>());
        let key = context.run.key(names::slice_identity(&name));
        let found = self.identities.get(&key)?;
        if found.as_ref().is_some_and(|identity| {
            !identity.owner_references().iter().any(|owner| owner.name == name)
        }) {
            return Err(name_conflict(format!("Identity {key} exists")).into());
        }
        match (status.verdict(Aspect::Authentication), found.as_deref()) {
            (Some(Verdict::Accepted), _) => {}
            (Some(Verdict::Denied), Some(found)) => {
                return deleted(&self.identities, found, hub.delete(found).await);
            }
            _ => return Ok(()),
        }
        let spec = IdentitySpec {
            cluster_id: Some(context.provider.to_owned()),
            type_: Some(IdentityType::ResourceSlice),
            namespace: status.node_labels.get(names::SLICE_NAMESPACE).cloned(),
            auth_params: status.auth_params,
        };
        let mut metadata =
            names::owned(&key, &[(PEER, context.provider), (SLICE_NAME, &name)], slice);
        metadata.resource_version = found.as_ref().and_then(|found| found.resource_version());
        let wanted = Identity { metadata, spec, status: None };
        let identity = match found {
            Some(found) if found.spec == wanted.spec && names::is_owned_by(&*found, slice) => {
                return Ok(());
            }
            Some(_) => written(&self.identities, hub.replace(&wanted).await)?,
            None => created(&self.identities, hub.create(&wanted).await)?,
        };
        self.ensure_kubeconfig(context, &identity).await
    }

    pub(super) async fn ensure_kubeconfig(
        &self,
        context: &PeerContext<'_>,
        identity: &Identity,
    ) -> Result<(), StepError> {
        let key = context.run.key(names::kubeconfig_secret(&identity.name_any()));
        let (hub, found) = (&self.operator.hub, self.secrets.get(&key)?);
        let versions = [
            identity.resource_version(),
            found.as_ref().and_then(|secret| secret.resource_version()),
        ];
        let others =
            [identity.name_any(), context.provider.to_owned(), context.key_digest.to_owned()];
        let inputs =
            Digest::of_parts(versions.map(Option::unwrap_or_default).into_iter().chain(others));
        if context.run.was_verified(inputs) {
            return Ok(());
        }
        let wanted = kubeconfig::secret(identity, context.provider, context.keys)?;
        match &found {
            None => _ = created(&self.secrets, hub.create(&wanted).await)?,
            Some(found)
                if !found.owner_references().iter().any(|owner| owner.kind == "Identity") =>
            {
                return Err(name_conflict(format!("Secret {key} exists")).into());
            }
            Some(found) => {
                let mut secret = Secret { data: wanted.data.clone(), ..(**found).clone() };
                secret.labels_mut().extend(wanted.labels().clone());
                secret.metadata.owner_references = wanted.metadata.owner_references.clone();
                if let Some(annotations) = wanted.metadata.annotations {
                    secret.annotations_mut().extend(annotations);
                }
                if secret != **found {
                    written(&self.secrets, hub.replace(&secret).await)?;
                }
            }
        }
        let status = IdentityStatus { kubeconfig_secret_ref: Some(LocalRef { name: key.name }) };
        if identity.status.as_ref() != Some(&status) {
            written(&self.identities, hub.replace_status(identity, &status).await)?;
        }
        // Not remembered if the Secret was missing: its next deletion would give the same inputs.
        if found.is_some() {
            context.run.mark_verified(inputs);
        }
        Ok(())
    }

    /// Creates the Renew of a control-plane Identity, and stores a newer certificate that the
    /// provider offers in it.
    pub(super) async fn renew(
        &self,
        context: &PeerContext<'_>,
        identity: &Identity,
        connection: Option<&ProviderConnection>,
    ) -> Result<(), StepError> {
        let (hub, key) = (&self.operator.hub, Key::of(identity));
        if self.renews.get(&key)?.is_none() {
            let labels =
                [(REPLICATION, "true"), (REMOTE_ID, context.provider), (PEER, context.provider)];
            let spec = RenewSpec {
                consumer_cluster_id: Some(self.id.clone()),
                identity_type: Some("ControlPlane".to_owned()),
                ..Default::default()
            };
            let renew = Replica::new(names::owned(&key, &labels, identity), fields(&spec));
            created(&self.renews, hub.create(&renew).await)?;
        }
        // The copy's status, not the original's, which may be older than a new handshake.
        let Some(connection) = connection else { return Ok(()) };
        let copy = connection
            .follow(&connection.renews)
            .get(&Key::new(&connection.namespace, &key.name))
            .ok()
            .flatten();
        let offered = copy.and_then(|copy| copy.status_as::<RenewStatus>().auth_params);
        let Some(offered) =
            offered.filter(|offered| Some(offered) != identity.spec.auth_params.as_ref())
        else {
            return Ok(());
        };
        let issued = |params| {
            kubeconfig::certificate(params, context.keys).map(|certificate| certificate.not_before)
        };
        let held = identity.spec.auth_params.as_ref().and_then(|params| issued(params).ok());
        if Some(issued(&offered).map_err(|problem| problem.about("the provider's renewal"))?)
            >= held
        {
            let mut identity = identity.clone();
            identity.spec.auth_params = Some(offered);
            let identity = written(&self.identities, hub.replace(&identity).await)?;
            self.ensure_kubeconfig(context, &identity).await?;
            // Our own write requeues nothing, and the connection must be made anew.
            context.run.requeue(Action::RequeueAfter(Duration::ZERO));
        }
        Ok(())
    }
}

/// Whether a slice can be sent.
pub fn has_request(slice: &Replica<Slices>) -> bool {
    slice.spec.get("csr").is_some_and(|csr| csr != "")
}
