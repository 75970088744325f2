//! The calls of Secrets Manager.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_net::Reply;
use lanyard_runtime::{Problem, Reason};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;

use super::access_key::AccessKey;
use super::problems::ErrorBody;
use super::wire::Wire;
use crate::cloud::{
    Batching, CallError, CloudApi, Found, Granted, Listed, Page, Quota, Stamp, Target, unexpected,
};
use crate::item::{Fields, Version};

const READ: &str = "GetSecretValue";

/// The staging label of the version that a read gives by default.
const CURRENT: &str = "AWSCURRENT";

const PAGE_SIZE: usize = 100;

pub struct SecretsManager(pub Wire);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SecretValue {
    #[serde(rename = "ARN")]
    arn: String,
    version_id: String,
    secret_string: Option<String>,
    /// In base64.
    secret_binary: Option<SecretString>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SecretPage {
    secret_list: Vec<ListEntry>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListEntry {
    #[serde(rename = "ARN")]
    arn: String,
    name: String,
    /// By version ID. A secret that has no value yet has none.
    secret_versions_to_stages: Option<BTreeMap<String, Vec<String>>>,
}

/// The secrets that a batch lacks are under `Errors`. A direct read then says why.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Batch {
    secret_values: Option<Vec<BatchEntry>>,
}

/// It also has the value, which is not kept.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct BatchEntry {
    #[serde(rename = "ARN")]
    arn: String,
    name: String,
    version_id: String,
}

impl CloudApi for SecretsManager {
    type Session = AccessKey;

    const FILTERS_LISTS: bool = true;

    fn log_in<'a>(
        &'a self,
        credential: &'a SecretString,
    ) -> BoxFuture<'a, Result<Granted<AccessKey>, CallError>> {
        self.0.log_in(credential).boxed()
    }

    fn read<'a>(
        &'a self,
        key: &'a AccessKey,
        target: &'a Target,
    ) -> BoxFuture<'a, Result<Found, CallError>> {
        async move {
            let mut body = json!({"SecretId": target.name});
            if let Some(Version(version)) = &target.version {
                let member = if is_version_id(version) { "VersionId" } else { "VersionStage" };
                body[member] = version.as_str().into();
            }
            let reply = self.0.send(key, READ, &body).await?;
            if let Some(absence) = absence(&reply, target) {
                return Err(absence.into());
            }
            let secret: SecretValue = self.0.decode(&reply, READ)?;
            secret.found().ok_or_else(|| CallError::from(unexpected(&reply)))
        }
        .boxed()
    }

    fn list<'a>(
        &'a self,
        key: &'a AccessKey,
        start: &'a str,
        page: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Page, CallError>> {
        async move {
            let mut body = json!({"MaxResults": PAGE_SIZE});
            // A leading `!` would negate the filter.
            if !start.is_empty() && !start.starts_with('!') {
                body["Filters"] = json!([{"Key": "name", "Values": [start]}]);
            }
            if let Some(token) = page {
                body["NextToken"] = token.into();
            }
            let listed: SecretPage = self.0.call(key, "ListSecrets", &body).await?;
            let secrets = listed.secret_list.into_iter().map(ListEntry::listed).collect();
            Ok(Page { secrets, next: listed.next_token })
        }
        .boxed()
    }

    fn lists_stamps(&self) -> bool {
        true
    }

    /// A batch takes no version. A pinned target comes alone, so `fewest` keeps it out.
    fn batching(&self, _interval: Duration) -> Option<Batching> {
        Some(Batching { size: 20, fewest: 2, most_calls: usize::MAX, quota: Quota::Own })
    }

    fn batch<'a>(
        &'a self,
        key: &'a AccessKey,
        targets: &'a [Target],
    ) -> BoxFuture<'a, Result<Vec<Option<Stamp>>, CallError>> {
        async move {
            let body = json!({"SecretIdList": names(targets)});
            let batch: Batch = self.0.call(key, "BatchGetSecretValue", &body).await?;
            Ok(batch.stamps(targets))
        }
        .boxed()
    }
}

