use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use k8s_openapi::api::core::v1::Secret;
use lanyard_access::credential::value;
use serde_json::{Value, json};

use super::*;
use crate::objects::{self, KUBECONFIG};

async fn prepare(options: Options) -> Result<Manifests> {
    manifests(&Peer::Named("laptop".into()), &Peer::Named("datacentre".into()), options).await
}

/// Prepares with a kubeconfig whose current context has the credential `user`.
async fn prepare_with(user: Value, options: Options) -> Result<Manifests> {
    let kubeconfig = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": "https://a.example"}}],
        "users": [{"name": "admin", "user": {"token": "hunter2"}}, {"name": "a", "user": user}],
    });
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, kubeconfig.to_string())?;
    prepare(Options { credential: Some(file.path().into()), ..options }).await
}

fn token(subject: &str) -> Value {
    let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"sub": subject}).to_string());
    json!({"token": format!("e30.{claims}.c2ln")})
}

#[tokio::test]
async fn the_examples_are_what_is_printed() {
    let options = Options {
        ceiling: Some("cpu=8,memory=32Gi".parse().unwrap()),
        slice: Some("batch".into()),
        resources: Some("cpu=2,memory=4Gi,pods=20".parse().unwrap()),
        ..Options::default()
    };
    let manifests = prepare(options).await.unwrap();
    let provider = include_str!("../../../../../examples/peering/provider.yaml");
    let consumer = include_str!("../../../../../examples/peering/consumer.yaml");
    assert_eq!(manifests.for_provider().unwrap(), provider);
    assert_eq!(manifests.for_consumer().unwrap(), consumer);
    assert_eq!(manifests.for_both().unwrap(), format!("{provider}\n{consumer}"));
    assert!(!provider.contains("tenantCondition:"));

    let last = |text: &str| serde_saphyr::from_str::<Value>(text.rsplit("---\n").next()?).ok();
    let slice = last(include_str!("../../../../../examples/peering/slice.yaml"));
    assert!(slice.is_some() && slice == last(consumer));
}

#[tokio::test]
async fn only_the_current_context_of_a_credential_is_passed_on() {
    let user = token("system:serviceaccount:a:b");
    let manifests = prepare_with(user.clone(), Options::default()).await.unwrap();
    let text = manifests.for_consumer().unwrap();
    let secret: Secret = serde_saphyr::from_str(text.rsplit("---\n").next().unwrap()).unwrap();
    let stored = String::from_utf8_lossy(value(&secret, KUBECONFIG).unwrap());
    assert!(stored.contains(user["token"].as_str().unwrap()) && !stored.contains("hunter2"));
    assert!(objects::credential(&secret).is_ok());

    let text = manifests.for_provider().unwrap();
    assert!(text.contains("system:serviceaccount:a:b"), "{text}");
    assert!(!text.contains("kind: Secret") && !text.contains("kind: ServiceAccount"), "{text}");
}

#[tokio::test]
async fn a_credential_must_be_inline_and_have_a_known_user() {
    for (user, why) in [
        (json!({"exec": {"command": "login"}}), "never followed"),
        (json!({"token": "opaque"}), "--user"),
        (token("someone@example.com"), "--user"),
    ] {
        let error = format!("{:#}", prepare_with(user, Options::default()).await.err().unwrap());
        assert!(error.contains(why), "{error}");
    }
    let named = Options { user: Some("someone".into()), ..Options::default() };
    let text = prepare_with(json!({"token": "opaque"}), named).await.unwrap().for_both().unwrap();
    assert!(text.contains("peer-user: someone"), "{text}");
}
