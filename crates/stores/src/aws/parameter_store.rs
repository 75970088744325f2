//! The calls of Parameter Store.
//!
//! Only a read decrypts, since KMS bills for that. A batch or a list gets ciphertext for a
//! `SecureString`, with no error, so neither keeps a value.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_runtime::{Problem, Reason};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;

use super::access_key::AccessKey;
use super::wire::Wire;
use crate::cloud::{
    Batching, CallError, CloudApi, Found, Granted, Listed, Page, Quota, Stamp, Target, invalid,
    unexpected,
};
use crate::item::{Fields, Version};

/// It serves reads and batches, so that a role needs one action for both.
const READ: &str = "GetParameters";

/// The most parameters in a batch, and in a page.
const MOST_PARAMETERS: usize = 10;

/// Below this are the secrets of Secrets Manager, which have no version number here.
const REFERENCES: &str = "/aws/reference/secretsmanager/";

pub struct ParameterStore(pub Wire);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Parameters {
    /// In any order.
    parameters: Vec<Parameter>,
    /// The names that are missing.
    invalid_parameters: Option<Vec<String>>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Parameter {
    name: String,
    #[serde(rename = "ARN")]
    arn: Option<String>,
    value: Option<String>,
    version: u64,
    /// In seconds, whole or fractional.
    last_modified_date: Option<f64>,
}

impl CloudApi for ParameterStore {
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
            refuse_reference(target)?;
            let body = json!({"Names": [selector(target)], "WithDecryption": true});
            let reply = self.0.send(key, READ, &body).await?;
            let parameters: Parameters = self.0.decode(&reply, READ)?;
            let found = parameters.found(target)?;
            found.ok_or_else(|| CallError::from(unexpected(&reply)))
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
            let path = format!("/{}", start.trim_matches('/'));
            let mut body =
                json!({"Path": path, "Recursive": true, "WithDecryption": false, "MaxResults": MOST_PARAMETERS});
            if let Some(token) = page {
                body["NextToken"] = token.into();
            }
            let listed: Parameters = self.0.call(key, "GetParametersByPath", &body).await?;
            let secrets = listed.parameters.into_iter().map(|it| Listed { name: it.name, stamps: Vec::new() });
            Ok(Page { secrets: secrets.collect(), next: listed.next_token })
        }
        .boxed()
    }

    /// A page is no larger than a batch, and has parameters that nobody wants.
    fn lists_stamps(&self) -> bool {
        false
    }

    /// Even a batch of one is worth it, since it decrypts nothing.
    fn batching(&self, _interval: Duration) -> Option<Batching> {
        Some(Batching {
            size: MOST_PARAMETERS,
            fewest: 1,
            most_calls: usize::MAX,
            quota: Quota::OfReads,
        })
    }

    fn batch<'a>(
        &'a self,
        key: &'a AccessKey,
        targets: &'a [Target],
    ) -> BoxFuture<'a, Result<Vec<Option<Stamp>>, CallError>> {
        async move {
            let body = json!({"Names": selectors(targets), "WithDecryption": false});
            let parameters: Parameters = self.0.call(key, READ, &body).await?;
            Ok(parameters.stamps(targets))
        }
        .boxed()
    }
}

impl Parameters {
    /// What a read of `target` has given. `None` if the reply neither has it nor calls it missing.
    fn found(self, target: &Target) -> Result<Option<Found>, Problem> {
        match self.parameters.into_iter().find(|parameter| parameter.is(target)) {
            Some(parameter) => Ok(parameter.found()),
            None if self.invalid_parameters.as_ref().is_some_and(|names| !names.is_empty()) => {
                Err(absence(target))
            }
            None => Ok(None),
        }
    }

    fn stamps(&self, targets: &[Target]) -> Vec<Option<Stamp>> {
        let stamp_of = |target: &Target| {
            self.parameters.iter().find(|parameter| parameter.is(target))?.stamp()
        };
        targets.iter().map(stamp_of).collect()
    }
}

impl Parameter {
    /// A label is not compared, since a pinned target is asked for alone. A parameter at the top
    /// has one name with or without the `/`.
    fn is(&self, target: &Target) -> bool {
        let has_name = self.name.trim_start_matches('/') == target.name.trim_start_matches('/');
        let number = target.version.as_ref().and_then(|version| version.0.parse::<u64>().ok());
        (has_name || self.arn.as_ref() == Some(&target.name))
            && number.is_none_or(|number| number == self.version)
    }

