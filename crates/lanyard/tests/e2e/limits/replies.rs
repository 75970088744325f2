//! A source's reply. No real vault sends one so large, so the server is the test's own.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use anyhow::Result;
use lanyard_api::lanyard::SecretSource;
use serde_json::json;

use super::{MIB, cap, is_refused, serves_a_neighbour};
use crate::fixture::{Fixture, password};
use crate::fleet::{EVENTUALLY, reserve_core};

const LIMIT: usize = 32 * MIB;

#[tokio::test]
async fn a_reply_is_read_up_to_its_limit_and_no_further() -> Result<()> {
    let _core = reserve_core().await;
    let (fixture, listener) =
        (Fixture::shared("limit-reply").await?, TcpListener::bind("127.0.0.1:0")?);
    let address = format!("http://{}", listener.local_addr()?);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            // The operator hangs up on a reply that is too long.
            std::thread::spawn(move || answer(stream).is_ok());
        }
    });
    let vault = json!({"address": address, "auth": {"tokenSecretRef": {"name": "vault-token"}}});
    let spec = json!({"spec": {"refreshInterval": "1h", "vault": vault}});
    fixture.a.apply::<SecretSource>("large", spec).await?;
    let operator = fixture.run().await?;
    cap::operator(&operator, 128)?;

    let ask = async |how: &str, count: usize, version: u32| {
        let (path, keys) = (format!("{how}/{count}/{version}"), json!({"password": "password"}));
        let from = json!([{"sourceRef": {"name": "large"}, "path": path, "keys": keys}]);
        fixture.a.ask("db", json!({"from": from})).await
    };
    let fitting = [("announced", LIMIT, 1), ("streamed", LIMIT, 2), ("keys", 100_000, 3)];
    for (how, count, version) in fitting {
        ask(how, count, version).await?;
        fixture.a.has_password("db", version, EVENTUALLY).await?;
    }
    for (how, count, words) in [
        ("announced", LIMIT + 1, "limit of 32 MiB"),
        ("streamed", LIMIT + 1, "limit of 32 MiB"),
        ("announced", 1024 * MIB, "limit of 32 MiB"),
        ("streamed", 1024 * MIB, "limit of 32 MiB"),
        ("keys", 100_001, "limit of 100,000 keys"),
        ("keys", 1_000_000, "limit of 100,000 keys"),
    ] {
        ask(how, count, 4).await?;
        is_refused(&fixture, "db", words).await?;
        fixture.a.still_has_password("db", 3).await?;
    }
    serves_a_neighbour(&fixture, 5).await?;
    fixture.finish(operator).await
}

/// Answers a read of `<how>/<count>/<version>` with that password, among `count` keys or in a reply
/// of `count` bytes.
fn answer(mut stream: TcpStream) -> Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(io::Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n")?;
    let ["", "v1", "secret", "data", how, count, version] = Vec::from_iter(path.split('/'))[..]
    else {
        return Ok(stream.write_all(b"\r\n{}")?);
    };
    let count: usize = count.parse()?;
    if how == "announced" {
        write!(stream, "Content-Length: {count}\r\n")?;
    }
    let start = format!(r#"{{"data":{{"data":{{"password":"{}""#, password(version.parse()?));
    write!(stream, "\r\n{start}")?;
    if how == "keys" {
        let keys = String::from_iter((1..count).map(|key| format!(r#","{key}":"""#)));
        return Ok(stream.write_all((keys + "}}}").as_bytes())?);
    }
    let (open, close) = (r#","filler":""#, r#""}}}"#);
    let filler = io::repeat(b'x').take((count - start.len() - open.len() - close.len()) as u64);
    io::copy(&mut open.as_bytes().chain(filler).chain(close.as_bytes()), &mut stream)?;
    Ok(())
}
