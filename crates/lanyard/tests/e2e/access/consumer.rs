//! The library's client, against a real API server.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::ByteString;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use k8s_openapi::jiff::Timestamp;
use kube::api::WatchEvent;
use kube::config::Kubeconfig;
use kube::{Api, Client};
use lanyard_access::consumer::{Consumer, HubIdentity, ProviderFile};
use lanyard_runtime::{Problem, Reason};
use lanyard_sandbox::{Cluster, wait};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{Script, profile};
use crate::fixture::MARKER;
use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

async fn connect(cluster: &Cluster, providers: Value) -> Result<Client, Problem> {
    let file = ProviderFile::parse(&json!({"providers": providers}).to_string()).unwrap();
    let mut offered = profile(cluster, "script", json!({}));
    let mut fallback = offered["status"]["accessProviders"][0].clone();
    fallback["name"] = "fallback".into();
    offered["status"]["credentialProviders"] = json!([fallback]);
    Consumer::new(file, HubIdentity::in_cluster("own"))
        .connect(&serde_json::from_value(offered).unwrap())
        .await
}

/// A namespace whose ConfigMaps everyone may watch, with the accounts `old` and `new`.
async fn open_namespace(name: &str) -> Result<TestNamespace<'static>> {
    let ns = TestNamespace::new(fleet::east().await, name);
    create_namespaces(ns.cluster, &[name]).await?;
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["watch"]}]);
    ns.apply::<Role>("watch", json!({"rules": rules})).await?;
    let binding = json!({"roleRef": {"kind": "Role", "name": "watch"}, "subjects": [{"kind": "Group", "name": "system:authenticated"}]});
    ns.apply::<RoleBinding>("watch", binding).await?;
    for account in ["old", "new"] {
        ns.apply::<ServiceAccount>(account, json!({})).await?;
    }
    Ok(ns)
}

async fn whoami(client: &Client) -> Result<String> {
    let review = Api::<SelfSubjectReview>::all(client.clone())
        .create(&Default::default(), &Default::default())
        .await?;
    Ok(review.status.and_then(|status| status.user_info?.username).unwrap_or_default())
}

/// Keeps asking until the server sees `user`. Not one request may fail on the way.
async fn becomes(client: &Client, user: &str) -> Result<()> {
    let mut failures = Vec::new();
    wait::until(user, EVENTUALLY, async || {
        let answers = futures::future::join_all((0..8).map(|_| whoami(client))).await;
        failures.extend(
            answers.iter().filter_map(|answer| answer.as_ref().err().map(ToString::to_string)),
        );
        ensure!(answers.iter().flatten().all(|name| name.ends_with(user)));
        Ok(())
    })
    .await?;
    ensure!(failures.is_empty(), "{failures:?}");
    Ok(())
}

fn soon() -> Timestamp {
    Timestamp::now() + Duration::from_secs(3)
}

#[tokio::test]
async fn a_token_is_replaced_when_refused_and_before_it_expires_under_a_running_watch() -> Result<()>
{
    let (ns, script) = (open_namespace("rotating").await?, Script::answering()?);
    let token = async |account| ns.cluster.service_account_token("rotating", account, &[]).await;
    script.answer(json!({"token": format!("{}\n", token("old").await?)}))?;
    let client = connect(ns.cluster, json!([script.provider("script")])).await?;
    let maps = Api::<ConfigMap>::namespaced(client.clone(), "rotating");
    let mut watch = maps.watch(&Default::default(), "0").await?.boxed();
    becomes(&client, ":old").await?;
    assert_eq!(script.runs(), 1);

    // Eight requests are refused at once, and share one run.
    script.answer(json!({"token": token("new").await?, "expirationTimestamp": Timestamp::now() + Duration::from_secs(20)}))?;
    ns.delete::<ServiceAccount>("old").await?;
    becomes(&client, ":new").await?;
    assert_eq!(script.runs(), 2);

    ns.apply::<ServiceAccount>("next", json!({})).await?;
    script.answer(json!({"token": token("next").await?}))?;
    becomes(&client, ":next").await?;

    ns.apply::<ConfigMap>("late", json!({})).await?;
    let event = tokio::time::timeout(EVENTUALLY, watch.try_next()).await??;
    assert!(matches!(event, Some(WatchEvent::Added(_))), "{event:?}");
    Ok(())
}

#[tokio::test]
async fn a_new_certificate_gets_new_connections_and_ends_the_old_watches() -> Result<()> {
    let (ns, script) = (open_namespace("recertified").await?, Script::answering()?);
    let certificate = |user| -> Result<Value> {
        let auth = Kubeconfig::read_from(ns.cluster.user_kubeconfig(user, &[])?)?
            .auth_infos
            .remove(0)
            .auth_info
            .unwrap();
        let pem = |data: &str| {
            Ok::<_, anyhow::Error>(String::from_utf8(
                serde_json::from_value::<ByteString>(data.into())?.0,
            )?)
        };
        let (chain, key) = (
            pem(&auth.client_certificate_data.unwrap())?,
            pem(auth.client_key_data.unwrap().expose_secret())?,
        );
        Ok(
            json!({"clientCertificateData": chain, "clientKeyData": key, "expirationTimestamp": soon()}),
        )
    };
    script.answer(certificate("first")?)?;
    let client = connect(ns.cluster, json!([script.provider("script")])).await?;
    let maps = Api::<ConfigMap>::namespaced(client.clone(), "recertified");
    let watch = maps.watch(&Default::default(), "0").await?;
    becomes(&client, "first").await?;

    script.answer(certificate("second")?)?;
    becomes(&client, "second").await?;
    let events: Vec<_> = tokio::time::timeout(EVENTUALLY, watch.try_collect()).await??;
    assert!(events.iter().all(|event| matches!(event, WatchEvent::Bookmark(_))));
    Ok(())
}

#[tokio::test]
async fn a_plugin_that_fails_is_named_and_not_quoted_and_no_other_is_tried() -> Result<()> {
    let (cluster, fallback) = (fleet::east().await, Script::answering()?);
    let cases = [
        (format!("echo {MARKER}; echo {MARKER} >&2; exit 3"), "exit status: 3"),
        (format!("echo {MARKER}"), "not an ExecCredential"),
        ("read line || exit 4".to_owned(), "exit status: 4"),
        ("yes".to_owned(), "limit of 1 MiB"),
    ];
    for (body, hint) in cases {
        let script = Script::new(&body)?;
        let providers = json!([script.provider("script"), fallback.provider("fallback")]);
        let problem = connect(cluster, providers).await.err().unwrap();
        assert_eq!(problem.reason, Reason::PluginFailed);
        assert!(
            problem.to_string().contains(hint) && !problem.to_string().contains(MARKER),
            "{problem}"
        );
    }
    assert_eq!(fallback.runs(), 0);
    Ok(())
}