    /// The versions of a parameter that is made again start at 1, so the number is not enough.
    fn stamp(&self) -> Option<Stamp> {
        Some(Stamp(format!("{} {}", self.version, self.last_modified_date?)))
    }

    fn found(self) -> Option<Found> {
        let (stamp, version) = (self.stamp(), Version::from(self.version));
        Some(Found { fields: Fields::Single(self.value?.into()), version, stamp, warning: None })
    }
}

fn refuse_reference(target: &Target) -> Result<(), Problem> {
    if !target.name.starts_with(REFERENCES) {
        return Ok(());
    }
    Err(invalid("it refers to Secrets Manager, whose versions Parameter Store does not give")
        .fix("read it through a source with service: SecretsManager"))
}

/// The name, with a version's number or label after a colon.
fn selector(target: &Target) -> String {
    match &target.version {
        Some(version) => format!("{}:{version}", target.name),
        None => target.name.clone(),
    }
}

fn selectors(targets: &[Target]) -> Vec<String> {
    targets.iter().map(selector).collect()
}

fn absence(target: &Target) -> Problem {
    let (cause, fix) = match target.version {
        Some(_) => (
            "there is no such parameter, or it has no version with that number or label",
            "check the path and the version; Parameter Store keeps the latest 100",
        ),
        None => (
            "there is no such parameter, or it has been deleted",
            "check the path, pathPrefix and region",
        ),
    };
    Problem::new(Reason::ItemNotFound, cause).fix(fix)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value};

    use super::*;

    const ARN: &str = "arn:aws:ssm:eu-west-1:123456789012:parameter/shared";

    fn target(name: &str, version: Option<&str>) -> Target {
        Target { name: name.to_owned(), version: version.map(|text| Version(text.to_owned())) }
    }

    fn parameters(found: Value, missing: &[&str]) -> Parameters {
        from_value(json!({"Parameters": found, "InvalidParameters": missing})).unwrap()
    }

    #[test]
    fn a_batch_is_matched_by_name_or_arn_in_any_order() {
        let found = json!([
            {"Name": "/shared", "ARN": ARN, "Version": 3, "LastModifiedDate": 30},
            {"Name": "top", "Version": 2, "LastModifiedDate": 20.25},
            {"Name": "/a/db", "Version": 1, "LastModifiedDate": 10.0},
            {"Name": "/a/undated", "Version": 1},
        ]);
        let targets = ["/a/db", "/gone", "/top", ARN, "/a/undated"].map(|name| target(name, None));
        let expected = [Some("1 10"), None, Some("2 20.25"), Some("3 30"), None];
        let stamps = parameters(found, &["/gone"]).stamps(&targets);
        assert_eq!(stamps, expected.map(|text| text.map(|text| Stamp(text.to_owned()))));
    }

    #[test]
    fn a_reference_to_secrets_manager_is_refused() {
        assert_eq!(refuse_reference(&target("/aws/service/db", None)), Ok(()));
        let problem =
            refuse_reference(&target("/aws/reference/secretsmanager/db", None)).unwrap_err();
        assert_eq!(problem.reason, Reason::InvalidSpec);
    }

    #[test]
    fn a_read_gives_only_what_was_asked_for_and_is_absent_only_if_aws_says_so() {
        let db = || json!([{"Name": "/db", "Version": 2, "Value": "x"}]);
        let read = |found: Value, missing: &[&str], target: Target| {
            let found =
                parameters(found, missing).found(&target).map_err(|problem| problem.reason)?;
            Ok::<_, Reason>(found.map(|found| found.version.0))
        };
        for version in [None, Some("2"), Some("blue")] {
            assert_eq!(read(db(), &[], target("/db", version)), Ok(Some("2".to_owned())));
        }
        assert_eq!(read(json!([]), &["/db"], target("/db", None)), Err(Reason::ItemNotFound));
        assert_eq!(read(json!([]), &[], target("/db", None)), Ok(None));
        assert_eq!(read(db(), &[], target("/other", None)), Ok(None));
        assert_eq!(read(db(), &[], target("/db", Some("1"))), Ok(None));
    }
}
