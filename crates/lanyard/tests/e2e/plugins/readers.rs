//! The two plugins that read a Secret.

use std::fs;

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use lanyard_access::consumer::REQUIRE_PIN;
use lanyard_sandbox::wait;
use serde_json::{Value, json};

use super::rig::{CredentialNamespace, Plugin, V1, V1BETA1, check_failure, endpoint, kubeconfig};
use crate::fixture::MARKER;
use crate::fleet::{self, EVENTUALLY};

fn token_reader(credentials: &CredentialNamespace, secret: &str) -> Plugin {
    credentials.plugin(&["secret"], json!({"clusterName": secret}))
}

/// Stores a kubeconfig for east, and gives the plugin that reads it.
async fn kubeconfig_reader(credentials: &CredentialNamespace, user: Value) -> Result<Plugin> {
    credentials
        .put_unpinned("file", json!({"value": kubeconfig(endpoint(credentials.east), user)}))
        .await?;
    Ok(credentials.plugin(&["kubeconfig-secret"], json!({"name": "file", "key": "value"})))
}

/// An unsigned JWT that ends at `end`.
fn jwt(end: Timestamp) -> String {
    let claims = json!(ByteString(json!({"exp": end.as_second()}).to_string().into()));
    format!("{MARKER}.{}.x", claims.as_str().unwrap().trim_end_matches('='))
}

async fn expiry(plugin: &Plugin) -> Result<Timestamp> {
    Ok(serde_json::from_value(plugin.reply().await?["status"]["expirationTimestamp"].take())?)
}

