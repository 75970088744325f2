use k8s_openapi::ByteString;
use lanyard_api::liqo::{Aspect, TenantCondition, Verdict};
use lanyard_runtime::Key;
use rcgen::{CertificateParams, DnType, KeyPair};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::names;
use crate::objects::{self, CONTROL_PLANE, KUBECONFIG};

fn object<K: DeserializeOwned>(namespace: &str, name: &str, labels: Value, mut body: Value) -> K {
    body["metadata"] = json!({"namespace": namespace, "name": name, "labels": labels});
    serde_json::from_value(body).unwrap()
}

/// The consumer `c` and the provider `p`, without a handshake and with the slice `s`.
fn whole() -> (Snapshot, Snapshot) {
    let kubeconfig = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": "https://a.example"}}],
        "users": [{"name": "a", "user": {"token": "t"}}],
    });
    let secret = |name, type_| {
        let (key, text) = (Key::new("to-p", name), kubeconfig.to_string());
        let data = [(KUBECONFIG, text.as_bytes())];
        let mut secret = objects::secret(&key, "p", (names::IDENTITY_TYPE, type_), &data);
        secret.metadata.annotations = Some(names::map(&[(names::REMOTE_NAMESPACE, "for-c")]));
        secret
    };
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "s");
    params.not_after = rcgen::date_time_ymd(2040, 1, 1);
    let certificate = params.self_signed(&KeyPair::generate().unwrap()).unwrap().pem();
    let home = names::slice_namespace("c", "s");
    let accepted = |aspect| json!({"type": aspect, "status": "Accepted"});
    let slice = json!({"spec": {}, "status": {
        "conditions": [accepted("Authentication"), accepted("Resources")],
        "authParams": {"signedCRT": ByteString(certificate.into())},
        "nodeLabels": {names::SLICE_NAMESPACE: home},
    }});
    let profile = json!({
        "spec": {"clusterManager": {"name": names::PROFILE_MANAGER}},
        "status": {"conditions": [{
            "type": "ControlPlaneHealthy", "status": "True", "reason": "Healthy", "message": "",
            "lastTransitionTime": "2030-01-01T00:00:00Z",
        }]},
    });
    let original = json!({names::REPLICATION: "true", names::REMOTE_ID: "p"});
    let consumer = Snapshot {
        id: "c".into(),
        tenant_namespaces: vec![objects::namespace("to-p", "p")],
        secrets: vec![
            secret("a", CONTROL_PLANE),
            secret("kubeconfig-resourceslice-s", "ResourceSlice"),
        ],
        slices: vec![object("to-p", "s", original, slice.clone())],
        profiles: Some(vec![object("fleet", "p", json!({}), profile)]),
        ..Default::default()
    };

    let made = || json!({names::MADE_FOR: "for-c", names::SLICE: "s"});
    let role = json!({"roleRef": {"apiGroup": "", "kind": "", "name": names::CONTROL_PLANE_ROLE}});
    let hard = json!({"hard": {"cpu": "2"}});
    let quota = json!({"spec": hard, "status": hard});
    let tenant = json!({
        "spec": {"clusterID": "c", "authzPolicy": "TolerateNoHandshake"},
        "status": {"tenantNamespace": "for-c"},
    });
    let provider = Snapshot {
        id: "p".into(),
        tenant_namespaces: vec![objects::namespace("for-c", "c")],
        slice_namespaces: vec![object("", &home, made(), json!({}))],
        tenants: vec![object("for-c", "c", json!({names::PEER: "c"}), tenant)],
        slices: vec![object("for-c", "s", json!({names::REPLICATED: "true"}), slice)],
        quotas: Some(vec![object(&home, names::SLICE_OBJECTS, made(), quota)]),
        bindings: Some(vec![
            object("for-c", "any", json!({}), role.clone()),
            object(&home, names::SLICE_OBJECTS, made(), role),
        ]),
        ..Default::default()
    };
    (consumer, provider)
}

