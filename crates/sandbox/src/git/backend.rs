//! One request to `git http-backend`, by CGI.

use std::io::{BufRead, Read};
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use flate2::read::GzDecoder;
use http::Response;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::request::Parts;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::GitRepository;

pub(super) const GIT_PROTOCOL: &str = "git-protocol";

pub(super) type Reply = Response<Full<Bytes>>;

/// The whole body of a request, inflated.
pub(super) async fn read_body(head: &Parts, body: Incoming) -> Result<Bytes> {
    let body = body.collect().await?.to_bytes();
    if head.headers.get(CONTENT_ENCODING).is_none_or(|encoding| encoding != "gzip") {
        return Ok(body);
    }
    let mut plain = Vec::new();
    GzDecoder::new(&*body).read_to_end(&mut plain)?;
    Ok(plain.into())
}

/// Git's answer to a request for `endpoint`, the part of the path after the repository.
pub(super) async fn answer(
    repository: &GitRepository,
    endpoint: &str,
    head: &Parts,
    body: &[u8],
) -> Result<Reply> {
    let mut command = Command::from(repository.git.command("git-http-backend"));
    command
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("GIT_PROJECT_ROOT", repository.path())
        .env("PATH_INFO", endpoint)
        .env("REQUEST_METHOD", head.method.as_str())
        .env("QUERY_STRING", head.uri.query().unwrap_or_default())
        .env("CONTENT_LENGTH", body.len().to_string());
    for (header, name) in [(CONTENT_TYPE.as_str(), "CONTENT_TYPE"), (GIT_PROTOCOL, "GIT_PROTOCOL")]
    {
        if let Some(value) = head.headers.get(header) {
            command.env(name, value.to_str()?);
        }
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn().context("cannot run git http-backend")?;
    let mut stdin = child.stdin.take().context("git http-backend has no input")?;
    // If Git stops reading, its answer says why.
    let feed = async move { stdin.write_all(body).await };
    let output = tokio::join!(feed, child.wait_with_output()).1?;
    parse(output.stdout.into()).with_context(|| String::from_utf8_lossy(&output.stderr).to_string())
}

fn parse(output: Bytes) -> Result<Reply> {
    let (mut reply, mut rest) = (Response::builder(), &*output);
    loop {
        let mut line = String::new();
        rest.read_line(&mut line)?;
        reply = match line.trim_end().split_once(": ") {
            Some(("Status", status)) => reply.status(status.get(..3).unwrap_or(status)),
            Some((name, value)) => reply.header(name, value),
            None if line == "\r\n" => return Ok(reply.body(Full::new(output.slice_ref(rest)))?),
            None => bail!("git http-backend gave no answer"),
        };
    }
}