#[tokio::test]
async fn kubectl_gets_in_with_either_version_under_every_file_name() -> Result<()> {
    let credentials = CredentialNamespace::new("reader-names").await?;
    for version in [V1, V1BETA1] {
        let file_reader =
            kubeconfig_reader(&credentials, json!({"token": credentials.token})).await?;
        // A plugin, its file name, and how many words of the command that name stands for.
        let cases = [
            (token_reader(&credentials, "east"), "kubectl-lanyard", 0),
            (token_reader(&credentials, "east"), "secretreader-plugin", 2),
            (file_reader, "kubeconfig-secretreader-plugin", 2),
        ];
        for (plugin, name, implied) in cases {
            let mut plugin = plugin.called(name)?;
            plugin.args.drain(..implied);
            plugin.version = version;
            assert_eq!(plugin.user().await?, credentials.guest(), "{name} {version}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_call_is_one_request_to_the_hub() -> Result<()> {
    let credentials = CredentialNamespace::new("reader-requests").await?;
    // The administrator's name is shared, and the reader has made requests already.
    let hub = credentials.ns.cluster;
    let file = hub.user_kubeconfig("counted", &["system:masters"])?.display().to_string();
    let args = ["secret", "--kubeconfig", &file, "--namespace", credentials.namespace()];
    Plugin::new(credentials.east, &args, json!({"clusterName": "east"})).reply().await?;
    let requests = wait::until("the request to be logged", EVENTUALLY, async || {
        let events = hub.requests_by("counted")?.into_iter();
        let requests: Vec<_> = events.map(|event| (event.verb, event.name)).collect();
        ensure!(requests.iter().any(|(_, name)| name.is_some()), "there are {requests:?}");
        Ok(requests)
    });
    assert_eq!(requests.await?, [("get".to_owned(), Some("east".to_owned()))]);
    Ok(())
}

#[tokio::test]
async fn a_stored_certificate_gets_kubectl_in() -> Result<()> {
    let credentials = CredentialNamespace::new("reader-certificate").await?;
    let file = fs::read_to_string(credentials.east.user_kubeconfig("carol", &[])?)?;
    credentials.put("file", json!({"value": file})).await?;
    let config = json!({"name": "file", "key": "value", "context": "east"});
    assert_eq!(credentials.plugin(&["kubeconfig-secret"], config).user().await?, "carol");
    Ok(())
}

#[tokio::test]
async fn a_profile_pointed_at_another_server_gets_no_credential() -> Result<()> {
    let credentials = CredentialNamespace::new("reader-pins").await?;
    let reader = |flag| credentials.plugin(&["secret", flag], json!({"clusterName": "east"}));
    assert_eq!(reader("--require-pin").user().await?, credentials.guest());
    let file_reader = kubeconfig_reader(&credentials, json!({"token": credentials.token})).await?;
    for mut plugin in [token_reader(&credentials, "east"), reader("--allow-unpinned"), file_reader]
    {
        plugin.endpoint = endpoint(fleet::hub().await);
        plugin.refuses(&["another server"]).await?;
        assert!(plugin.user().await.unwrap_err().to_string().contains("another server"));
    }
    Ok(())
}

#[tokio::test]
async fn an_unpinned_token_needs_the_flag_or_the_stock_file_name() -> Result<()> {
    let credentials = CredentialNamespace::new("reader-unpinned").await?;
    credentials.put_unpinned("loose", json!({"token": credentials.token})).await?;
    token_reader(&credentials, "loose").refuses(&["not pinned", "lanyard.dev/server"]).await?;

    let mut flagged =
        credentials.plugin(&["secret", "--allow-unpinned"], json!({"clusterName": "loose"}));
    let mut stock = token_reader(&credentials, "loose").called("secretreader-plugin")?;
    stock.args.drain(..2);
    for plugin in [&mut flagged, &mut stock] {
        assert_eq!(plugin.user().await?, credentials.guest());
        plugin.env.push((REQUIRE_PIN, "true".into()));
        plugin.refuses(&["not pinned"]).await?;
        plugin.env.clear();
    }
    stock.args.push("--require-pin".into());
    stock.refuses(&["not pinned"]).await
}

#[tokio::test]
async fn another_namespace_is_read_only_if_the_flags_list_it() -> Result<()> {
    let (own, other) = (
        CredentialNamespace::new("reader-own").await?,
        CredentialNamespace::new("reader-other").await?,
    );
    other.admit(&own).await?;
    kubeconfig_reader(&other, json!({"token": other.token})).await?;
    let config = json!({"name": "file", "key": "value", "namespace": other.namespace()});
    let mut plugin = own.plugin(&["kubeconfig-secret"], config);
    plugin.refuses(&["[kubeconfig-secretreader]", "--allow-namespaces"]).await?;
    plugin.args.push("--allow-namespaces=unused,reader-other".into());
    assert_eq!(plugin.user().await?, other.guest());
    Ok(())
}

#[tokio::test]
async fn a_reply_ends_with_its_credential_or_in_five_minutes() -> Result<()> {
    let credentials = CredentialNamespace::new("reader-expiry").await?;
    let plugin = token_reader(&credentials, "east");
    let minutes = |count| {
        Timestamp::from_second((Timestamp::now() + SignedDuration::from_mins(count)).as_second())
    };
    for token in [credentials.token.as_str(), "opaque"] {
        credentials.put("east", json!({"token": token})).await?;
        let (earliest, end, latest) = (minutes(5)?, expiry(&plugin).await?, minutes(5)?);
        assert!((earliest..=latest).contains(&end), "{end}");
    }
    let soon = minutes(3)?;
    credentials.put("east", json!({"token": jwt(soon)})).await?;
    assert_eq!(expiry(&plugin).await?, soon);
    credentials.put("east", json!({"token": jwt(minutes(-1)?)})).await?;
    plugin.refuses(&["expired"]).await
}

#[tokio::test]
async fn a_newline_around_a_token_is_dropped() -> Result<()> {
    let credentials = CredentialNamespace::new("reader-newline").await?;
    credentials.put("east", json!({"token": format!("{}\n", credentials.token)})).await?;
    assert_eq!(token_reader(&credentials, "east").user().await?, credentials.guest());
    Ok(())
}

#[tokio::test]
async fn a_malformed_request_gives_one_line_that_names_the_identity() -> Result<()> {
    let credentials = CredentialNamespace::new("reader-request").await?;
    let request = |version: &str, spec| {
        Some(json!({"apiVersion": version, "kind": "ExecCredential", "spec": spec}).to_string())
    };
    let asking = |config| {
        request(V1, json!({"cluster": {"server": credentials.east.server(), "config": config}}))
    };
    let cases = [
        (None, "is not set"),
        (Some(format!("{{{MARKER}\n")), "not an ExecCredential"),
        (request("client.authentication.k8s.io/v1alpha1", json!({})), "v1 or v1beta1"),
        (request(V1, json!({})), "provideClusterInfo"),
        (request(V1, json!({"cluster": {"server": " "}})), "names no server"),
        (asking(json!({"name": "east"})), "clusterName"),
        (asking(json!({"clusterName": 7})), "clusterName"),
        (asking(json!({"clusterName": "../secrets/east"})), "clusterName"),
        (asking(json!({"clusterName": "absent"})), "no Secret reader-request/absent"),
    ];
    let plugin = token_reader(&credentials, "east");
    let identity =
        ["[secretreader] ", "source flags", &credentials.kubeconfig, "namespace reader-request"];
    for (request, expected) in cases {
        let exit = plugin.run_with(request.as_deref()).await?;
        check_failure(&exit, &[&identity[..], &[expected]].concat())?;
    }
    Ok(())
}

#[tokio::test]
async fn a_malformed_secret_gives_one_line_that_does_not_quote_it() -> Result<()> {
    let credentials = CredentialNamespace::new("reader-secret").await?;
    let tokens = [
        (json!({"other": MARKER}), "missing or empty"),
        (json!({"token": format!("{MARKER}\n{MARKER}")}), "characters"),
    ];
    for (data, expected) in tokens {
        credentials.put("bad", data).await?;
        token_reader(&credentials, "bad").refuses(&["Secret reader-secret/bad", expected]).await?;
    }
    let users = [
        (json!({"token": [MARKER]}), "cannot be parsed"),
        (json!({"exec": {"command": MARKER}}), "never followed"),
        (json!({"client-certificate": MARKER, "client-key": MARKER}), "names a file"),
    ];
    for (user, expected) in users {
        kubeconfig_reader(&credentials, user).await?.refuses(&[expected]).await?;
    }
    let config = json!({"name": "file", "key": "value", "context": "two\nlines"});
    credentials.plugin(&["kubeconfig-secret"], config).refuses(&["no context two lines"]).await
}
