use std::fs;
use std::path::Path;

use http::header::{AUTHORIZATION, UPGRADE};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::Config;
use serde_json::json;
use tokio::net::TcpListener;

use crate::client::fake::{Fake, reply};
use crate::client::wire::Protocol::Http1;
use crate::{Fault, Kube, Login, Session};

/// A server on loopback that accepts every token but `token-1` at `/strict`, and answers with it.
async fn serve() -> Config {
    let fake = Fake::new(Http1, 1, async |head: http::request::Parts, _| {
        let shown = head.headers[AUTHORIZATION].to_str().unwrap().to_owned();
        reply(if head.uri == "/strict" && shown == "Bearer token-1" { 401 } else { 200 }, shown)
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            fake.accept(stream);
        }
    });
    Config::new(url.parse().unwrap())
}

/// Its plugin notes each run in the file `runs`, and then runs `script`.
fn with_plugin(mut config: Config, runs: &Path, script: &str) -> Config {
    let script = format!(r#"echo "$KUBERNETES_EXEC_INFO" >> "$RUNS"; {script}"#);
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "/bin/sh",
        "args": ["-c", script],
        "env": [{"name": "RUNS", "value": runs}],
        "interactiveMode": "Never",
    });
    config.auth_info.exec = Some(serde_json::from_value(exec).unwrap());
    config
}

#[tokio::test]
async fn a_plugins_token_is_kept_until_it_ends_or_is_refused() {
    let end = Timestamp::now() + SignedDuration::from_secs(55);
    for printed in [
        format!(
            r#"{{"status":{{"token":"token-%d","clientKeyData":null,"expirationTimestamp":"{end}"}}}}"#
        ),
        r"kind: ExecCredential\nstatus:\n  token: token-%d\n".to_owned(),
    ] {
        let runs = tempfile::NamedTempFile::new().unwrap();
        let script = format!(r#"printf '{printed}' $(wc -l < "$RUNS")"#);
        let kube = Kube::new(with_plugin(serve().await, runs.path(), &script)).unwrap();
        for _ in 0..5 {
            assert_eq!(kube.get_bytes("/").await.unwrap(), "Bearer token-1");
        }
        assert_eq!(kube.get_bytes("/strict").await.unwrap(), "Bearer token-2");

        let runs = fs::read_to_string(&runs).unwrap();
        let requests = runs.lines().map(|line| line.parse::<serde_json::Value>().unwrap());
        let request = json!({
            "apiVersion": "client.authentication.k8s.io/v1",
            "kind": "ExecCredential",
            "spec": {"interactive": false},
        });
        assert_eq!(Vec::from_iter(requests), [request.clone(), request]);
    }
}

#[tokio::test]
async fn a_plugin_that_fails_is_named_and_not_quoted() {
    let runs = tempfile::NamedTempFile::new().unwrap();
    for (script, expected) in [
        ("echo hunter2; exit 3", "ended with exit status: 3"),
        ("echo hunter2", "printed no ExecCredential"),
        (r#"echo '{"status":{"clientKeyData":"hunter2"}}'"#, "gave neither a token nor"),
    ] {
        let error = Kube::new(with_plugin(serve().await, runs.path(), script)).err().unwrap();
        assert!(matches!(error.fault, Fault::Credential(_)));
        let error = error.to_string();
        assert!(error.contains(&format!("plugin /bin/sh {expected}")), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_token_in_the_kubeconfig_ranks_above_its_plugin() {
    let runs = tempfile::NamedTempFile::new().unwrap();
    let mut config = with_plugin(serve().await, runs.path(), "exit 1");
    config.auth_info.token = Some("static".into());
    assert_eq!(Kube::new(config).unwrap().get_bytes("/").await.unwrap(), "Bearer static");
    assert_eq!(fs::read_to_string(&runs).unwrap(), "");
}

#[tokio::test]
async fn kubes_client_shows_a_sessions_token_in_upgrades_too() {
    let mut config = serve().await;
    config.root_cert = Some(Vec::new());
    let login = async || Ok(Login { token: Some("t".into()), certificate: None, expires: None });
    let client = kube::Client::from(Session::new(config, login));
    for request in [http::Request::get("/"), http::Request::get("/").header(UPGRADE, "websocket")] {
        assert_eq!(client.request_text(request.body(vec![]).unwrap()).await.unwrap(), "Bearer t");
    }
}
