//! The way to a store: shared connections, a proxy, and a standby's redirect.

use std::sync::Arc;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use lanyard_api::lanyard::SecretSource;
use lanyard_sandbox::relay::{Link, Relay, Verdict};
use lanyard_sandbox::{Folder, wait};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use crate::fixture::{Fixture, MARKER, PROMPTLY, message, password};
use crate::fleet::EVENTUALLY;

/// The most connections that are kept to one server.
const KEPT: usize = 32;

fn vault_at(address: &str) -> Value {
    json!({"address": address, "auth": {"tokenSecretRef": {"name": "vault-token"}}})
}

/// The URL of a server that reads the head of a request on each connection, and then runs `serve`.
async fn server<F>(
    serve: impl Fn(String, BufReader<TcpStream>) -> F + Send + Sync + 'static,
) -> Result<String>
where
    F: Future<Output = Result<()>> + Send,
{
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (url, serve) = (format!("http://{}", listener.local_addr()?), Arc::new(serve));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let serve = serve.clone();
            tokio::spawn(async move {
                let (mut client, mut head) = (BufReader::new(stream), String::new());
                while !head.ends_with("\r\n\r\n") {
                    ensure!(client.read_line(&mut head).await? > 0, "no request");
                }
                serve(head, client).await
            });
        }
    });
    Ok(url)
}

#[tokio::test]
async fn sources_share_connections_and_hung_ones_hold_up_no_other() -> Result<()> {
    let fixture = Fixture::shared("pooled").await?;
    let relay = Relay::to(fixture.vault.address())?;
    let link = Link::to(relay.url())?;
    fixture.put("noisy", json!({"password": password(1)})).await?;
    fixture.source(&fixture.b).await?;
    let names = Vec::from_iter((0..KEPT + 8).map(|index| format!("s{index}")));
    for name in &names {
        fixture.source_with(&fixture.b, name, vault_at(link.url())).await?;
        fixture
            .b
            .ask(name, json!({"from": [{"sourceRef": {"name": name}, "path": "noisy"}]}))
            .await?;
    }
    fixture.source_with(&fixture.a, "vault", vault_at(link.url())).await?;
    fixture.a.ask("db", json!({})).await?;
    let operator = fixture.run().await?;
    for name in &names {
        fixture.b.has_password(name, 1, EVENTUALLY).await?;
    }
    wait::until("few connections", EVENTUALLY, async || {
        ensure!(link.open() <= KEPT, "{} are open", link.open());
        Ok(())
    })
    .await?;

    relay.decide(
        |request| if request.path.ends_with("/noisy") { Verdict::Hold } else { Verdict::Pass },
    );
    wait::until("each noisy source to hang", EVENTUALLY, async || {
        ensure!(link.open() >= names.len(), "{} are open", link.open());
        Ok(())
    })
    .await?;
    fixture.rotate(2).await?;
    // Sooner than the hung calls reach their deadline.
    fixture.a.has_password("db", 2, 4 * PROMPTLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_store_that_only_the_proxy_can_resolve_is_reached_and_the_password_stays_secret()
-> Result<()> {
    let fixture = Fixture::shared("proxied").await?;
    let vault = fixture.vault.address().trim_start_matches("http://").to_owned();
    let credentials = format!("lanyard:{MARKER}-proxy");
    let login = format!("Basic {}\r\n", BASE64_STANDARD.encode(&credentials));
    let proxy = server(move |head, mut client| {
        let is_allowed = head.starts_with("CONNECT vault.test:8200 ") && head.contains(&login);
        let vault = vault.clone();
        async move {
            let status = if is_allowed { "200 OK" } else { "407 Who\r\nContent-Length: 0" };
            client.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes()).await?;
            ensure!(is_allowed, "refused");
            copy_bidirectional(&mut client, &mut TcpStream::connect(vault).await?).await?;
            Ok(())
        }
    })
    .await?;
    let folder = Folder::new("proxy")?;
    let file = folder.write("credentials", format!("lanyard:{MARKER}-old"))?;
    fixture.source_with(&fixture.a, "vault", vault_at("http://vault.test:8200")).await?;
    fixture.a.ask("db", json!({})).await?;

    let file_flag = format!("--proxy-credentials-file={}", file.display());
    let flags = ["--log-level=debug", "--allowed-hosts=vault.test", "--proxy", &proxy, &file_flag];
    let operator = fixture.instance.run(&flags).await?;
    let failing =
        fixture.a.reports::<SecretSource>("vault", "SourceUnavailable", EVENTUALLY).await?;
    assert!(message(&failing).contains("valid user and password"), "{}", message(&failing));
    std::fs::write(&file, credentials)?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_standbys_redirect_is_an_outage_unless_the_active_node_is_listed() -> Result<()> {
    let fixture = Fixture::shared("standby-307").await?;
    let active = Relay::to(fixture.vault.address())?;
    let url = active.url().to_owned();
    let standby = server(move |head, mut client| {
        let location = format!("{url}{}", head.split(' ').nth(1).unwrap_or_default());
        let reply = format!("HTTP/1.1 307 Standby\r\nLocation: {location}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        async move { Ok(client.write_all(reply.as_bytes()).await?) }
    })
    .await?;
    fixture.source_with(&fixture.a, "vault", vault_at(&standby)).await?;
    fixture.a.ask("db", json!({})).await?;

    let operator = fixture.run().await?;
    let failing = fixture.a.synced("db", "SourceUnavailable", EVENTUALLY).await?;
    assert!(message(&failing).contains("as a standby does"), "{}", message(&failing));
    assert!(active.requests().is_empty());
    drop(operator);

    let operator =
        fixture.instance.run(&["--log-level=debug", "--allowed-hosts=127.0.0.1"]).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    fixture.finish(operator).await
}
