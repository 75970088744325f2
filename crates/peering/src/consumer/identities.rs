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
use lanyard_runtime::{Action, Blocked, Key, Problem, Reason};
use serde_json::json;

use super::link::Link;
use super::replica::{Replica, Slices, fields};
use super::{Consumer, Peering, kubeconfig};
use crate::crypto::{Subject, is_nonce};
use crate::names::{self, LONGEST_SLICE_NAME, PEER, REMOTE_ID, REPLICATION, SLICE_NAME};
use crate::writes::{created, deleted, taken, written};

/// On a slice: which key the request that we filled in is for.
const REQUESTED_WITH: &str = "lanyard.dev/requested-with";

impl Consumer {
    /// The same key makes TLS signatures, so it signs nothing here that is not plainly a nonce.
    pub(super) async fn sign_nonce(
        &self,
        with: &Peering<'_>,
        secret: &Secret,
    ) -> Result<(), Blocked> {
        let refused = |why| Problem::new(Reason::InvalidSpec, why);
        let nonce = value(secret, "nonce").filter(|nonce| is_nonce(nonce));
        let nonce =
            nonce.ok_or_else(|| refused("its nonce must be 64 bytes in base64".to_owned()))?;
        let signed =
            value(secret, "signedNonce").is_some_and(|it| with.keys.public().verifies(nonce, it));
        if !signed {
            let signature = ByteString(with.keys.sign(nonce).map_err(refused)?);
            let mut secret = secret.clone();
            secret.data.get_or_insert_default().insert("signedNonce".to_owned(), signature);
            written(&self.secrets, self.operator.hub.replace(&secret).await)?;
        }
        Ok(())
    }

