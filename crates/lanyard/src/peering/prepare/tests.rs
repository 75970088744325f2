use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use clap::Parser;
use k8s_openapi::api::core::v1::Secret;
use lanyard_access::credential::value;
use serde_json::{Value, json};

use super::*;
use crate::peering::objects::{self, KUBECONFIG};

async fn print(flags: &str) -> Result<String> {
    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        args: PrepareArgs,
    }
    let line = format!("prepare --cluster-id laptop --remote-cluster-id datacentre {flags}");
    render(Line::try_parse_from(line.split_whitespace())?.args).await
}

async fn print_with(user: Value, flags: &str) -> Result<String> {
    let kubeconfig = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": "https://a.example"}}],
        "users": [{"name": "admin", "user": {"token": "hunter2"}}, {"name": "a", "user": user}],
    });
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, kubeconfig.to_string())?;
    print(&format!("--credential {} {flags}", file.path().display())).await
}

fn token(subject: &str) -> Value {
    let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"sub": subject}).to_string());
    json!({"token": format!("e30.{claims}.c2ln")})
}

#[tokio::test]
async fn the_examples_are_what_is_printed() {
    let flags = "--ceiling cpu=8,memory=32Gi --slice batch --resources cpu=2,memory=4Gi,pods=20";
    let provider = include_str!("../../../../../examples/peering/provider.yaml");
    let consumer = include_str!("../../../../../examples/peering/consumer.yaml");
    assert_eq!(print(&format!("{flags} --side provider")).await.unwrap(), provider);
    assert_eq!(print(&format!("{flags} --side consumer")).await.unwrap(), consumer);
    assert_eq!(print(flags).await.unwrap(), format!("{provider}\n{consumer}"));
    assert!(!provider.contains("tenantCondition:"));

    let last = |text: &str| serde_saphyr::from_str::<Value>(text.rsplit("---\n").next()?).ok();
    let slice = last(include_str!("../../../../../examples/peering/slice.yaml"));
    assert!(slice.is_some() && slice == last(consumer));
}

#[tokio::test]
async fn only_the_current_context_of_a_credential_is_passed_on() {
    let user = token("system:serviceaccount:a:b");
    let text = print_with(user.clone(), "--side consumer").await.unwrap();
    let secret: Secret = serde_saphyr::from_str(text.rsplit("---\n").next().unwrap()).unwrap();
    let stored = String::from_utf8_lossy(value(&secret, KUBECONFIG).unwrap());
    assert!(stored.contains(user["token"].as_str().unwrap()) && !stored.contains("hunter2"));
    assert!(objects::credential(&secret).is_ok());

    let text = print_with(user, "--side provider").await.unwrap();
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
        let error = format!("{:#}", print_with(user, "").await.unwrap_err());
        assert!(error.contains(why), "{error}");
    }
    let text = print_with(json!({"token": "opaque"}), "--user someone").await.unwrap();
    assert!(text.contains("peer-user: someone"), "{text}");
}
