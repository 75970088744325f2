//! What is particular to listing Vault's folders.

use lanyard_sandbox::relay::Verdict;
use serde_json::json;

use super::rig::{Rig, assert_says};

#[tokio::test]
async fn a_denied_listing_names_a_rule_that_works_and_tells_nothing_of_the_folder() {
    let rig = Rig::start().await;
    let token = rig.vault.token(&["team", "lists"]).await.unwrap();
    let cases = [
        ("secret", 2, r#"path "secret/metadata/team/web/*" { capabilities = ["list"] }"#),
        (
            "kv1",
            1,
            r#"path "kv1/team/web/" { capabilities = ["list"] } path "kv1/team/web/*" { capabilities = ["list", "read"] }"#,
        ),
    ];
    for (mount, version, rule) in cases {
        rig.vault.put(mount, "team/web/a/db", &json!({"password": "1"})).await.unwrap();
        let vault = json!({"mount": mount, "kvVersion": version, "pathPrefix": "team"});
        let source = rig.source(vault, &token);
        let denial = source.list("web").await.unwrap_err();
        assert_says(&denial, &["SourceDenied cannot list", rule]);
        assert_eq!(source.list("nil").await.unwrap_err(), denial.replace("/web/", "/nil/"));

        rig.vault.policy("lists", rule).await.unwrap();
        assert_eq!(source.list("web").await.unwrap().members, ["a/db"]);
        source.read("web/a/db").await.unwrap();
    }
}

#[tokio::test]
async fn a_listing_stays_under_its_prefix_and_in_a_kv_engine_whatever_is_answered() {
    let rig = Rig::start().await;
    let root = rig.vault.root_token();
    let source = rig.source(json!({"pathPrefix": "other"}), root);
    for folder in ["..", "../team", "/team", "a/../../team", ""] {
        assert_says(&source.list(folder).await.unwrap_err(), &["InvalidSpec", "not a valid path"]);
    }
    assert_eq!(rig.requests("/metadata"), 0);

    rig.post("sys/mounts/pki", json!({"type": "pki"})).await;
    let issuer = rig.source(json!({"mount": "pki", "kvVersion": 1}), root);
    assert_says(&issuer.list("certs").await.unwrap_err(), &["only KV engines"]);
    assert_eq!(rig.requests("/pki/certs"), 0);

    let replies = [
        (json!({"data": {"keys": ["db", "../"]}}), "InvalidData", 1),
        (json!({"data": {"keys": ["../../team/db"]}}), "InvalidData", 1),
        (json!({"data": {"keys": ["again/"]}}), "8 levels", 8),
        (json!({"data": {"keys": vec!["a"; 200_000]}}), "LimitExceeded", 1),
        (json!({"lease_id": "1", "data": {"keys": ["db"]}}), "with a lease", 1),
    ];
    for (reply, words, requests) in replies {
        rig.relay.decide(move |request| match &*request.query {
            "list=true" => Verdict::Reply(200.try_into().unwrap(), reply.to_string()),
            _ => Verdict::Pass,
        });
        let before = rig.requests("/metadata/other/web");
        assert_says(&source.list("web").await.unwrap_err(), &[words]);
        assert_eq!(rig.requests("/metadata/other/web") - before, requests, "{words}");
    }
    assert_eq!(rig.requests("team"), 0);
}
