//! The admission policies, as the API server enforces them.

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::authentication::v1::TokenRequest;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams};
use kube::config::Kubeconfig;
use kube::{Api, Client, Resource};
use lanyard_api::lanyard::SecretSource;
use lanyard_api::porch::{PackageVariant, PackageVariantSet, Repository};
use lanyard_authority::admission::MINTING_TYPES;
use lanyard_sandbox::{Cluster, Instance, wait};
use serde_json::{Value, from_value, json};

use crate::fleet::{Cleanup, EVENTUALLY, binary, create_namespaces, hub};

/// Installs the instance `name`, which watches a new namespace of the same name.
async fn install(name: &str, flags: &[&str]) -> Result<(&'static Cluster, Cleanup)> {
    let (hub, cleanup) = (hub().await, Cleanup::of(name));
    create_namespaces(hub, &[name]).await?;
    Instance::install(binary(), hub, name, &[&["--watch-namespaces", name], flags].concat())
        .await?;
    Ok((hub, cleanup))
}

async fn operator(hub: &Cluster, name: &str) -> Result<Client> {
    let kubeconfig = hub.service_account_kubeconfig(&format!("{name}-system"), name).await?;
    Ok(Kubeconfig::read_from(kubeconfig)?.try_into()?)
}

pub fn dry_run() -> PostParams {
    PostParams { dry_run: true, field_manager: None }
}

