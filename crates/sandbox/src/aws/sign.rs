//! Sending signed requests. The signer shares no code with Lanyard's.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use jiff::Timestamp;
use reqwest::{Client, RequestBuilder};
use ring::digest::{SHA256, digest};
use ring::hmac;
use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::wire::{Answer, Service};
use crate::http;

pub(super) const REGION: &str = "eu-west-1";

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

/// A user's credential, or a session's.
#[derive(Clone, Debug)]
pub struct AccessKey {
    /// The access key ID.
    pub id: String,
    /// The secret access key.
    pub secret: String,
    /// The session token, which only a login gives.
    pub session_token: Option<String>,
}

impl AccessKey {
    /// The key in a successful answer of IAM or STS.
    pub(super) fn in_answer(answer: &Answer) -> Result<Self> {
        Ok(Self {
            id: answer.element("AccessKeyId")?.to_owned(),
            secret: answer.element("SecretAccessKey")?.to_owned(),
            session_token: answer.element("SessionToken").ok().map(String::from),
        })
    }
}

/// A client of moto, or of its front.
#[derive(Debug)]
pub(super) struct Endpoint {
    client: Client,
    host: SocketAddr,
    url: String,
}

impl Endpoint {
    pub(super) fn new(host: SocketAddr) -> Result<Self> {
        Ok(Self { client: http::client()?, host, url: format!("http://{host}") })
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }

    /// A request with no header and no body yet.
    pub(super) fn post(&self) -> RequestBuilder {
        self.client.post(&self.url)
    }

    /// Calls a service that speaks JSON.
    pub(super) async fn json(
        &self,
        key: &AccessKey,
        service: Service,
        operation: &str,
        body: &Value,
    ) -> Result<Answer> {
        let request = self
            .signed(key, service.name(), body.to_string())
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", format!("{}.{operation}", service.target_prefix()));
        send(request).await
    }

    /// Calls IAM or STS, which take a form. Without a key, the request is not signed.
    pub(super) async fn form(
        &self,
        key: Option<&AccessKey>,
        service: &str,
        fields: &[(&str, &str)],
    ) -> Result<Answer> {
        let body = Serializer::new(String::new()).extend_pairs(fields).finish();
        // moto checks the signature against the form as Python would encode it.
        let body = body.replace('*', "%2A").replace("%7E", "~");
        let request = match key {
            Some(key) => self.signed(key, service, body),
            None => self.post().body(body),
        };
        send(request.header("content-type", "application/x-www-form-urlencoded")).await
    }

    /// A request with Signature Version 4.
    fn signed(&self, key: &AccessKey, service: &str, body: String) -> RequestBuilder {
        let now = Timestamp::now();
        let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
        let scope = format!("{}/{REGION}/{service}/aws4_request", now.strftime("%Y%m%d"));
        let headers = format!("host:{}\nx-amz-date:{time}\n", self.host);
        let canonical = format!("POST\n/\n\n{headers}\nhost;x-amz-date\n{}", sha256(&body));
        let text = format!("{ALGORITHM}\n{time}\n{scope}\n{}", sha256(&canonical));
        let first_key = format!("AWS4{}", key.secret).into_bytes();
        let signature = scope.split('/').chain([text.as_str()]).fold(first_key, |key, part| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
        });
        let authorization = format!(
            "{ALGORITHM} Credential={}/{scope}, SignedHeaders=host;x-amz-date, Signature={}",
            key.id,
            hex::encode(signature)
        );
        let request = self.post().header("x-amz-date", time).header("authorization", authorization);
        match &key.session_token {
            Some(token) => request.header("x-amz-security-token", token).body(body),
            None => request.body(body),
        }
    }
}

pub(super) async fn send(request: RequestBuilder) -> Result<Answer> {
    Answer::read(request.send().await.context("AWS did not answer")?).await
}

fn sha256(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}
