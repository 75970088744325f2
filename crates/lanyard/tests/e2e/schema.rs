//! The mistakes that fail `kubectl apply --dry-run=server`, and the oddities that must not.

use anyhow::Result;
use kube::Api;
use kube::api::{ApiResource, DynamicObject};
use lanyard_api::lanyard::{SECRET_REF_LIMIT, SecretSource, SyncedSecret};
use serde_json::{Value, json};

use crate::admission::dry_run;
use crate::fleet::hub;

/// Why the hub would refuse a `kind` with this spec.
async fn refusal(kind: &ApiResource, spec: &Value) -> Result<Option<String>> {
    let api = Api::<DynamicObject>::namespaced_with(hub().await.client()?, "default", kind);
    let object = DynamicObject::new("tried", kind).data(json!({"spec": spec}));
    Ok(match api.create(&dry_run(), &object).await {
        Ok(_) => None,
        Err(kube::Error::Api(status)) => Some(status.message.clone()),
        Err(error) => return Err(error.into()),
    })
}

fn entry(entry: Value) -> Value {
    json!({"from": [entry]})
}

fn item(mut fields: Value) -> Value {
    fields["sourceRef"] = json!({"name": "vault"});
    entry(fields)
}

fn path(path: &str) -> Value {
    with("clusters", json!({"namespace": "fleet"}), item(json!({"path": path})))
}

fn with(field: &str, value: Value, mut spec: Value) -> Value {
    spec[field] = value;
    spec
}

/// A spec for the hub alone, with one more field.
fn setting(field: &str, value: Value) -> Value {
    with(field, value, item(json!({"path": "db"})))
}

fn target(target: Value) -> Value {
    setting("target", target)
}

fn rollout(rollout: Value) -> Value {
    with("rollout", rollout, path("db"))
}

fn selecting(expression: Value) -> Value {
    json!({"matchExpressions": [expression]})
}

#[tokio::test]
async fn a_mistake_is_refused_with_its_fix() -> Result<()> {
    let (secret_ref, generate) = (json!({"name": "tls"}), json!({"key": "k"}));
    let source = |source: Value| entry(json!({"sourceRef": source, "path": "db"}));
    let rotating = |every: &str| entry(json!({"generate": {"key": "k", "rotateEvery": every}}));
    let near = selecting(json!({"key": "env", "operator": "Near"}));
    let valueless = selecting(json!({"key": "env", "operator": "In"}));
    let waves = json!([{"selector": {}}]);
    let too_many = vec![json!({"secretRef": secret_ref}); SECRET_REF_LIMIT + 1];
    let cases = [
        (target(json!({"name": "Bad_Name"})), "lower-case"),
        (target(json!({"name": "not..a.name"})), "beside each '.'"),
        (source(json!({"name": "my vault"})), "lower-case"),
        (source(json!({"name": "vault", "namespace": "a.b"})), "lower-case"),
        (entry(json!({"secretRef": {"name": "team/tls"}})), "lower-case"),
        (entry(json!({"secretRef": {"name": "tls", "namespace": "Team"}})), "lower-case"),
        (setting("namespaces", json!({"names": ["shop", "team-*"]})), "lower-case"),
        (setting("clusters", json!({"namespace": ""})), "lower-case"),
        (item(json!({"path": "db", "keys": {"a": "a b"}})), "keys.a"),
        (item(json!({"path": "db", "keys": {"a": "..a"}})), "keys.a"),
        (target(json!({"template": {"a/b": "x"}})), "for a key"),
        (entry(json!({"generate": {"key": "."}})), "for a key"),
        (path("/apps/db"), "no '/' at either end"),
        (path("apps//db"), "no '//'"),
        (item(json!({"folder": "apps/"})), "no '/' at either end"),
        (path("../other/db"), "'..' segment"),
        (path("apps/{{ clustr.name }}"), "write cluster.name"),
        (path("apps/{{ cluster.labels.a-b }}"), "write cluster.name"),
        (path("apps/{{ cluster.name"), "write cluster.name"),
        (item(json!({"path": "{{ cluster.name }}"})), "set clusters"),
        (with("target", json!({"local": true}), path("{{ cluster.name }}")), "remove target.local"),
        (target(json!({"removalDelay": "60"})), "from 0s to 720h"),
        (target(json!({"removalDelay": "30d 1s"})), "from 0s to 720h"),
        (rollout(json!({"waves": [{"selector": {}, "pause": "1M"}]})), "from 0s to 720h"),
        (rollout(json!({"waves": waves, "timeout": "0s"})), "from 1s to 24h"),
        (rollout(json!({"waves": waves, "timeout": "1.5d"})), "from 1s to 24h"),
        (rotating("500ms"), "from 1s to 10y"),
        (rotating("11y"), "from 1s to 10y"),
        (rotating("monthly"), "from 1s to 10y"),
        (item(json!({})), "exactly one of"),
        (item(json!({"path": "db", "folder": "apps"})), "exactly one of"),
        (entry(json!({"path": "db"})), "name it in sourceRef"),
        (item(json!({"secretRef": secret_ref})), "sourceRef goes only"),
        (entry(json!({"issue": {"path": "pki/issue/web"}})), "name it in sourceRef"),
        (item(json!({"issue": {"path": "/pki/issue/web"}})), "database/creds/app"),
        (item(json!({"issue": {"path": "db/creds/{{ cluster.name }}"}})), "share one issued"),
        (item(json!({"issue": {"path": "db/creds/app"}, "optional": true})), "remove optional"),
        (item(json!({"folder": "apps", "version": 2})), "version goes only"),
        (item(json!({"folder": "apps", "keys": {"a": "b"}})), "keys goes only"),
        (entry(json!({"generate": generate, "optional": true})), "remove optional"),
        (json!({"from": [{"generate": generate}, {"generate": generate}]}), "a key of its own"),
        (json!({"from": too_many}), "at most 16 secretRef"),
        (setting("namespaces", json!({"names": []})), "set names or selector"),
        (setting("rollout", json!({"waves": waves})), "rollout needs clusters"),
        (target(json!({"local": false})), "there are no clusters"),
        (setting("clusters", json!({"namespace": "fleet", "selector": near})), "DoesNotExist"),
        (setting("namespaces", json!({"selector": near})), "DoesNotExist"),
        (rollout(json!({"waves": [{"selector": valueless}]})), "need values"),
        (setting("namespaces", json!({"selector": {"registry": "true"}})), "matchLabels"),
        (rollout(json!({"waves": [{"selector": {"env": "staging"}}]})), "matchLabels"),
        (target(json!({"type": "kubernetes.io/service-account-token"})), "mints credentials"),
        (target(json!({"type": "lanyard.dev/generated"})), "reserved"),
    ];
    let kind = ApiResource::erase::<SyncedSecret>(&());
    for (spec, fix) in cases {
        let refusal = refusal(&kind, &spec).await?.unwrap_or_default();
        assert!(refusal.contains("is invalid") && refusal.contains(fix), "{spec}: {refusal}");
    }
    Ok(())
}