fn report(here: &Snapshot, there: Option<&Snapshot>) -> StatusReport {
    StatusReport::of(here, there, None, "2030-01-01T00:00:00Z".parse().unwrap())
}

#[test]
fn a_whole_peering_lacks_nothing_from_either_side_and_says_what_is_unseen() {
    let (consumer, provider) = whole();
    for (here, there) in [(&consumer, &provider), (&provider, &consumer)] {
        for there in [Some(there), None] {
            let report = report(here, there);
            assert!(
                matches!(&report.peerings[..], [only] if only.first_missing.is_none()),
                "{report}"
            );
            assert_eq!(report.unseen.is_empty(), there.is_some());
            assert!(report.left_namespaces.is_empty() && report.unseen_here.is_empty());
            report.require_complete().unwrap();
        }
    }
}

#[test]
fn the_first_missing_link_is_named_with_its_fix() {
    type Break = fn(&mut Snapshot, &mut Snapshot);
    let cases: [(Break, &str, &str); 11] = [
        (
            |c, _| c.tenant_namespaces.push(objects::namespace("b", "p")),
            "tenant namespace",
            "to-p, b",
        ),
        (|_, p| p.tenants.clear(), "tenant", "prepare"),
        (
            |_, p| p.tenants[0].spec.tenant_condition = TenantCondition::Drained,
            "tenant",
            "activate c",
        ),
        (|_, p| p.bindings = Some(Vec::new()), "binding", names::PEER_USER),
        (|c, _| c.secrets.push(c.secrets[0].clone()), "credential", "all but one"),
        (|c, _| c.slices[0].metadata.labels = None, "original of slice s", names::REPLICATION),
        (|_, p| p.slices.clear(), "copy of slice s", "peering-consumer"),
        (|_, p| p.quotas.as_mut().unwrap()[0].status = None, "quota of slice s", "not in force"),
        (|_, p| p.bindings.as_mut().unwrap().truncate(1), "binding of slice s", "no RoleBinding"),
        (
            |_, p| {
                let conditions = &mut p.slices[0].status.as_mut().unwrap().conditions;
                conditions
                    .iter_mut()
                    .find(|condition| condition.aspect == Aspect::Resources)
                    .unwrap()
                    .status = Verdict::Denied;
            },
            "grant of slice s",
            "denied",
        ),
        (
            |_, p| {
                p.slices[0].status = None;
                let labels = json!({names::MADE_FOR: "for-c", names::SLICE: "s"});
                let status = json!({"conditions": [{"type": "Approved", "status": "True"}]});
                p.requests.push(object("", "r", labels, json!({"status": status})));
            },
            "certificate of slice s",
            "approved but not signed",
        ),
    ];
    for (spoil, name, fix) in cases {
        let (mut consumer, mut provider) = whole();
        spoil(&mut consumer, &mut provider);
        let report = report(&consumer, Some(&provider));
        let first = report.peerings[0].first_missing.as_ref();
        assert!(
            first.is_some_and(|link| link.name == name && link.detail.contains(fix)),
            "{name}: {report}"
        );
        assert!(first.is_some_and(|link| link.defect.as_ref().unwrap().to_string() == link.detail));
        let error = report.require_complete().unwrap_err().to_string();
        assert_eq!(error, format!("the peering of c with p lacks a link: {name}"));
    }
}

#[test]
fn an_expired_certificate_and_a_namespace_without_its_slice_are_shown() {
    let (consumer, mut provider) = whole();
    let late = StatusReport::of(&consumer, None, None, "2041-01-01T00:00:00Z".parse().unwrap());
    assert!(late.to_string().contains("it expired at 2040-01-01"), "{late}");

    provider.slices.clear();
    assert_eq!(report(&provider, None).left_namespaces[0].name, names::slice_namespace("c", "s"));
    assert!(
        StatusReport::of(&provider, None, Some("other"), Timestamp::now())
            .left_namespaces
            .is_empty()
    );
}
