//! The forms of AWS's answers.

use anyhow::{Context, Result, ensure};
use http::StatusCode;
use serde_json::{Value, json};

/// A service that speaks AWS's JSON protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Secrets Manager.
    SecretsManager,
    /// Parameter Store, which is part of Systems Manager.
    ParameterStore,
}

impl Service {
    /// The service and operation in an `X-Amz-Target` header.
    pub(super) fn of_target(target: &str) -> Option<(Self, &str)> {
        let (prefix, operation) = target.split_once('.')?;
        let all = [Self::SecretsManager, Self::ParameterStore];
        Some((all.into_iter().find(|service| service.target_prefix() == prefix)?, operation))
    }

    pub(super) fn target_prefix(self) -> &'static str {
        match self {
            Self::SecretsManager => "secretsmanager",
            Self::ParameterStore => "AmazonSSM",
        }
    }

    /// Its name in signatures and IAM actions.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::SecretsManager => "secretsmanager",
            Self::ParameterStore => "ssm",
        }
    }
}

/// A response with its whole body, which is JSON or XML.
#[derive(Debug)]
pub(super) struct Answer {
    pub(super) status: StatusCode,
    pub(super) body: String,
}

impl Answer {
    pub(super) async fn read(response: reqwest::Response) -> Result<Self> {
        Ok(Self { status: response.status(), body: response.text().await? })
    }

    pub(super) fn ok(body: &Value) -> Self {
        Self { status: StatusCode::OK, body: body.to_string() }
    }

    /// An error of the JSON protocol.
    pub(super) fn json_error(status: StatusCode, code: &str, message: &str) -> Self {
        Self { status, body: json!({"__type": code, "Message": message}).to_string() }
    }

    /// An error of STS. `message` must need no escaping.
    pub(super) fn xml_error(status: StatusCode, code: &str, message: &str) -> Self {
        let side = if status.is_server_error() { "Receiver" } else { "Sender" };
        let body = format!(
            "<ErrorResponse xmlns=\"https://sts.amazonaws.com/doc/2011-06-15/\"><Error>\
             <Type>{side}</Type><Code>{code}</Code><Message>{message}</Message></Error>\
             <RequestId>{:032x}</RequestId></ErrorResponse>",
            fastrand::u128(..)
        );
        Self { status, body }
    }

    pub(super) fn is_xml(&self) -> bool {
        self.body.starts_with('<')
    }

    /// Whether this is the error `code`, in either protocol.
    pub(super) fn is_error(&self, code: &str) -> bool {
        !self.status.is_success() && self.body.contains(code)
    }

    /// Passes a success on, and makes an error of anything else.
    pub(super) fn success(self) -> Result<Self> {
        ensure!(self.status.is_success(), "AWS answered {}: {}", self.status, self.body);
        Ok(self)
    }

    /// The body of a success.
    pub(super) fn into_json(self) -> Result<Value> {
        serde_json::from_str(&self.success()?.body).context("AWS's answer is not JSON")
    }

    /// The text of the first XML element called `name`.
    pub(super) fn element(&self, name: &str) -> Result<&str> {
        let rest = self.body.split_once(&format!("<{name}>"));
        let text = rest.and_then(|(_, rest)| rest.split_once(&format!("</{name}>")));
        let (text, _) = text.with_context(|| format!("there is no {name} in {}", self.body))?;
        Ok(text.trim_start_matches("<![CDATA[").trim_end_matches("]]>"))
    }
}
