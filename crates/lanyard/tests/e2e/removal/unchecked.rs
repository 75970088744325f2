//! What the operator cannot decode or list is neither deleted nor Ready.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use kube::client::Body;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_runtime::{Task, spawn};
use lanyard_sandbox::{Cluster, Exit, Process, wait};
use serde_json::json;
use tokio::net::TcpListener;

use crate::explain::blames;
use crate::fixture::{Fixture, message, polls};
use crate::fleet::commands::kubectl;
use crate::fleet::{self, EVENTUALLY};
use crate::onepassword::warned;

#[tokio::test]
async fn an_object_that_cannot_be_decoded_keeps_its_secrets_and_says_so() -> Result<()> {
    let fixture = Fixture::shared("undecodable").await?;
    let (a, east) = (&fixture.a, fixture.join(fleet::east().await).await?);
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    let before = east.secret("db").await?;

    // The API server takes this for an integer, and passes it on as it is.
    let from = json!([{"sourceRef": {"name": "vault"}, "path": "db", "version": 1.000_000_000_1}]);
    let patch = json!({"spec": {"from": from}}).to_string();
    Exit::of(fixture.hub.kubectl([
        "patch",
        "syncedsecret",
        "db",
        "-n",
        &a.namespace,
        "--type=merge",
        "-p",
        &patch,
    ]))
    .await?
    .success()?;
    let read = format!(
        "get syncedsecret db -n {} -o jsonpath={{.status.conditions[0].reason}},{{.metadata.resourceVersion}}",
        a.namespace
    );
    let status = wait::until("the status to say so", EVENTUALLY, async || {
        assert_eq!(east.data("db").await?.map(|data| data.len()), Some(1), "the copy was removed");
        let status = kubectl(fixture.hub, &read).await?;
        ensure!(status.starts_with("Unreadable,"), "{status}");
        Ok(status)
    })
    .await?;
    warned(a, "db", "Unreadable", "spec.from[0].version").await?;
    blames(a, "syncedsecret/db", "Decoding", "spec.from[0].version").await?;

    // It stops no neighbour, and a restart neither removes the copy nor writes the status again.
    operator.process.kill()?;
    let operator = fixture.run().await?;
    a.ask("neighbour", json!({"clusters": fixture.prod()})).await?;
    a.synced("neighbour", "Synced", EVENTUALLY).await?;
    polls(&operator, 2).await?;
    assert_eq!(kubectl(fixture.hub, &read).await?, status);

    fixture.deliver().await?;
    assert_eq!(east.secret("db").await?, before);
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_rejected_token_shows_in_ready_with_no_change_due() -> Result<()> {
    let fixture = Fixture::shared("revoked").await?;
    let (east, west) = (fleet::east().await, fleet::west().await);
    let copies = [fixture.join(east).await?, fixture.join(west).await?];
    let operator = fixture.instance.run(&["--health-interval=1s"]).await?;
    fixture.deliver().await?;

    for cluster in [east, west] {
        let accounts = crate::test_namespace::TestNamespace::new(cluster, "lanyard-access");
        let listed = accounts.api::<ServiceAccount>().list(&Default::default()).await?;
        let account =
            listed.iter().find(|account| account.name_any().starts_with("revoked.")).unwrap();
        accounts.delete::<ServiceAccount>(&account.name_any()).await?;
    }
    let both_rejected = |synced: &SyncedSecret| {
        let failing = synced
            .status
            .iter()
            .flat_map(|status| &status.clusters)
            .flat_map(|clusters| &clusters.failing);
        failing.filter(|failure| failure.reason == "CredentialRejected").count() == 2
    };
    fixture.a.sees("db", EVENTUALLY, both_rejected).await?;
    fixture.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    let tree = crate::explain::explain(&fixture.a, "syncedsecret/db", "tree").await?;
    assert_eq!(
        (tree.code, tree.stdout.matches("[BROKEN]").count()),
        (Some(1), 2),
        "{}",
        tree.stdout
    );
    for copy in copies {
        copy.still_has_password("db", 1).await?;
    }
    fixture.finish(operator).await
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn a_cache_that_cannot_be_filled_for_a_minute_ends_ready() -> Result<()> {
    let fixture = Fixture::shared("unfilled").await?;
    let (a, b, instance) = (&fixture.a, &fixture.b, &fixture.instance);
    fixture.source(b).await?;
    let own = fixture.hub.service_account_kubeconfig(instance.namespace(), instance.name()).await?;
    let relay = Relay::start(Cluster::client_from(&std::fs::read(own)?).await?).await?;
    let cli = fleet::cli();
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "relay",
        "clusters": [{"name": "relay", "cluster": {"server": relay.url}}],
        "users": [{"name": "relay", "user": {}}],
        "contexts": [{"name": "relay", "context": {"cluster": "relay", "user": "relay"}}],
    });
    let watched = format!("--watch-namespaces={},{}", a.namespace, b.namespace);
    let mut command =
        cli.command(&["run", "--name", instance.name(), "--namespace", instance.namespace()]);
    command.args([
        &watched,
        "--inventory-namespaces",
        &fixture.fleet.namespace,
        "--admin-address=127.0.0.1:0",
        "--kubeconfig",
    ]);
    command.arg(cli.folder().write("relay.kubeconfig", kubeconfig.to_string())?);
    let _operator = Process::spawn(command, cli.folder().path().join("operator.log"))?;
    for ns in [a, b] {
        ns.ask("db", json!({})).await?;
        ns.synced("db", "Synced", EVENTUALLY).await?;
    }

    relay
        .refuse(vec![format!("{}/secrets", a.namespace), format!("{}/syncedsecrets", b.namespace)]);
    fixture.rotate(2).await?;
    for (ns, list) in [(a, "list secrets"), (b, "list syncedsecrets")] {
        let failing =
            ns.synced("db", "CacheUnavailable", Duration::from_secs(60) + EVENTUALLY).await?;
        assert!(message(&failing).contains(list), "{}", message(&failing));
        ns.still_has_password("db", 1).await?;
    }
    blames(a, "syncedsecret/db", "Secret unfilled-a/db", "over a minute").await?;
    let doctor = instance.admin(&["doctor"]).await?;
    assert!(doctor.code == Some(1) && doctor.stdout.contains("over a minute"), "{doctor:?}");

    relay.refuse(Vec::new());
    for ns in [a, b] {
        ns.synced("db", "Synced", EVENTUALLY).await?;
        ns.has_password("db", 2, EVENTUALLY).await?;
    }
    Ok(())
}

