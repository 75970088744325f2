//! From an HTTP request to the call that it means.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::request::Parts;
use url::form_urlencoded;

use super::call::Operation;

/// A call, with the parts of its path. Those that it does not have are empty.
pub(super) struct Request {
    pub(super) operation: Operation,
    pub(super) project: String,
    pub(super) location: Option<String>,
    /// A secret's ID, or a service account's email address.
    pub(super) name: String,
    pub(super) version: String,
    pub(super) bearer: String,
    pub(super) body: Bytes,
    /// Those of a login's form, or else of the query.
    fields: BTreeMap<String, String>,
}

impl Request {
    /// `None` if the stand-in has no such method.
    pub(super) fn parse(head: &Parts, body: Bytes) -> Option<Self> {
        let segments = Vec::from_iter(head.uri.path().split('/').skip(1));
        let (project, location, rest) = match segments.as_slice() {
            ["v1", "projects", project, "locations", location, rest @ ..] => {
                (*project, Some(*location), rest)
            }
            ["v1", "projects", project, rest @ ..] => (*project, None, rest),
            rest => ("", None, rest),
        };
        let (operation, name, version) = match (head.method.as_str(), project, rest) {
            ("POST", "", ["v1", "token"]) => (Operation::ExchangeToken, "", ""),
            ("POST", "", ["token"]) => (Operation::GrantJwt, "", ""),
            ("POST", "-", ["serviceAccounts", last]) => {
                (Operation::GenerateAccessToken, last.strip_suffix(":generateAccessToken")?, "")
            }
            (_, "", _) => return None,
            ("GET", _, ["secrets"]) => (Operation::ListSecrets, "", ""),
            ("GET", _, ["secrets", id, "versions", last]) => match last.strip_suffix(":access") {
                Some(version) => (Operation::AccessSecretVersion, *id, version),
                None => (Operation::GetSecretVersion, *id, *last),
            },
            _ => return None,
        };
        let query = head.uri.query().unwrap_or_default().as_bytes();
        let form = if operation.permission().is_none() { &body[..] } else { query };
        let fields = form_urlencoded::parse(form).into_owned().collect();
        let authorization = head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let bearer = authorization.and_then(|value| value.strip_prefix("Bearer "));
        Some(Self {
            operation,
            project: project.to_owned(),
            location: location.map(str::to_owned),
            name: name.to_owned(),
            version: version.to_owned(),
            bearer: bearer.unwrap_or_default().to_owned(),
            body,
            fields,
        })
    }

    /// It is empty if it was not sent.
    pub(super) fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }
}
