//! Certificates from the cluster's own signer. A reconcile never waits for the signer: the signed
//! request requeues the namespace.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::{
    CertificateSigningRequest as Request, CertificateSigningRequestCondition as Condition,
    CertificateSigningRequestSpec,
};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::credential::value;
use lanyard_access::renewal::{self, RENEW_AT_ANNOTATION};
use lanyard_api::liqo::AuthParams;
use lanyard_net::pem;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Action, Key, Kind, Problem, Reason};

use super::state::Provider;
use super::tenant::AdmittedTenant;
use crate::crypto::Certificate;
use crate::names::{self, MADE_FOR, PEER, REQUEST_LABEL, SLICE};
use crate::reconcile::Reconciliation;
use crate::settings::Ca;
use crate::step_error::StepError;
use crate::writes::{created, name_conflict, written};

const SIGNER: &str = "kubernetes.io/kube-apiserver-client";
const USAGES: [&str; 3] = ["digital signature", "key encipherment", "client auth"];

/// When a request was made, by this cluster's operator's own clock.
const ASKED: &str = "lanyard.dev/asked";

/// How long the signer may take before that is reported as a problem.
const SIGNER_DELAY: Duration = Duration::from_secs(20);

/// A request that has been checked.
pub struct CertificateOrder<'a> {
    pub tenant: &'a AdmittedTenant,
    pub slice: Option<&'a str>,
    pub csr: &'a [u8],
}

impl Provider {
    /// The Secret in which the certificate of a Tenant or a slice is kept.
    pub(super) fn certificate_key(run: &Reconciliation, slice: Option<&str>) -> Key {
        let suffix = slice.map(|name| format!("-{name}")).unwrap_or_default();
        run.key(format!("liqo-remote-certificate{suffix}"))
    }

    /// The parameters for a kubeconfig, once there is a certificate for `order`. The old
    /// certificate is kept during a renewal.
    pub(super) async fn issue(
        &self,
        run: &Reconciliation,
        owner: &impl Kind,
        order: &CertificateOrder<'_>,
    ) -> Result<Option<AuthParams>, StepError> {
        let key = Self::certificate_key(run, order.slice);
        let found = self.secrets.get(&key)?.map(|secret| (*secret).clone());
        let fits = |secret: &Secret| {
            names::is_owned_by(secret, owner) && value(secret, "csr") == Some(order.csr)
        };
        let mut current = found.clone().filter(fits);
        let due_in = |secret: &Option<Secret>| {
            renewal::due_in(secret.as_ref()?.annotations(), Timestamp::now())
        };
        if due_in(&current).is_none() {
            let renewed = self.renew(run, owner, order, found).await;
            // What was just stored may be due already, and then nothing else would requeue it.
            if let Some(renewed) = run.record_outcome(owner, renewed).flatten() {
                run.requeue(Action::RequeueAfter(
                    due_in(&Some(renewed.clone())).unwrap_or(SIGNER_DELAY / 20),
                ));
                current = Some(renewed);
            }
        }
        run.requeue(due_in(&current).map_or(Action::AwaitChange, Action::RequeueAfter));
        let Some(pem) = current.as_ref().and_then(|secret| value(secret, "certificate")) else {
            return Ok(None);
        };
        if order.slice.is_none()
            && let Ok(certificate) = Certificate::parse(pem)
        {
            run.record_expiry(&order.tenant.id, certificate.not_after);
        }
        Ok(Some(self.params(order.tenant, pem)))
    }

