//! A Secret on the hub as a source, and who may name one.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::api::{Patch, PatchParams};
use kube::config::Kubeconfig;
use kube::{Api, ResourceExt};
use lanyard_api::lanyard::{SECRET_REF_LIMIT, SyncedSecret};
use serde_json::{Value, from_value, json};

use crate::admission::{denied, dry_run};
use crate::fixture::{Fixture, all_clusters, message, password};
use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

fn from(secret_ref: Value) -> Value {
    json!({"from": [{"secretRef": secret_ref}]})
}

async fn put(ns: &TestNamespace<'_>, name: &str, version: u32) -> Result<Secret> {
    ns.apply(name, json!({"stringData": {"password": password(version)}})).await
}

/// Lets `user` write SyncedSecrets in `ns`, and use `verbs` on its Secret `held`.
async fn allow(ns: &TestNamespace<'_>, user: &str, verbs: &[&str]) -> Result<()> {
    let rules = json!([
        {"apiGroups": ["lanyard.dev"], "resources": ["syncedsecrets"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["held"], "verbs": verbs},
    ]);
    ns.apply::<Role>(user, json!({"rules": rules})).await?;
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": user});
    let binding = json!({"roleRef": role, "subjects": [{"kind": "User", "name": user}]});
    ns.apply::<RoleBinding>(user, binding).await.map(drop)
}

#[tokio::test]
async fn a_certificate_on_the_hub_follows_to_the_clusters() -> Result<()> {
    let fixture = Fixture::shared("wildcard").await?;
    let east = fixture.join(fleet::east().await).await?;
    fixture.fleet.grant(&fixture.a, all_clusters()).await?;
    let operator = fixture.run().await?;
    let mut spec = from(json!({"name": "tls"}));
    spec["target"] = json!({"type": "kubernetes.io/tls", "local": false});
    spec["clusters"] = fixture.prod();
    fixture.a.ask("tls", spec).await?;
    fixture.a.synced("tls", "ItemNotFound", EVENTUALLY).await?;

    for _ in 0..2 {
        let pair = rcgen::generate_simple_self_signed(["*.example.com".to_owned()])?;
        let (certificate, key) = (pair.cert.pem(), pair.signing_key.serialize_pem());
        let issued = json!({
            "metadata": {"annotations": {"cert-manager.io/issuer-name": "ca"}},
            "type": "kubernetes.io/tls",
            "stringData": {"tls.crt": certificate, "tls.key": key},
        });
        let issued: Secret = fixture.a.apply("tls", issued).await?;
        east.holds("tls", &[("tls.crt", &certificate), ("tls.key", &key)], EVENTUALLY).await?;
        let has_version = |synced: &SyncedSecret| {
            json!(synced.status)["sources"][0]["version"] == json!(issued.resource_version())
        };
        fixture.a.sees("tls", EVENTUALLY, has_version).await?;
        assert_eq!(fixture.a.secret("tls").await?, issued);
    }
    fixture.a.synced("tls", "Synced", EVENTUALLY).await?;
    assert!(!east.secret("tls").await?.annotations().contains_key("cert-manager.io/issuer-name"));

    let last = east.data("tls").await?;
    fixture.a.delete::<Secret>("tls").await?;
    fixture.a.synced("tls", "ItemNotFound", EVENTUALLY).await?;
    assert_eq!(east.data("tls").await?, last);
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_spec_gives_its_writer_no_secret_that_it_could_not_use_itself() -> Result<()> {
    const USER: &str = "secret-writer";
    let fixture = Fixture::shared("writers").await?;
    let (a, b) = (&fixture.a, &fixture.b);
    put(a, "exists", 1).await?;
    allow(a, USER, &["get"]).await?;
    let client = Kubeconfig::read_from(fixture.hub.user_kubeconfig(USER, &[])?)?.try_into()?;
    let api = Api::<SyncedSecret>::namespaced(client, &a.namespace);
    let create = async |name: &str, spec: &Value| {
        let object = from_value(json!({"metadata": {"name": name}, "spec": spec})).unwrap();
        api.create(&dry_run(), &object).await
    };
    let needs = |verb: &str, secret: &str| format!("you need the verb {verb} on Secret {secret},");

    // The last entry is checked like the first, and whether or not its Secret exists.
    let ending_in = |last: Value| {
        let mut entries = vec![json!({"secretRef": {"name": "held"}}); SECRET_REF_LIMIT - 1];
        entries.extend([json!({"generate": {"key": "k"}}), json!({"secretRef": last})]);
        json!({"from": entries})
    };
    for (ns, name) in [(a, "exists"), (a, "absent"), (b, "held")] {
        let spec = ending_in(json!({"namespace": ns.namespace, "name": name}));
        let denial = needs("get", &format!("{}/{name}", ns.namespace));
        denied(&denial, async || create("db", &spec).await).await?;
    }

    let mut adopting = ending_in(json!({"name": "held"}));
    create("db", &adopting).await?;
    adopting["target"] = json!({"adopt": true});
    for name in ["exists", "absent"] {
        denied(&needs("get", name), async || create(name, &adopting).await).await?;
    }
    adopting["target"]["name"] = "held".into();
    denied(&needs("update", "held"), async || create("db", &adopting).await).await?;
    allow(a, USER, &["get", "update"]).await?;
    denied(&needs("delete", "held"), async || create("db", &adopting).await).await?;
    allow(a, USER, &["get", "update", "delete"]).await?;
    create("db", &adopting).await?;

    // Somebody else's spec can be annotated, but neither redirected nor resumed.
    let mut theirs = from(json!({"name": "exists", "namespace": null}));
    theirs["suspend"] = true.into();
    a.ask("theirs", theirs).await?;
    let patch = async |changes: &Value| {
        api.patch("theirs", &PatchParams::default().dry_run(), &Patch::Merge(changes)).await
    };
    for spec in [json!({"suspend": false}), json!({"target": {"name": "held"}})] {
        let (denial, changes) =
            (needs("get", &format!("{}/exists", a.namespace)), json!({"spec": spec}));
        denied(&denial, async || patch(&changes).await).await?;
    }
    patch(&json!({"metadata": {"annotations": {"lanyard.dev/refresh": "now"}}})).await?;
    Ok(())
}

#[tokio::test]
async fn another_namespace_needs_a_grant_by_name_and_a_cycle_is_reported() -> Result<()> {
    let fixture = Fixture::shared("hub-refs").await?;
    let (a, b) = (&fixture.a, &fixture.b);
    let operator = fixture.run().await?;
    let theirs = from(json!({"namespace": b.namespace, "name": "theirs"}));
    let refusal = async |name: &str| -> Result<String> {
        a.ask(name, theirs.clone()).await?;
        let refused = a.synced(name, "RefNotPermitted", EVENTUALLY).await?;
        assert_eq!(a.data(name).await?, None);
        Ok(message(&refused).to_owned())
    };
    let while_absent = refusal("absent").await?;
    put(b, "theirs", 1).await?;
    assert_eq!(refusal("present").await?, while_absent);
    b.grant(a, json!({"group": "", "kind": "Secret"})).await?;
    assert_eq!(refusal("unnamed").await?, while_absent);

    b.grant(a, json!({"group": "", "kind": "Secret", "name": "theirs"})).await?;
    a.has_password("unnamed", 1, EVENTUALLY).await?;
    a.synced("unnamed", "Synced", EVENTUALLY).await?;
    b.withdraw(a).await?;
    a.synced("unnamed", "RefNotPermitted", EVENTUALLY).await?;
    put(b, "theirs", 2).await?;

    a.ask("one", from(json!({"name": "two"}))).await?;
    a.ask("two", from(json!({"name": "one"}))).await?;
    for name in ["one", "two"] {
        let failing = a.synced(name, "InvalidSpec", EVENTUALLY).await?;
        assert!(message(&failing).contains("cycle"), "{}", message(&failing));
    }
    a.ask("two", json!({})).await?;
    for name in ["two", "one"] {
        a.has_password(name, 1, EVENTUALLY).await.context("after the cycle")?;
        a.synced(name, "Synced", EVENTUALLY).await?;
    }
    a.still_has_password("unnamed", 1).await?;
    fixture.finish(operator).await
}
