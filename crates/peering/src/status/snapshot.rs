//! All that one cluster knows of its peerings.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::{Event, Namespace, ResourceQuota, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::core::DeserializeGuard;
use kube::{Resource, ResourceExt};
use lanyard_api::liqo::{Identity, ResourceSlice, Tenant};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::{Key, Kind};

use super::defect::Defect;
use crate::names::{self, is_marked, label};
use crate::objects::{self, is_being_deleted, is_credential};
use crate::side::{Role, Side};

/// A cluster's objects. A list that is `None` could not be read.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub id: String,
    pub tenant_namespaces: Vec<Namespace>,
    pub slice_namespaces: Vec<Namespace>,
    pub secrets: Vec<Secret>,
    pub tenants: Vec<Tenant>,
    pub identities: Vec<Identity>,
    pub slices: Vec<ResourceSlice>,
    pub events: Vec<Event>,
    pub requests: Vec<CertificateSigningRequest>,
    pub bindings: Option<Vec<RoleBinding>>,
    pub quotas: Option<Vec<ResourceQuota>>,
    pub profiles: Option<Vec<ClusterProfile>>,
    pub unreadable: Vec<Unreadable>,
    /// Why something could not be read.
    pub unseen: Vec<String>,
}

/// An object that exists and cannot be decoded.
#[derive(Clone)]
pub struct Unreadable {
    pub kind: String,
    pub key: Key,
    pub why: Defect,
}

impl Snapshot {
    /// Reads a cluster. A list that the report can do without may fail, and is then noted in
    /// `unseen`.
    pub async fn take(side: &Side) -> Result<Self> {
        let marked = format!("{}=true", names::TENANT_NAMESPACE);
        let (tenant_namespaces, slice_namespaces, secrets, tenants, identities, slices) = futures::try_join!(
            side.list::<Namespace>(None, &marked),
            side.list(None, names::MADE_FOR),
            side.list(None, names::PEER),
            side.list(None, ""),
            side.list(None, ""),
            side.list(None, ""),
        )?;
        let mut seen = Self {
            id: side.id.clone(),
            tenant_namespaces,
            slice_namespaces,
            secrets,
            ..Self::default()
        };
        seen.tenants = seen.readable(tenants);
        seen.identities = seen.readable(identities);
        seen.slices = seen.readable(slices);
        seen.requests = seen.keep(side.list(None, names::REQUEST_LABEL).await).unwrap_or_default();
        seen.quotas = seen.keep(side.list(None, names::MADE_FOR).await);
        seen.profiles = seen.keep(side.list(None, "").await).map(|listed| seen.readable(listed));
        seen.bindings = seen.keep(side.list(None, "").await);
        for name in Vec::from_iter(seen.tenant_namespaces.iter().map(ResourceExt::name_any)) {
            let events = seen.keep(side.list(Some(&name), "").await);
            seen.events.extend(events.unwrap_or_default());
        }
        Ok(seen)
    }

    /// Sets aside what cannot be decoded, so that one peer's object hides no other peering.
    fn readable<K: Kind>(&mut self, listed: Vec<DeserializeGuard<K>>) -> Vec<K> {
        let mut readable = Vec::new();
        for object in listed {
            let key = Key::of(&object);
            match object.0 {
                Ok(object) => readable.push(object),
                Err(object) => {
                    let (cause, fix) = objects::unreadable::<K>(&object.metadata);
                    let why = Defect::new(cause, fix);
                    self.unreadable.push(Unreadable { kind: K::kind(&()).into(), key, why });
                }
            }
        }
        readable
    }

    /// The objects of one kind that cannot be decoded.
    pub fn unreadable_of<K: Kind>(&self) -> impl Iterator<Item = &Key> {
        self.unreadable
            .iter()
            .filter(|object| object.kind == K::kind(&()))
            .map(|object| &object.key)
    }