#[tokio::test]
async fn what_works_is_accepted() -> Result<()> {
    let exists = selecting(json!({"key": "env", "operator": "Exists"}));
    let longest = json!({"sourceRef": {"name": "vault"}, "path": "x".repeat(1024)});
    let waves = json!([{"selector": exists, "pause": "0"}, {"selector": {}, "pause": "30d"}]);
    let specs = [
        path("vaults/Équipe 一/items/My {DB} ..."),
        path("vaults/Team/items/.."),
        path(r#"a/{{cluster.name}}-{{ cluster.labels.region }}/{{ cluster.labels["a.b/c"] }}"#),
        path("{{ cluster.labels['a-b'] }}/..db"),
        json!({"from": vec![longest; 64]}),
        entry(json!({"sourceRef": {"name": "a.b", "namespace": ""}, "path": "db", "folder": null})),
        item(json!({"path": "db", "version": 2, "keys": {"any name": ".env"}, "optional": true})),
        entry(json!({"secretRef": {"name": "tls"}, "keys": {"tls.crt": "crt"}, "optional": true})),
        entry(json!({"generate": {"key": "k", "rotateEvery": "10y"}})),
        target(json!({"name": "a.b-c", "type": "", "template": {".dockerconfigjson": "{{ a }}"}})),
        setting("namespaces", json!({"selector": {}})),
        rollout(json!({"waves": waves, "timeout": "23h 60m"})),
    ];
    let kind = ApiResource::erase::<SyncedSecret>(&());
    for spec in specs {
        assert_eq!(refusal(&kind, &spec).await?, None, "{spec}");
    }
    Ok(())
}

#[tokio::test]
async fn a_source_lists_only_paths_at_which_something_can_be_issued() -> Result<()> {
    let kind = ApiResource::erase::<SecretSource>(&());
    let good = ["db/creds/app", "a/db/static-creds/app", "pki/issuer/next/issue/web"];
    let bad = ["db/creds/*", "db/creds", "pki/sign/web", "secret/data/db"];
    for path in good.into_iter().chain(bad) {
        let vault = json!({"address": "https://v", "auth": {}, "issuePaths": [path]});
        let refusal = refusal(&kind, &json!({"vault": vault})).await?;
        assert_eq!(
            refusal.is_some_and(|it| it.contains("no wildcard")),
            bad.contains(&path),
            "{path}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn the_schema_and_the_operator_agree_on_durations() -> Result<()> {
    use lanyard_runtime::duration::{DurationRange, hours, seconds};
    let range = DurationRange::new(seconds(1), hours(720));
    let kind = ApiResource::erase::<SecretSource>(&());
    let texts = "1s|1000ms|0.5m|90 sec|1h30m|1h 30m|2hours 5mins|30d|720h|43200m|4w 2d|0h 1s|1s 5µs|\
                 |0|0s|999ms|0.5s|60|-1s|1H|soon|721h|31d|30d 1s|5w|1M|1y|2592001s";
    for text in texts.split('|') {
        let refusal = refusal(
            &kind,
            &json!({"refreshInterval": text, "vault": {"address": "https://v", "auth": {}}}),
        )
        .await?;
        assert_eq!(refusal.is_none(), range.parse(text).is_ok(), "{text:?}: {refusal:?}");
        assert!(refusal.is_none_or(|refusal| refusal.contains("from 1s to 720h")), "{text:?}");
    }
    Ok(())
}