    /// Fills in what a slice's author leaves out. Only our own request for an earlier key is replaced.
    pub(super) async fn complete(
        &self,
        with: &Peering<'_>,
        slice: &Replica<Slices>,
    ) -> Result<(), Blocked> {
        let (name, invalid) = (slice.name_any(), |why| Problem::new(Reason::InvalidSpec, why));
        if name.len() > LONGEST_SLICE_NAME {
            return Err(invalid(format!(
                "its name must have {LONGEST_SLICE_NAME} characters at most"
            ))
            .into());
        }
        let outdated =
            slice.annotations().get(REQUESTED_WITH).is_some_and(|it| it != with.key_mark);
        let request = || with.keys.request(&Subject::slice(&self.id, &name)).map(ByteString);
        let csr = (outdated || !has_request(slice)).then(request).transpose().map_err(invalid)?;
        let lacks = |field| slice.spec.get(field).is_none_or(|value| value == "");
        let mark = csr.as_ref().map(|_| names::map(&[(REQUESTED_WITH, with.key_mark)]));
        let spec = fields(&ResourceSliceSpec {
            consumer_cluster_id: lacks("consumerClusterID").then(|| self.id.clone()),
            provider_cluster_id: lacks("providerClusterID").then(|| with.provider.to_owned()),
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

    /// Gives a slice the Identity that its verdict calls for. With no verdict, what it has stays.
    pub(super) async fn identify(
        &self,
        with: &Peering<'_>,
        slice: &Replica<Slices>,
    ) -> Result<(), Blocked> {
        let (hub, name, status) =
            (&self.operator.hub, slice.name_any(), slice.status_as::<ResourceSliceStatus>());
        let key = with.pass.key(names::slice_identity(&name));
        let found = self.identities.get(&key)?;
        if found.as_ref().is_some_and(|it| !it.owner_references().iter().any(|it| it.name == name))
        {
            return Err(taken(format!("Identity {key} exists")).into());
        }
        match (status.verdict(Aspect::Authentication), found.as_deref()) {
            (Some(Verdict::Accepted), _) => {}
            (Some(Verdict::Denied), Some(found)) => {
                return deleted(&self.identities, found, hub.delete(found).await);
            }
            _ => return Ok(()),
        }
        let spec = IdentitySpec {
            cluster_id: Some(with.provider.to_owned()),
            type_: Some(IdentityType::ResourceSlice),
            namespace: status.node_labels.get(names::SLICE_NAMESPACE).cloned(),
            auth_params: status.auth_params,
        };
        let mut metadata = names::owned(&key, &[(PEER, with.provider), (SLICE_NAME, &name)], slice);
        metadata.resource_version = found.as_ref().and_then(|found| found.resource_version());
        let wanted = Identity { metadata, spec, status: None };
        let identity = match found {
            Some(found) if found.spec == wanted.spec && names::is_owned_by(&*found, slice) => {
                return Ok(());
            }
            Some(_) => written(&self.identities, hub.replace(&wanted).await)?,
            None => created(&self.identities, hub.create(&wanted).await)?,
        };
        self.yield_kubeconfig(with, &identity).await
    }

    pub(super) async fn yield_kubeconfig(
        &self,
        with: &Peering<'_>,
        identity: &Identity,
    ) -> Result<(), Blocked> {
        let key = with.pass.key(names::kubeconfig_secret(&identity.name_any()));
        let (hub, found) = (&self.operator.hub, self.secrets.get(&key)?);
        let versions =
            [identity.resource_version(), found.as_ref().and_then(|it| it.resource_version())];
        let others = [identity.name_any(), with.provider.to_owned(), with.key_mark.to_owned()];
        let inputs =
            Digest::of_parts(versions.map(Option::unwrap_or_default).into_iter().chain(others));
        if with.pass.is_settled(inputs) {
            return Ok(());
        }
        let wanted = kubeconfig::secret(identity, with.provider, with.keys)?;
        match &found {
            None => _ = created(&self.secrets, hub.create(&wanted).await)?,
            Some(found) if !found.owner_references().iter().any(|it| it.kind == "Identity") => {
                return Err(taken(format!("Secret {key} exists")).into());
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
        // A missing Secret has no version by which to tell one loss from the next.
        if found.is_some() {
            with.pass.settle(inputs);
        }
        Ok(())
    }

    /// Keeps the one Renew of a control-plane Identity, and takes in what the provider answers.
    pub(super) async fn renew(
        &self,
        with: &Peering<'_>,
        identity: &Identity,
        link: Option<&Link>,
    ) -> Result<(), Blocked> {
        let (hub, key) = (&self.operator.hub, Key::of(identity));
        if self.renews.get(&key)?.is_none() {
            let labels = [(REPLICATION, "true"), (REMOTE_ID, with.provider), (PEER, with.provider)];
            let spec = RenewSpec {
                consumer_cluster_id: Some(self.id.clone()),
                identity_type: Some("ControlPlane".to_owned()),
                ..Default::default()
            };
            let renew = Replica::new(names::owned(&key, &labels, identity), fields(&spec));
            created(&self.renews, hub.create(&renew).await)?;
        }
        // The copy's status, not the original's, which may be older than a new handshake.
        let Some(link) = link else { return Ok(()) };
        let copy =
            link.follow(&link.renews).get(&Key::new(&link.namespace, &key.name)).ok().flatten();
        let offered = copy.and_then(|copy| copy.status_as::<RenewStatus>().auth_params);
        let Some(offered) = offered.filter(|it| Some(it) != identity.spec.auth_params.as_ref())
        else {
            return Ok(());
        };
        let issued = |params| kubeconfig::certificate(params, with.keys).map(|it| it.not_before);
        let held = identity.spec.auth_params.as_ref().and_then(|params| issued(params).ok());
        if Some(issued(&offered).map_err(|it| it.about("the provider's renewal"))?) >= held {
            let mut identity = identity.clone();
            identity.spec.auth_params = Some(offered);
            let identity = written(&self.identities, hub.replace(&identity).await)?;
            self.yield_kubeconfig(with, &identity).await?;
            // Our own write wakes nobody, and the link must be made anew.
            with.pass.again(Action::RequeueAfter(Duration::ZERO));
        }
        Ok(())
    }
}

/// Whether a slice can be sent.
pub fn has_request(slice: &Replica<Slices>) -> bool {
    slice.spec.get("csr").is_some_and(|csr| csr != "")
}