/// Waits, since a policy or a permission takes effect a moment after it is written.
pub async fn denied<T>(message: &str, request: impl AsyncFn() -> kube::Result<T>) -> Result<()> {
    wait::until(&format!("the denial {message:?}"), EVENTUALLY, async || {
        let outcome = request().await.map(drop);
        let denial = matches!(&outcome, Err(kube::Error::Api(status)) if status.code == 403 && status.message.contains(message));
        ensure!(denial, "{outcome:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn the_operator_cannot_write_a_secret_that_mints_a_token() -> Result<()> {
    let (hub, _cleanup) = install("minting", &[]).await?;
    let secrets = Api::<Secret>::namespaced(operator(hub, "minting").await?, "minting");
    let secret = |name: &str, type_: &str| -> Secret {
        let annotations = json!({"kubernetes.io/service-account.name": "owner"});
        from_value(json!({"metadata": {"name": name, "annotations": annotations}, "type": type_}))
            .unwrap()
    };
    for type_ in MINTING_TYPES {
        denied("mints a credential", async || {
            secrets.create(&dry_run(), &secret("new", type_)).await
        })
        .await?;
    }
    secrets.create(&dry_run(), &secret("new", "Opaque")).await?;

    // Others may write one, and the operator cannot change it.
    let theirs = secret("theirs", MINTING_TYPES[1]);
    Api::namespaced(hub.client()?, "minting").create(&PostParams::default(), &theirs).await?;
    let theirs = secrets.get("theirs").await?;
    denied("mints a credential", async || secrets.replace("theirs", &dry_run(), &theirs).await)
        .await
}

#[tokio::test]
async fn the_operators_tokens_are_short_and_for_the_vault() -> Result<()> {
    let (hub, _cleanup) = install("tokens", &["--token-audiences", "vault,bao"]).await?;
    hub.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: lanyard-delegate, namespace: tokens}}").await?;
    let accounts = Api::<ServiceAccount>::namespaced(operator(hub, "tokens").await?, "tokens");
    let ask = async |seconds: Option<i64>, audiences: &[&str]| {
        ask_token(&accounts, "lanyard-delegate", seconds, audiences).await
    };
    for seconds in [Some(601), None] {
        denied("over 600 s", async || ask(seconds, &["vault"]).await).await?;
    }
    for audiences in [&[][..], &["other"], &["lanyard:east"], &["vault", hub.issuer()]] {
        denied("--token-audiences", async || ask(Some(600), audiences).await).await?;
    }
    ask(Some(600), &["vault"]).await?;
    ask(Some(600), &["bao"]).await?;
    hub.service_account_token("tokens", "lanyard-delegate", &[]).await.map(drop)
}

#[tokio::test]
async fn the_operators_own_tokens_are_short_and_for_a_cluster() -> Result<()> {
    let (hub, _cleanup) = install("itself", &[]).await?;
    let accounts =
        Api::<ServiceAccount>::namespaced(operator(hub, "itself").await?, "itself-system");
    let ask = async |seconds, audiences: &[&str]| {
        ask_token(&accounts, "itself", Some(seconds), audiences).await
    };
    denied("over 600 s", async || ask(601, &["lanyard:east"]).await).await?;
    let also_the_hub = ["lanyard:east", hub.issuer()];
    for audiences in [&[][..], &["vault"], &also_the_hub] {
        denied("that of a cluster", async || ask(600, audiences).await).await?;
    }
    ask(600, &["lanyard:east"]).await?;
    Ok(())
}

async fn ask_token(
    accounts: &Api<ServiceAccount>,
    name: &str,
    seconds: Option<i64>,
    audiences: &[&str],
) -> kube::Result<TokenRequest> {
    let spec = json!({"expirationSeconds": seconds, "audiences": audiences});
    let request: TokenRequest = from_value(json!({"spec": spec})).unwrap();
    accounts.create_token_request(name, &PostParams::default(), &request).await
}

#[tokio::test]
async fn the_operator_can_only_restart_a_workload() -> Result<()> {
    let (hub, _cleanup) = install("restarts", &[]).await?;
    check_only_restarts(hub, operator(hub, "restarts").await?, "restarts").await
}

/// Checks that `user` can restart each kind of workload in `namespace`, and change nothing else.
pub async fn check_only_restarts(cluster: &Cluster, user: Client, namespace: &str) -> Result<()> {
    const UPSTREAMS: &str = "onepassword.com/finalizer.secret";
    const ANOTHERS: &str = "example.com/wait";
    let kinds = [
        (ApiResource::erase::<Deployment>(&()), json!({"replicas": 0})),
        (ApiResource::erase::<StatefulSet>(&()), json!({"replicas": 0})),
        (ApiResource::erase::<DaemonSet>(&()), json!({"updateStrategy": {"type": "OnDelete"}})),
    ];
    let metadata = |fields| json!({"metadata": fields});
    let template = |fields| json!({"spec": {"template": fields}});
    let annotated = |annotations| metadata(json!({"annotations": annotations}));
    let finalized = |finalizers: &[&str]| metadata(json!({"finalizers": finalizers}));
    let restart = |time: &str| {
        let mut patch = template(annotated(json!({"operator.1password.io/last-restarted": time})));
        patch["metadata"] = json!({"annotations": {"lanyard.dev/restarted-for": time}});
        patch
    };
    let pod = |image| json!({"spec": {"containers": [{"name": "app", "image": image}]}});
    let owner = json!({"apiVersion": "v1", "kind": "Secret", "name": "gone", "uid": "1"});
    let changes = [
        ("spec", json!({"spec": {"minReadySeconds": 5}})),
        ("spec.template", template(pod("other"))),
        ("spec.template", template(json!({"spec": {"serviceAccountName": "admin"}}))),
        ("spec.template.metadata", template(metadata(json!({"labels": {"a": "b"}})))),
        ("spec.template.metadata.annotations", template(annotated(json!({"inject": "yes"})))),
        ("metadata.annotations", annotated(json!({"inject": "yes"}))),
        ("metadata.labels", metadata(json!({"labels": {"a": "b"}}))),
        ("metadata.ownerReferences", metadata(json!({"ownerReferences": [owner]}))),
        ("metadata.finalizers", finalized(&[UPSTREAMS])),
        ("metadata.finalizers", finalized(&[UPSTREAMS, ANOTHERS, "example.com/more"])),
    ];

    for (kind, own_change) in kinds {
        let [admin, user] = [cluster.client()?, user.clone()]
            .map(|client| Api::<DynamicObject>::namespaced_with(client, namespace, &kind));
        let merge = async |api: &Api<DynamicObject>, patch: &Value| {
            api.patch("app", &PatchParams::default(), &Patch::Merge(patch)).await
        };
        let refuses = async |path: &str, patch: &Value| {
            let (trial, patch) = (PatchParams::default().dry_run(), Patch::Merge(patch));
            let message = format!("not change its {path}");
            denied(&message, async || user.patch("app", &trial, &patch).await).await
        };
        let mut workload = DynamicObject::new("app", &kind).data(template(pod("app")));
        workload.metadata.finalizers = Some(vec![UPSTREAMS.into(), ANOTHERS.into()]);
        workload.data["spec"]["selector"] = json!({"matchLabels": {"app": "a"}});
        workload.data["spec"]["template"]["metadata"] = json!({"labels": {"app": "a"}});
        admin.create(&PostParams::default(), &workload).await?;

        refuses("spec", &json!({"spec": own_change})).await?;
        for (path, patch) in &changes {
            refuses(path, patch).await?;
        }
        merge(&user, &restart("first")).await?;

        // Others are not limited, and what they set stays.
        merge(&admin, &template(annotated(json!({"inject": "no"})))).await?;
        for value in [json!("yes"), Value::Null] {
            let patch = template(annotated(json!({"inject": value})));
            refuses("spec.template.metadata.annotations", &patch).await?;
        }
        merge(&user, &restart("second")).await?;

        merge(&user, &finalized(&[ANOTHERS])).await?;
        merge(&admin, &finalized(&[UPSTREAMS])).await?;
        admin.delete("app", &DeleteParams::default()).await?;
        merge(&user, &finalized(&[])).await?;
        assert!(admin.get_opt("app").await?.is_none(), "the {} is not released", kind.kind);
    }
    Ok(())
}

/// Checks that `user` can restart the Argo Rollout `name`, and change nothing else in it.
pub async fn check_only_restarts_rollout(user: Api<DynamicObject>, name: &str) -> Result<()> {
    let trial = PatchParams::default().dry_run();
    let patch = async |changes: &Value| user.patch(name, &trial, &Patch::Merge(changes)).await;
    let template = |fields: Value| json!({"spec": {"template": fields}});
    let restarted = json!({"annotations": {"operator.1password.io/last-restarted": "now"}});
    let changes = [
        ("spec", template(json!({"spec": {"serviceAccountName": "admin"}}))),
        ("spec", template(json!({"metadata": restarted}))),
        ("spec", json!({"spec": {"replicas": 0}})),
        ("spec", json!({"spec": {"workloadRef": {"kind": "Deployment", "name": "other"}}})),
        ("metadata.annotations", json!({"metadata": {"annotations": {"inject": "yes"}}})),
        ("metadata.labels", json!({"metadata": {"labels": {"a": "b"}}})),
        ("metadata.finalizers", json!({"metadata": {"finalizers": ["example.com/wait"]}})),
    ];
    for (path, changes) in &changes {
        denied(&format!("not change its {path}"), async || patch(changes).await).await?;
    }
    let metadata = json!({"annotations": {"lanyard.dev/restarted-for": "again"}});
    patch(&json!({"metadata": metadata, "spec": {"restartAt": "2030-01-01T00:00:00Z"}})).await?;
    Ok(())
}

const DELEGATE: (&str, &str) = ("use", "serviceaccounts");
const CREDENTIAL: (&str, &str) = ("get", "secrets");

#[tokio::test]
async fn naming_a_delegate_needs_use() -> Result<()> {
    let source = |name: &str| json!({"auth": {"serviceAccount": {"name": name, "role": "team"}}});
    check_source("delegate", DELEGATE, "vault", source).await
}

#[tokio::test]
async fn naming_a_credential_needs_get() -> Result<()> {
    let source = |name: &str| json!({"auth": {"tokenSecretRef": {"name": name}}});
    check_source("credential", CREDENTIAL, "vault", source).await
}

#[tokio::test]
async fn naming_a_secret_id_needs_get() -> Result<()> {
    let source =
        |name: &str| json!({"auth": {"appRole": {"roleId": "r", "secretIdRef": {"name": name}}}});
    check_source("secret-id", CREDENTIAL, "vault", source).await
}

#[tokio::test]
async fn naming_a_client_certificate_needs_get() -> Result<()> {
    let source = |name: &str| json!({"auth": {"cert": {"secretRef": {"name": name}}}});
    check_source("client-cert", CREDENTIAL, "vault", source).await
}

#[tokio::test]
async fn naming_a_connect_token_needs_get() -> Result<()> {
    let source = |name: &str| json!({"tokenSecretRef": {"name": name}});
    check_source("connect", CREDENTIAL, "onePasswordConnect", source).await
}

/// One instance serves all six, since they differ only in the field.
#[tokio::test]
async fn naming_a_clouds_delegate_or_credential_needs_it_too() -> Result<()> {
    let team = "claim-clouds";
    let (hub, _cleanup) = install(team, &["--modules", "secrets"]).await?;
    let writes = "{apiGroups: [lanyard.dev], resources: [secretsources], verbs: [create]}";
    let holds = "{apiGroups: [''], resources: [secrets, serviceaccounts], resourceNames: [held], verbs: [get, use]}";
    let kind = ApiResource::erase::<SecretSource>(&());
    let user = user_with(hub, team, "holder", &[writes, holds]).await?;
    let sources = Api::<DynamicObject>::namespaced_with(user, team, &kind);
    let create = async |spec: &Value| {
        sources
            .create(&dry_run(), &DynamicObject::new("cloud", &kind).data(json!({"spec": spec})))
            .await
    };
    let aws = |auth: Value| json!({"aws": {"region": "eu-west-1", "auth": auth}});
    let gcp = |auth: Value| json!({"gcp": {"project": "shop", "auth": auth}});
    let azure =
        |auth: Value| json!({"azure": {"vaultName": "shop", "tenantId": "t", "auth": auth}});
    let specs = |name: &str| {
        [
            ("use", aws(json!({"serviceAccount": {"name": name, "roleArn": "r"}}))),
            ("get", aws(json!({"accessKeySecretRef": {"name": name}}))),
            ("use", gcp(json!({"serviceAccount": {"name": name, "stsAudience": "a"}}))),
            ("get", gcp(json!({"keySecretRef": {"name": name}}))),
            ("use", azure(json!({"serviceAccount": {"name": name, "clientId": "c"}}))),
            ("get", azure(json!({"clientSecret": {"clientId": "c", "secretRef": {"name": name}}}))),
        ]
    };
    for ((verb, another), (_, held)) in specs("another").into_iter().zip(specs("held")) {
        denied(&format!("you need the verb {verb} on"), async || create(&another).await).await?;
        create(&held).await?;
    }

    let mut two_stores = specs("held")[0].1.clone();
    two_stores["vault"] = no_login();
    let key = json!({"name": "held"});
    let two_logins =
        aws(json!({"accessKeySecretRef": key, "serviceAccount": {"name": "held", "roleArn": "r"}}));
    for spec in [json!({}), two_stores, two_logins, gcp(json!({})), azure(json!({}))] {
        let refusal = create(&spec).await.err().map(|error| error.to_string()).unwrap_or_default();
        assert!(refusal.contains("set exactly one of"), "{spec}: {refusal}");
    }
    Ok(())
}

#[tokio::test]
async fn naming_a_variants_delegate_needs_use() -> Result<()> {
    check_claim("variant", "packages", DELEGATE, Specs::with_delegate::<PackageVariant>()).await
}

#[tokio::test]
async fn naming_a_sets_delegate_needs_use() -> Result<()> {
    check_claim("set", "packages", DELEGATE, Specs::with_delegate::<PackageVariantSet>()).await
}

#[tokio::test]
async fn naming_a_repositorys_credential_needs_get() -> Result<()> {
    let specs = Specs {
        kind: ApiResource::erase::<Repository>(&()),
        naming: &|name| json!({"git": {"repo": "https://git.example/a", "secretRef": {"name": name}}}),
        plain: json!({}),
        moved: json!({"writableFrom": ["elsewhere"]}),
        unnamed: vec![
            json!({"git": {"secretRef": null}}),
            json!({"git": {"secretRef": {"name": ""}}}),
        ],
    };
    check_claim("repository", "packages", CREDENTIAL, specs).await
}

/// The specs of one kind that can name an identity.
struct Specs<'a> {
    kind: ApiResource,
    /// One that names it.
    naming: &'a dyn Fn(&str) -> Value,
    /// One that names none.
    plain: Value,
    /// A patch of another field.
    moved: Value,
    /// Patches after which none is named.
    unnamed: Vec<Value>,
}

