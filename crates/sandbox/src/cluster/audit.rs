//! The API server's audit log.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use crate::tuning;

/// The log's name in the cluster's folder.
pub(super) const LOG: &str = "audit.log";

/// A policy that records who asked for what, but no bodies.
pub(super) fn policy() -> String {
    let mut rules = Vec::new();
    if tuning::is_on() {
        // These are most of the requests, and no test asks about them.
        let control_plane = ["system:apiserver", "system:kube-controller-manager"];
        rules.push(json!({"level": "None", "users": control_plane}));
        rules.push(json!({"level": "None", "users": ["admin"], "verbs": ["get", "list", "watch"]}));
    }
    rules.push(json!({"level": "Metadata"}));
    let (version, omitted) = ("audit.k8s.io/v1", ["RequestReceived"]);
    json!({"apiVersion": version, "kind": "Policy", "omitStages": omitted, "rules": rules})
        .to_string()
}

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

/// A log that is still growing. Each line is parsed once.
pub(super) struct Log {
    path: PathBuf,
    parsed: Mutex<Parsed>,
}

#[derive(Default)]
struct Parsed {
    /// Where the first line that has not been parsed starts.
    offset: u64,
    ids: HashSet<String>,
    events: Vec<AuditEvent>,
}

impl Log {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, parsed: Mutex::default() }
    }

    /// The requests so far that are `wanted`, oldest first.
    pub(super) fn events(&self, wanted: impl Fn(&AuditEvent) -> bool) -> Result<Vec<AuditEvent>> {
        let mut file = File::open(&self.path)
            .context("cannot read the audit log; build the cluster with `audit_log()`")?;
        let (mut parsed, mut rest) = (self.parsed.lock(), Vec::new());
        file.seek(SeekFrom::Start(parsed.offset))?;
        file.read_to_end(&mut rest)?;
        let lines = rest.split_inclusive(|&byte| byte == b'\n');
        lines.filter(|line| line.ends_with(b"\n")).try_for_each(|line| parsed.add(line))?;
        Ok(parsed.events.iter().filter(|event| wanted(event)).cloned().collect())
    }
}

impl Parsed {
    fn add(&mut self, line: &[u8]) -> Result<()> {
        let entry: Entry = serde_json::from_slice(line).context("cannot parse the audit log")?;
        self.offset += line.len() as u64;
        // A watch is logged when it starts and again when it ends.
        if self.ids.insert(entry.id) {
            self.events.push(AuditEvent {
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
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Folder;

    #[test]
    fn a_watch_counts_once_and_half_a_line_only_when_it_is_whole() -> Result<()> {
        let watch = r#"{"auditID":"1","requestURI":"/api/v1/pods","verb":"watch","user":{}}"#;
        let (folder, get) =
            (Folder::new("audit")?, watch.replace('1', "2").replace("watch", "get"));
        let log = Log::new(folder.write(LOG, format!("{watch}\n{watch}\n{}", &get[..11]))?);
        assert_eq!(log.events(|_| true)?.len(), 1);

        folder.write(LOG, format!("{watch}\n{watch}\n{get}\n{watch}\n"))?;
        assert_eq!(log.events(|_| true)?.len(), 2);
        assert_eq!(log.events(|event| event.verb == "get")?.len(), 1);
        Ok(())
    }
}
