//! Each mistake gets its own message.

use lanyard_sandbox::relay::Verdict;
use lanyard_stores::PollCause;
use serde_json::json;

use super::rig::{Rig, assert_says};

#[tokio::test]
async fn a_wrong_mount_version_or_path_is_named_with_its_fix() {
    let rig = Rig::start().await;
    rig.post("sys/mounts/pki", json!({"type": "pki"})).await;
    let team = rig.token(json!({"policies": ["team"], "no_default_policy": true})).await;
    let root = rig.vault.root_token();
    let cases: [(_, &str, _, &[&str]); 16] = [
        (json!({"mount": "kv"}), &team, "team/db", &["SourceDenied", "no engine is mounted at kv"]),
        (json!({"mount": "kv"}), root, "team/db", &["InvalidSpec", "check mount"]),
        (json!({"mount": "kv", "namespace": "n"}), root, "db", &[r#"namespace if "n" is"#]),
        (json!({"kvVersion": 1}), &team, "team/db", &["InvalidSpec", "set kvVersion: 2"]),
        (json!({"mount": "kv1"}), &team, "team/db", &["InvalidSpec", "set kvVersion: 1"]),
        (json!({"mount": "kv1"}), root, "team/db", &["InvalidSpec", "set kvVersion: 1"]),
        (json!({"mount": "secret/team"}), &team, "db", &["InvalidSpec", "set mount: secret,"]),
        (json!({"mount": "secret/data", "kvVersion": 1}), &team, "team/db", &["mount: secret,"]),
        (json!({"mount": "pki"}), root, "issue/web", &["InvalidSpec", "engine at pki is pki"]),
        (json!({"mount": "pki", "kvVersion": 1}), root, "cert/ca", &["only KV engines"]),
        (json!({"mount": "auth/token", "kvVersion": 1}), root, "lookup-self", &["only KV engines"]),
        (json!({}), &team, "secret/data/team/db", &["SourceDenied", "write the path as team/db,"]),
        (json!({}), root, "data/team/db", &["ItemNotFound", "write the path as team/db,"]),
        (json!({"pathPrefix": "secret/team"}), &team, "db", &["set pathPrefix: team,"]),
        (json!({}), &team, "other/db", &[r#"add path "secret/data/other/db" { capabilities"#]),
        (
            json!({}),
            "hunter2",
            "team/db",
            &["SourceDenied", "has expired", "valid one in the Secret"],
        ),
    ];
    for (vault, token, path, parts) in cases {
        assert_says(&rig.source(vault, token).failure(path).await, parts);
    }
    assert_eq!(rig.requests("/pki/cert"), 0, "another engine is not read in version 1's form");

    for path in ["/v1", "/ui/vault/secrets"] {
        let address = format!("{}{path}", rig.relay.url());
        let refusal = rig.open(json!({"address": address}), root).err().unwrap();
        assert_says(&refusal.to_string(), &[&format!("address ends in {path},")]);
    }

    // Only OpenBao and Vault Enterprise have namespaces.
    let body = json!({"errors": ["namespace not found"]}).to_string();
    rig.relay.decide(move |_| Verdict::Reply(404.try_into().unwrap(), body.clone()));
    let message = rig.source(json!({"namespace": "typo"}), root).failure("team/db").await;
    assert_says(&message, &["InvalidSpec", "no such namespace; check namespace"]);
}

#[tokio::test]
async fn a_diagnosis_is_made_once_and_tells_nothing_of_other_items() {
    let rig = Rig::start().await;
    let token = rig.vault.token(&["team"]).await.unwrap();
    let source = rig.source(json!({"pathPrefix": "other"}), &token);
    rig.vault.put("secret", "other/aa", &json!({"password": "1"})).await.unwrap();
    let (there, absent) = (source.failure("aa").await, source.failure("zz").await);
    assert_eq!(there.replace("/aa", "/zz"), absent);

    let before = rig.relay.requests().len();
    for _ in 0..5 {
        source.read("aa").await.unwrap_err();
    }
    assert_eq!((rig.relay.requests().len() - before, rig.requests("/mounts/")), (5, 1));
    source.poll(PollCause::Refresh, "aa").await.unwrap_err();
    assert_eq!(rig.requests("/mounts/"), 2);
}

#[tokio::test]
async fn a_path_that_answers_with_a_lease_is_refused_and_not_read_again() {
    let rig = Rig::start().await;
    // An engine that issues needs a database. This one is hidden too, so only its reply can tell.
    rig.relay.decide(|request| match &*request.path {
        "/v1/database/creds/app" => {
            let issued = json!({"lease_id": "database/creds/app/1", "data": {"password": "2"}});
            Verdict::Reply(200.try_into().unwrap(), issued.to_string())
        }
        _ => Verdict::Pass,
    });
    let source = rig.source(json!({"mount": "database", "kvVersion": 1}), rig.vault.root_token());
    assert_says(&source.failure("creds/app").await, &["InvalidSpec", "with a lease"]);
    source.poll(PollCause::Refresh, "creds/app").await.unwrap_err();
    assert_eq!(rig.requests("/creds/app"), 1);
}

#[tokio::test]
async fn a_missing_auth_method_is_not_taken_for_a_lockout_or_for_another_method() {
    let rig = Rig::start().await;
    let (mut vault, secret_id) = rig.app_role("team", json!({})).await;
    vault["auth"]["appRole"]["mount"] = "typo".into();
    let message = rig.source(vault, &secret_id).failure("team/db").await;
    assert_says(&message, &["InvalidSpec cannot log in to auth/typo: no auth method is mounted"]);

    let login = json!({"name": "account", "role": "team", "mount": "approle"});
    let source = rig.source(json!({"auth": {"serviceAccount": login}}), "a.b.c");
    assert_says(&source.failure("team/db").await, &["SourceDenied", "of another type"]);
}