impl Specs<'_> {
    fn with_delegate<K: Resource<DynamicType = ()>>() -> Self {
        Self {
            kind: ApiResource::erase::<K>(&()),
            naming: &|name| json!({"serviceAccountName": name}),
            plain: json!({}),
            moved: json!({"upstream": {"namespace": "elsewhere"}}),
            unnamed: vec![json!({"serviceAccountName": null}), json!({"serviceAccountName": ""})],
        }
    }
}

/// The only store that the schema accepts with no identity.
fn no_login() -> Value {
    json!({"address": "https://vault.example", "auth": {}})
}

/// `source` gives the settings of `provider`, the address aside, that name an identity.
async fn check_source(
    team: &str,
    permission: (&str, &str),
    provider: &str,
    source: fn(&str) -> Value,
) -> Result<()> {
    let logins =
        json!({"tokenSecretRef": null, "serviceAccount": null, "appRole": null, "cert": null});
    let vault = json!({"address": "https://vault.example", "auth": logins});
    let specs = Specs {
        kind: ApiResource::erase::<SecretSource>(&()),
        naming: &|name| {
            let mut settings = source(name);
            settings["address"] = "https://vault.example".into();
            json!({provider: settings})
        },
        plain: json!({"vault": no_login()}),
        moved: json!({provider: {"address": "https://elsewhere.example"}}),
        unnamed: vec![json!({"vault": vault, "onePasswordConnect": null})],
    };
    check_claim(team, "secrets", permission, specs).await
}

