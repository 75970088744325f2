//! Signed calls in AWS's JSON protocol.

use std::time::SystemTime;

use lanyard_api::lanyard::AwsService;
use lanyard_net::Reply;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::access_key::{AccessKey, Post};
use super::login::log_in;
use super::problems::answer;
use super::settings::Settings;
use crate::cloud::{CallError, Granted, invalid};

/// One source's way to its service.
pub struct Wire(pub Settings);

impl Wire {
    pub async fn log_in(&self, credential: &SecretString) -> Result<Granted<AccessKey>, CallError> {
        log_in(&self.0.login, credential).await
    }

    /// Calls `operation`, which only reads.
    pub async fn call<T: DeserializeOwned>(
        &self,
        key: &AccessKey,
        operation: &str,
        body: &Value,
    ) -> Result<T, CallError> {
        self.decode(&self.send(key, operation, body).await?, operation)
    }

    /// The same, for a caller that knows some errors of its own.
    pub async fn send(
        &self,
        key: &AccessKey,
        operation: &str,
        body: &Value,
    ) -> Result<Reply, CallError> {
        let (Settings { client, region, .. }, (service, target_prefix)) = (&self.0, self.names());
        let (body, target) =
            (body.to_string().into_bytes(), format!("{target_prefix}.{operation}"));
        let headers =
            [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", target.as_str())];
        let mut request = client.post([], body.clone()).repeatable();
        let post = Post {
            region,
            service,
            url: request.url(),
            headers: &headers,
            body: &body,
            time: SystemTime::now(),
        };
        let signature = key
            .sign(&post)
            .ok_or_else(|| invalid("the request cannot be signed").fix("check the endpoint"))?;
        for (name, value) in headers {
            request = request.header(name, value)?;
        }
        for (name, value) in signature {
            request = request.header(name, &value)?;
        }
        Ok(request.send().await?)
    }

    /// What the `reply` to `operation` holds, or else what its error means.
    pub fn decode<T: DeserializeOwned>(
        &self,
        reply: &Reply,
        operation: &str,
    ) -> Result<T, CallError> {
        answer(reply, &format!("{}:{operation}", self.names().0))
    }

    /// The service's name in signatures and IAM actions, and in `X-Amz-Target`.
    fn names(&self) -> (&'static str, &'static str) {
        match self.0.service {
            AwsService::SecretsManager => ("secretsmanager", "secretsmanager"),
            AwsService::ParameterStore => ("ssm", "AmazonSSM"),
        }
    }
}