impl SecretValue {
    fn found(self) -> Option<Found> {
        let value = match (self.secret_string, self.secret_binary) {
            (Some(text), _) => text.into_bytes(),
            (None, binary) => BASE64_STANDARD.decode(binary?.expose_secret()).ok()?,
        };
        Some(Found {
            fields: Fields::Single(value.into()),
            stamp: Some(stamp(&self.arn, &self.version_id)),
            version: Version(self.version_id),
            warning: None,
        })
    }
}

impl ListEntry {
    fn listed(self) -> Listed {
        let mut stamps = Vec::new();
        for (id, stages) in self.secret_versions_to_stages.unwrap_or_default() {
            let latest = stages.iter().any(|stage| stage == CURRENT).then_some(None);
            let labels = stages.iter().filter(|stage| !is_version_id(stage));
            let pinned = labels.chain([&id]).map(|text| Some(Version(text.clone())));
            for version in pinned.chain(latest) {
                for name in [&self.name, &self.arn] {
                    stamps.push((
                        Target { name: name.clone(), version: version.clone() },
                        stamp(&self.arn, &id),
                    ));
                }
            }
        }
        Listed { name: self.name, stamps }
    }
}

impl Batch {
    fn stamps(self, targets: &[Target]) -> Vec<Option<Stamp>> {
        let entries = self.secret_values.unwrap_or_default();
        let stamp_of = |target: &Target| {
            // A name is this account's, and a secret of another account may have the same.
            let is_meant = |entry: &&BatchEntry| {
                let is_of_another_target = targets.iter().any(|other| other.name == entry.arn);
                entry.arn == target.name || (entry.name == target.name && !is_of_another_target)
            };
            entries.iter().find(is_meant).map(|entry| stamp(&entry.arn, &entry.version_id))
        };
        targets.iter().map(stamp_of).collect()
    }
}

fn names(targets: &[Target]) -> Vec<&str> {
    targets.iter().map(|target| target.name.as_str()).collect()
}

/// Whoever writes a version chooses its ID, so a secret that is made again may repeat one. Its ARN
/// is new.
fn stamp(arn: &str, version_id: &str) -> Stamp {
    Stamp(format!("{arn} {version_id}"))
}

/// An ID need not be a UUID, but it has this length. Anything else is a staging label.
fn is_version_id(text: &str) -> bool {
    (32..=64).contains(&text.len())
}