    /// Takes the next step towards a new certificate: creates the request, approves it, or stores
    /// the result in place of `stored`. Returns the Secret once it is stored.
    async fn renew(
        &self,
        run: &Reconciliation,
        owner: &impl Kind,
        order: &CertificateOrder<'_>,
        stored: Option<Secret>,
    ) -> Result<Option<Secret>, StepError> {
        let hub = &self.operator.hub;
        let wanted = self.request(run, owner, order, stored.as_ref());
        let name = wanted.name_any();
        let mut request = match self.requests.get(&Key::of(&wanted))? {
            Some(found) => (*found).clone(),
            None => created(&self.requests, hub.create(&wanted).await)?,
        };
        let asks = |request: &Request| {
            let spec = request.spec.clone();
            (spec.request, spec.signer_name, spec.usages, spec.expiration_seconds)
        };
        if asks(&request) != asks(&wanted) {
            return Err(name_conflict(format!("CertificateSigningRequest {name} exists")).into());
        }
        let asked = request.annotations().get(ASKED).and_then(|time| time.parse().ok());
        let asked: Timestamp = asked.unwrap_or_default();
        let failed = |why: String| {
            Problem::new(
                Reason::AuthParamsFailed,
                format!("CertificateSigningRequest {name} {why}"),
            )
        };

        let status = request.status.get_or_insert_default();
        let conditions = status.conditions.get_or_insert_default();
        if let Some(refusal) =
            conditions.iter().find(|condition| ["Denied", "Failed"].contains(&&*condition.type_))
        {
            let why = refusal.message.clone().unwrap_or_default();
            return Err(failed(format!("is {}: {why}", refusal.type_))
                .fix("delete it to try again")
                .into());
        }
        let Some(pem) = status.certificate.clone().filter(|pem| !pem.0.is_empty()) else {
            if conditions.iter().all(|condition| condition.type_ != "Approved") {
                conditions.push(approval());
                written(&self.requests, hub.replace_part(&request, "approval").await)?;
            } else if Timestamp::now().duration_since(asked).unsigned_abs() >= SIGNER_DELAY {
                let fix = format!("this cluster needs a signer for {SIGNER}");
                return Err(failed("is approved but not signed".to_owned()).fix(fix).into());
            }
            run.requeue(Action::RequeueAfter(SIGNER_DELAY));
            return Ok(None);
        };

        let certificate =
            Certificate::parse(&pem.0).map_err(|why| failed(format!("is unusable: {why}")))?;
        let key = Self::certificate_key(run, order.slice);
        let mut metadata = names::owned(&key, &[(PEER, &order.tenant.id)], owner);
        let renew_at = renewal::time_for(asked, certificate.lifetime()).to_string();
        metadata.annotations = Some(names::map(&[(RENEW_AT_ANNOTATION, &renew_at)]));
        metadata.resource_version = stored.as_ref().and_then(Secret::resource_version);
        let data = [("csr".into(), ByteString(order.csr.to_vec())), ("certificate".into(), pem)];
        let secret = Secret { metadata, data: Some(data.into()), ..Default::default() };
        Ok(Some(match stored {
            Some(_) => written(&self.secrets, hub.replace(&secret).await)?,
            None => created(&self.secrets, hub.create(&secret).await)?,
        }))
    }

    /// The request for `order`. Its name is a digest of what it is for and what it replaces, so a
    /// restart makes no second one.
    fn request(
        &self,
        run: &Reconciliation,
        owner: &impl Kind,
        order: &CertificateOrder,
        stored: Option<&Secret>,
    ) -> Request {
        let seconds = i32::try_from(self.settings.lifetime.as_secs()).unwrap_or(i32::MAX);
        let uid = owner.uid().unwrap_or_default();
        let previous = stored.and_then(|secret| value(secret, "certificate")).unwrap_or_default();
        let digest =
            Digest::of_parts([uid.as_bytes(), order.csr, previous, &seconds.to_be_bytes()]);
        let mut labels = vec![(REQUEST_LABEL, "true"), (MADE_FOR, &run.namespace)];
        labels.extend(order.slice.map(|slice| (SLICE, slice)));
        let key = Key::cluster_scoped(format!("liqo-identity-{}", digest.short()));
        let mut metadata = names::labelled(&key, &labels);
        metadata.annotations = Some(names::map(&[(ASKED, &Timestamp::now().to_string())]));
        let spec = CertificateSigningRequestSpec {
            request: ByteString(order.csr.to_vec()),
            signer_name: SIGNER.to_owned(),
            usages: Some(USAGES.map(str::to_owned).into()),
            expiration_seconds: Some(seconds),
            ..Default::default()
        };
        Request { metadata, spec, status: None }
    }

    fn params(&self, tenant: &AdmittedTenant, certificate: &[u8]) -> AuthParams {
        let own = &self.operator.hub_config;
        let ca = match &self.settings.ca {
            Ca::Own => {
                own.root_cert.as_ref().map(|roots| pem::encode_certificates(roots).into_bytes())
            }
            Ca::Public => None,
            Ca::Pem(pem) => Some(pem.clone()),
        };
        let own_address = || own.cluster_url.to_string().trim_end_matches('/').to_owned();
        AuthParams {
            api_server: Some(self.settings.address.clone().unwrap_or_else(own_address)),
            ca: ca.map(ByteString),
            signed_crt: Some(ByteString(certificate.to_vec())),
            proxy_url: tenant.proxy_url.clone(),
            aws_config: None,
        }
    }
}

fn approval() -> Condition {
    Condition {
        type_: "Approved".into(),
        status: "True".into(),
        reason: Some("IdentityManagerApproval".into()),
        message: Some("It names a verified tenant's own identity, and nothing else".into()),
        ..Default::default()
    }
}