    fn keep<T>(&mut self, read: Result<T>) -> Option<T> {
        read.map_err(|error| self.unseen.push(format!("on {}: {error:#}", self.id))).ok()
    }

    /// The peers to which this cluster is `role`, by any trace of a peering.
    pub fn peers(&self, role: Role) -> BTreeSet<&str> {
        let secrets = self.secrets.iter().filter(|secret| match role {
            Role::Consumer => {
                is_credential(secret) || is_marked(*secret, names::SIGNED_NONCE_LABEL)
            }
            _ => is_marked(*secret, names::NONCE_LABEL),
        });
        let mut peers =
            BTreeSet::from_iter(secrets.filter_map(|secret| label(secret, names::PEER)));
        if let Role::Consumer = role {
            let originals =
                self.slices.iter().filter(|slice| is_marked(*slice, names::REPLICATION));
            peers.extend(originals.filter_map(|slice| label(slice, names::REMOTE_ID)));
            peers.extend(
                self.identities.iter().filter_map(|identity| identity.spec.cluster_id.as_deref()),
            );
        } else {
            peers
                .extend(self.tenants.iter().filter_map(|tenant| tenant.spec.cluster_id.as_deref()));
            let homes = self.tenant_namespaces.iter().filter(|home| {
                self.unreadable_of::<Tenant>().any(|key| key.namespace == home.name_any())
            });
            peers.extend(homes.filter_map(names::peer_of));
        }
        peers
    }

    /// The name of the one tenant namespace for `peer`, or else what is wrong.
    pub fn tenant_namespace(&self, peer: &str) -> Result<String, Defect> {
        let found =
            self.tenant_namespaces.iter().filter(|home| names::peer_of(*home) == Some(peer));
        match &Vec::from_iter(found)[..] {
            [] => Err(Defect::new(format!("there is none for {peer}"), SET_UP)),
            [only] if is_being_deleted(*only) => Err(Defect::new("it is being deleted", SET_UP)),
            [only] => Ok(only.name_any()),
            several => {
                let labelled = Vec::from_iter(several.iter().map(|namespace| namespace.name_any()));
                Err(Defect::new(
                    format!("{} are all labelled for {peer}", labelled.join(", ")),
                    format!("take {} off all but one", names::PEER),
                ))
            }
        }
    }

    /// The operator's warning about `object`, or else that it has said nothing.
    pub fn why(&self, object: &impl Resource, role: Role) -> Defect {
        let silence = || Defect::new("it has no answer", objects::operator_hint(role.module()));
        objects::warning(&self.events, object).map_or_else(silence, Defect::without_fix)
    }

    /// What is wrong with the newest CSR of a tenant's control plane, or of one of its slices.
    pub fn unsigned(&self, namespace: &str, slice: Option<&str>) -> Option<Defect> {
        let requests = self.requests.iter().filter(|request| {
            label(*request, names::MADE_FOR) == Some(namespace)
                && label(*request, names::SLICE) == slice
        });
        let request = requests.max_by_key(|request| request.creation_timestamp())?;
        let status = request.status.as_ref().filter(|status| status.certificate.is_none())?;
        let has =
            |type_| status.conditions.iter().flatten().any(|condition| condition.type_ == type_);
        (has("Approved") && !has("Failed")).then(|| {
Defect::new(
format!("CertificateSigningRequest {} is approved but not signed", request.name_any()),
"give kube-controller-manager --cluster-signing-cert-file and --cluster-signing-key-file",
)
        })
    }
}

/// The fix for a peering that has not been set up.
pub const SET_UP: &str =
    "run `lanyard peering establish`, or apply what `lanyard peering prepare` prints";

/// The objects in one namespace.
pub fn within<'a, K: Resource>(objects: &'a [K], namespace: &str) -> impl Iterator<Item = &'a K> {
    objects.iter().filter(move |object| object.meta().namespace.as_deref() == Some(namespace))
}
