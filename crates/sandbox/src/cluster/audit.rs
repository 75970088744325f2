//! The API server's audit log.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde::Deserialize;

/// The log's name in the cluster's folder.
pub(super) const LOG: &str = "audit.log";

/// Records who asked for what, but no bodies.
pub(super) const POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
";

/// One request that the API server answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditEvent {
    /// Who made the request, before any impersonation. Empty if authentication failed.
    pub user: String,
    /// Whom they acted as, if the server let them impersonate somebody.
    pub impersonated: Option<String>,
    /// The Kubernetes verb, such as `list` or `patch`.
    pub verb: String,
    /// The resource's API group. Empty for the core group, and for paths such as `/version`.
    pub group: String,
    /// The plural name of the resource. `None` for paths such as `/version`.
    pub resource: Option<String>,
    /// The subresource, such as `status`.
    pub subresource: Option<String>,
    /// The namespace that the request was limited to.
    pub namespace: Option<String>,
    /// The name of the object.
    pub name: Option<String>,
    /// The HTTP status of the response.
    pub code: u16,
    /// The path and query.
    pub uri: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    #[serde(rename = "auditID")]
    id: String,
    #[serde(rename = "requestURI")]
    uri: String,
    verb: String,
    user: User,
    impersonated_user: Option<User>,
    #[serde(default)]
    object_ref: ObjectRef,
    #[serde(default)]
    response_status: ResponseStatus,
}

#[derive(Deserialize)]
struct User {
    #[serde(default)]
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ObjectRef {
    #[serde(default)]
    api_group: String,
    resource: Option<String>,
    subresource: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
}

#[derive(Default, Deserialize)]
struct ResponseStatus {
    #[serde(default)]
    code: u16,
}

/// The requests in a log that may still be growing.
pub(super) fn parse(log: &[u8]) -> Result<Vec<AuditEvent>> {
    let mut seen = HashSet::new();
    let mut events = Vec::new();
    let lines = log.split_inclusive(|&byte| byte == b'\n');
    for line in lines.filter(|line| line.ends_with(b"\n")) {
        let entry: Entry = serde_json::from_slice(line).context("cannot parse the audit log")?;
        // A watch is logged when it starts and again when it ends.
        if seen.insert(entry.id) {
            events.push(AuditEvent {
                user: entry.user.username,
                impersonated: entry.impersonated_user.map(|user| user.username),
                verb: entry.verb,
                group: entry.object_ref.api_group,
                resource: entry.object_ref.resource,
                subresource: entry.object_ref.subresource,
                namespace: entry.object_ref.namespace,
                name: entry.object_ref.name,
                code: entry.response_status.code,
                uri: entry.uri,
            });
        }
    }
    Ok(events)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watch_counts_once_and_half_a_line_not_at_all() {
        let watch = r#"{"auditID":"1","requestURI":"/api/v1/pods","verb":"watch","user":{}}"#;
        let log = format!("{watch}\n{watch}\n{{\"auditID\":");
        assert_eq!(parse(log.as_bytes()).unwrap().len(), 1);
    }
}
