//! Whether a Tenant is who it says, and whether a slice is that tenant's. No I/O.

use std::collections::BTreeMap;

use kube::ResourceExt;
use lanyard_api::liqo::{AuthzPolicy, ResourceSlice, Tenant, TenantCondition};
use lanyard_runtime::{Problem, Reason};

use crate::amounts::Amounts;
use crate::crypto::{PublicKey, Subject, check_request};
use crate::names::{self, ALLOW_BOUND_ID, CEILING, LONGEST_SLICE_NAME, PEER};

/// The users and groups that have permissions or will get them, each with what gives it those.
pub type BoundSubjects = BTreeMap<String, String>;

/// A Tenant that has passed every check.
#[derive(Debug)]
pub struct AdmittedTenant {
    pub id: String,
    /// The key that it has proven, unless it needs no handshake.
    pub key: Option<PublicKey>,
    pub condition: TenantCondition,
    pub proxy_url: Option<String>,
    /// If the ceiling cannot be read, nothing more is granted.
    pub ceiling: Result<Amounts, Problem>,
}

/// What a Tenant is checked against.
pub struct AdmissionContext<'a> {
    pub own_id: &'a str,
    /// The peer that its namespace is labelled for.
    pub peer: Option<&'a str>,
    pub nonce: Option<&'a [u8]>,
    /// An older namespace for that peer.
    pub older_namespace: Option<String>,
    pub bound: BoundSubjects,
}

pub fn admit(
    tenant: &Tenant,
    context: &AdmissionContext,
    usual: &Amounts,
) -> Result<AdmittedTenant, Problem> {
    let id = context.peer.ok_or_else(|| {
        let fix = format!("label that {}=true and {PEER}=<consumer's ID>", names::TENANT_NAMESPACE);
        invalid("its namespace is no tenant namespace".to_owned()).fix(fix)
    })?;
    if id == context.own_id {
        return Err(
            invalid(format!("{id} is this cluster's own ID")).fix("give each its own --cluster-id")
        );
    }
    if let Some(older_namespace) = &context.older_namespace {
        return Err(invalid(format!("{older_namespace} is the tenant namespace for {id} already"))
            .fix("keep one"));
    }
    // Checked only at first admission, or else anyone who may write a binding could end a peering.
    let new = tenant.status.as_ref().is_none_or(|status| status.tenant_namespace.is_none());
    let allowed = tenant.annotations().get(ALLOW_BOUND_ID).is_some_and(|value| value == "true");
    if let Some(binding) = context.bound.get(id).filter(|_| new && !allowed) {
        let cause =
            format!("its ID would be a user and a group here, and {binding} names {id} already");
        let fix = format!(
            "use another ID, or annotate the Tenant {ALLOW_BOUND_ID}=true if those rights are meant"
        );
        return Err(invalid(cause).fix(fix));
    }
    let condition = tenant.spec.tenant_condition;
    let ceiling = tenant.annotations().get(CEILING).map_or(Ok(usual.clone()), |text| text.parse());
    Ok(AdmittedTenant {
        id: id.to_owned(),
        key: match verify(tenant, id, context.nonce) {
            // A drain must take effect even if the handshake no longer verifies.
            Err(_) if condition == TenantCondition::Drained => None,
            verified => verified?,
        },
        condition,
        proxy_url: tenant.spec.proxy_url.clone().filter(|url| !url.is_empty()),
        ceiling: ceiling.map_err(|why| {
            Problem::new(Reason::InvalidSpec, format!("its annotation {CEILING} is invalid: {why}"))
        }),
    })
}

/// Checks a Tenant in the tenant namespace for `peer`, and gives the key that it has proven, if its
/// policy asks for a handshake.
pub fn verify(
    tenant: &Tenant,
    peer: &str,
    nonce: Option<&[u8]>,
) -> Result<Option<PublicKey>, Problem> {
    let spec = &tenant.spec;
    if spec.cluster_id.as_deref() != Some(peer)
        || names::label(tenant, PEER).is_some_and(|label| label != peer)
    {
        return Err(invalid(format!(
            "its namespace is for {peer}, so spec.clusterID and the label {PEER} must say so too"
        )));
    }
    if spec.authz_policy == AuthzPolicy::TolerateNoHandshake {
        return Ok(None);
    }
    let nonce = nonce.ok_or_else(|| {
        Problem::new(Reason::NonceNotFound, "its namespace has no nonce")
            .fix("run `lanyard peering establish`, or set authzPolicy to TolerateNoHandshake")
    })?;
    let unproven = |why: &str| {
        Problem::new(Reason::SignatureVerificationFailed, why)
            .fix("run `lanyard peering establish`")
    };
    let (key, signature) = (spec.public_key.as_ref().zip(spec.signature.as_ref()))
        .ok_or_else(|| unproven("it lacks a publicKey or a signature"))?;
    let key = PublicKey::parse(&key.0).map_err(|why| unproven(&format!("its publicKey: {why}")))?;
    if !key.verifies(nonce, &signature.0) {
        return Err(unproven("its signature is not that of the nonce by its publicKey"));
    }
    let csr = spec.csr.as_ref().ok_or_else(|| bad_request("there is none"))?;
    check(&csr.0, &Subject::control_plane(peer), Some(&key))?;
    Ok(Some(key))
}