/// Two users may write a kind of `module`. One of them has `verb` on the `resource` called `held`.
async fn check_claim(
    team: &str,
    module: &str,
    (verb, resource): (&str, &str),
    Specs { kind, naming, plain, moved, unnamed }: Specs<'_>,
) -> Result<()> {
    let team = &format!("claim-{team}");
    let (hub, _cleanup) = install(team, &["--modules", module]).await?;
    let ApiResource { group, plural, .. } = &kind;
    let writes =
        &format!("{{apiGroups: [{group}], resources: [{plural}, {plural}/status], verbs: ['*']}}");
    let holds = format!(
        "{{apiGroups: [''], resources: [{resource}], resourceNames: [held], verbs: [{verb}]}}"
    );
    let api = |client| Api::<DynamicObject>::namespaced_with(client, team, &kind);
    let holder = api(user_with(hub, team, "holder", &[writes, &holds]).await?);
    let other = api(user_with(hub, team, "other", &[writes]).await?);

    let object = |name, spec: Value| DynamicObject::new(name, &kind).data(json!({"spec": spec}));
    let patch = async |user: &Api<DynamicObject>, name: &str, changes: Value| {
        user.patch(name, &PatchParams::default().dry_run(), &Patch::Merge(changes)).await
    };
    let moved = || json!({"spec": moved});
    let needs = &format!("you need the verb {verb} on");
    let (named, real) = (object("named", naming("held")), PostParams::default());

    denied(needs, async || other.create(&dry_run(), &named).await).await?;
    denied(needs, async || other.create(&real, &named).await).await?;
    let apply = PatchParams::apply("test").dry_run();
    denied(needs, async || other.patch("named", &apply, &Patch::Apply(&named)).await).await?;
    let mut replacing = naming("held");
    for (field, _) in plain.as_object().into_iter().flatten() {
        if replacing.get(field).is_none() {
            replacing[field] = Value::Null;
        }
    }
    other.create(&real, &object("plain", plain)).await?;
    denied(needs, async || patch(&other, "plain", json!({"spec": replacing})).await).await?;

    api(hub.client()?).create(&dry_run(), &named).await?;
    let stored = holder.create(&real, &named).await?;
    patch(&holder, "named", moved()).await?;
    denied(needs, async || patch(&holder, "named", json!({"spec": naming("another")})).await)
        .await?;

    denied(needs, async || patch(&other, "named", moved()).await).await?;
    let metadata = json!({"labels": {"a": "b"}, "finalizers": ["example.com/wait"]});
    patch(&other, "named", json!({"metadata": metadata})).await?;
    let status =
        Patch::Merge(json!({"spec": naming("another"), "status": {"observedGeneration": 1}}));
    let reported = other.patch_status("named", &PatchParams::default(), &status).await?;
    assert_eq!(reported.data["spec"], stored.data["spec"]);
    for spec in unnamed {
        patch(&other, "named", json!({"spec": spec})).await?;
    }

    user_with(hub, team, "holder", &[writes]).await?;
    denied(needs, async || patch(&holder, "named", moved()).await).await?;
    other.delete("named", &DeleteParams::default()).await?;
    Ok(())
}

/// A user whose only permissions are `rules`, in the namespace `team`.
async fn user_with(hub: &Cluster, team: &str, user: &str, rules: &[&str]) -> Result<Client> {
    hub.apply(&format!(
        "
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{name: {user}, namespace: {team}}}
rules: [{}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: {user}, namespace: {team}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: {user}}}
subjects: [{{kind: User, name: {user}}}]
",
        rules.join(", ")
    ))
    .await?;
    Ok(Kubeconfig::read_from(hub.user_kubeconfig(user, &[])?)?.try_into()?)
}