/// Passes requests on to the hub, and answers 429 to the lists that it is told to refuse.
struct Relay {
    url: String,
    refused: Arc<Mutex<Vec<String>>>,
    connections: Arc<Mutex<Vec<Task>>>,
    _listener: Task,
}

impl Relay {
    async fn start(hub: kube::Client) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let (refused, connections) =
            (Arc::<Mutex<Vec<_>>>::default(), Arc::<Mutex<Vec<_>>>::default());
        let (paths, open) = (refused.clone(), connections.clone());
        let _listener = spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (hub, paths) = (hub.clone(), paths.clone());
                let service =
                    service_fn(move |request| Self::answer(hub.clone(), paths.clone(), request));
                let serve = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
                open.lock().unwrap().push(spawn(async { _ = serve.await }));
            }
        });
        Ok(Self { url, refused, connections, _listener })
    }

    /// Refuses the paths that end in one of `endings`, and ends every watch.
    fn refuse(&self, endings: Vec<String>) {
        *self.refused.lock().unwrap() = endings;
        self.connections.lock().unwrap().clear();
    }

    async fn answer(
        hub: kube::Client,
        refused: Arc<Mutex<Vec<String>>>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Infallible> {
        let status = |status| Response::builder().status(status).body(Body::empty()).unwrap();
        let (mut head, body) = request.into_parts();
        if head.method == Method::GET
            && refused.lock().unwrap().iter().any(|ending| head.uri.path().ends_with(ending))
        {
            return Ok(status(StatusCode::TOO_MANY_REQUESTS));
        }
        head.headers.remove("host");
        let body = body.collect().await.map(|collected| collected.to_bytes()).unwrap_or_default();
        let reply = hub.send(Request::from_parts(head, Body::from(body))).await;
        Ok(reply.unwrap_or_else(|_| status(StatusCode::BAD_GATEWAY)))
    }
}