impl AdmittedTenant {
    /// Checks that a slice's request names the slice's own user, and has the tenant's key.
    pub fn check_slice_request(&self, slice: &ResourceSlice, csr: &[u8]) -> Result<(), Problem> {
        let name = slice.name_any();
        if name.len() > LONGEST_SLICE_NAME {
            return Err(bad_request(format!(
                "a slice's name has {LONGEST_SLICE_NAME} characters at most"
            )));
        }
        check(csr, &Subject::slice(&self.id, &name), self.key.as_ref())
    }
}

fn check(csr: &[u8], subject: &Subject, key: Option<&PublicKey>) -> Result<(), Problem> {
    let asked = check_request(csr, subject).map_err(bad_request)?;
    if key.is_some_and(|key| *key != asked) {
        return Err(bad_request("it is for another key than the Tenant's publicKey"));
    }
    Ok(())
}

fn bad_request(why: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::InvalidCSR, format!("its CSR is refused: {why}"))
}

fn invalid(message: String) -> Problem {
    Problem::new(Reason::InvalidTenant, message)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use lanyard_api::liqo::{TenantSpec, TenantStatus};

    use super::*;
    use crate::crypto::{KeyPair, KeyType};

    const NONCE: &[u8] = b"a nonce";

    fn reason(change: impl FnOnce(&mut Tenant, &mut AdmissionContext)) -> Option<Reason> {
        let keys = KeyPair::generate(KeyType::Ed25519).unwrap();
        let spec = TenantSpec {
            cluster_id: Some("c".into()),
            public_key: Some(ByteString(keys.public().pem().into())),
            csr: Some(ByteString(keys.request(&Subject::control_plane("c")).unwrap())),
            signature: Some(ByteString(keys.sign(NONCE).unwrap())),
            ..TenantSpec::default()
        };
        let (mut tenant, bound) = (Tenant::new("c", spec), BoundSubjects::new());
        let mut context = AdmissionContext {
            own_id: "p",
            peer: Some("c"),
            nonce: Some(NONCE),
            older_namespace: None,
            bound,
        };
        change(&mut tenant, &mut context);
        admit(&tenant, &context, &Amounts::default()).err().map(|problem| problem.reason)
    }

    #[test]
    fn a_handshake_proves_the_key_that_is_to_be_signed() {
        let stranger = KeyPair::generate(KeyType::Ecdsa).unwrap();
        let foreign = stranger.request(&Subject::control_plane("c")).map(ByteString).ok();
        assert_eq!(reason(|_, _| {}), None);
        assert_eq!(reason(|_, context| context.nonce = None), Some(Reason::NonceNotFound));
        assert_eq!(
            reason(|_, context| context.nonce = Some(b"x")),
            Some(Reason::SignatureVerificationFailed)
        );
        assert_eq!(reason(|tenant, _| tenant.spec.csr = foreign), Some(Reason::InvalidCSR));
    }

    #[test]
    fn an_id_must_be_its_namespaces_and_nobody_elses() {
        let refused = Some(Reason::InvalidTenant);
        let bind = |context: &mut AdmissionContext| {
            _ = context.bound.insert("c".into(), "a binding".into())
        };
        assert_eq!(reason(|_, context| context.peer = None), refused);
        assert_eq!(reason(|_, context| context.peer = Some("d")), refused);
        assert_eq!(reason(|_, context| context.own_id = "c"), refused);
        assert_eq!(reason(|_, context| context.older_namespace = Some("older".into())), refused);
        assert_eq!(reason(|_, context| bind(context)), refused);
        let admitted = TenantStatus { tenant_namespace: Some("n".into()), auth_params: None };
        let later = reason(|tenant, context| {
            tenant.status = Some(admitted);
            bind(context);
        });
        assert_eq!(later, None);
    }
}