/// The problem, if `reply` says that there is nothing at `target`.
fn absence(reply: &Reply, target: &Target) -> Option<Problem> {
    let error = ErrorBody::of(reply)?;
    let (cause, fix) = match (error.code(), &target.version) {
        ("InvalidRequestException", _) if error.says(&["delet"]) => (
            "it is scheduled for deletion",
            "restore it with aws secretsmanager restore-secret, or read another",
        ),
        ("ResourceNotFoundException", Some(Version(version))) if is_version_id(version) => (
            "there is no such secret, or it has no version with that ID",
            "check the path and versionId; AWS may remove a version that has no staging label",
        ),
        // Not an absence, or `optional` would skip a secret that is there.
        ("ResourceNotFoundException", Some(Version(version))) if version.parse::<u32>().is_ok() => {
            let cause = "Secrets Manager does not number its versions";
            let fix = "set versionId to a version's ID, or to a label such as AWSPREVIOUS";
            return Some(Problem::new(Reason::InvalidSpec, cause).fix(fix));
        }
        ("ResourceNotFoundException", Some(_)) => (
            "there is no such secret, or it has no version with that staging label",
            "check the path, and set versionId to a version's ID or to a label such as AWSPREVIOUS",
        ),
        ("ResourceNotFoundException", None) if target.name.starts_with("arn:") => (
            "there is no such secret, or it has no value yet",
            "use the whole ARN, which ends with - and six random characters, and check the region",
        ),
        ("ResourceNotFoundException", None) => (
            "there is no such secret, or it has no value yet",
            "check the path, pathPrefix and region",
        ),
        _ => return None,
    };
    Some(Problem::new(Reason::ItemNotFound, cause).fix(fix))
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;
    use crate::aws::problems::tests::reply;

    const OLD: &str = "terraform-00000000000000000000000001";
    const NEW: &str = "00000000-0000-4000-8000-000000000002";

    fn target(name: &str, version: Option<&str>) -> Target {
        Target { name: name.to_owned(), version: version.map(|text| Version(text.to_owned())) }
    }

    #[test]
    fn a_list_stamps_each_way_to_name_a_version() {
        let versions = json!({OLD: ["AWSPREVIOUS"], NEW: [CURRENT, "blue"]});
        let entry = json!({"ARN": "arn:db", "Name": "db", "SecretVersionsToStages": versions});
        let stamps = from_value::<ListEntry>(entry).unwrap().listed().stamps;
        for name in ["db", "arn:db"] {
            let cases = [
                (None, NEW),
                (Some(CURRENT), NEW),
                (Some("blue"), NEW),
                (Some("AWSPREVIOUS"), OLD),
                (Some(OLD), OLD),
            ];
            for (version, id) in cases {
                let found =
                    Vec::from_iter(stamps.iter().filter(|(it, _)| *it == target(name, version)));
                assert_eq!(found, [&(target(name, version), stamp("arn:db", id))]);
            }
        }
        let without_value =
            from_value::<ListEntry>(json!({"ARN": "arn:db", "Name": "db"})).unwrap();
        assert!(without_value.listed().stamps.is_empty());
    }

    #[test]
    fn a_batch_is_matched_by_name_or_arn_in_any_order_and_an_error_in_it_is_no_stamp() {
        let entry = |arn: &str, name: &str| json!({"ARN": arn, "Name": name, "VersionId": NEW, "SecretString": "x"});
        let batch = json!({
            "SecretValues": [entry("arn:elsewhere", "db"), entry("arn:web", "web"), entry("arn:db", "db")],
            "Errors": [{"SecretId": "denied", "ErrorCode": "AccessDeniedException"}],
        });
        let targets = ["db", "denied", "arn:elsewhere", "web"].map(|name| target(name, None));
        let expected = [Some("arn:db"), None, Some("arn:elsewhere"), Some("arn:web")];
        let stamps = from_value::<Batch>(batch).unwrap().stamps(&targets);
        assert_eq!(stamps, expected.map(|arn| arn.map(|arn| stamp(arn, NEW))));
    }

    #[test]
    fn a_reply_with_no_value_or_with_broken_base64_is_not_an_empty_secret() {
        for binary in [None, Some("not base64")] {
            let secret = json!({"ARN": "arn:db", "VersionId": NEW, "SecretBinary": binary});
            assert!(from_value::<SecretValue>(secret).unwrap().found().is_none());
        }
    }

    #[test]
    fn only_a_missing_or_deleted_secret_is_absent() {
        let cases = [
            ("ResourceNotFoundException", "", target("db", None), Some("pathPrefix")),
            ("ResourceNotFoundException", "", target("arn:db", None), Some("the whole ARN")),
            ("ResourceNotFoundException", "", target("db", Some("3")), Some("does not number")),
            ("ResourceNotFoundException", "", target("db", Some("old")), Some("staging label;")),
            ("ResourceNotFoundException", "", target("db", Some(OLD)), Some("with that ID")),
            (
                "InvalidRequestException",
                "it was marked for deletion",
                target("db", None),
                Some("restore-secret"),
            ),
            ("InvalidRequestException", "another state", target("db", None), None),
            ("AccessDeniedException", "secret:deleted", target("deleted", None), None),
        ];
        for (code, message, target, words) in cases {
            let problem =
                absence(&reply(400, &json!({"__type": code, "Message": message})), &target);
            let said = problem.map(|problem| problem.to_string());
            assert_eq!(said.is_some(), words.is_some(), "{code}: {said:?}");
            assert!(
                said.clone().unwrap_or_default().contains(words.unwrap_or_default()),
                "{said:?}"
            );
        }
    }
}
