//! The calls to Secret Manager.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_net::{Reply, Request};
use lanyard_runtime::{Problem, Reason};
use secrecy::SecretString;
use serde::Deserialize;

use super::login::{self, Session};
use super::payload::{accessed, version_in};
use super::problems::{self, Method};
use super::settings::Settings;
use super::stamps::{self, Description, Descriptions};
use crate::cloud::{
    Batching, CallError, CloudApi, CloudStore, Found, Granted, Listed, Page, Quota, Setup, Stamp,
    Target, decode, invalid, unexpected,
};
use crate::item::Fields;
use crate::store::Store;

/// Google allows 25,000, but each secret may bring 16 KiB of annotations.
const PAGE_SIZE: &str = "1000";

/// Half of the project's quota, which its other users need too.
const DESCRIPTIONS_A_MINUTE: usize = 300;

const ALIAS_LIMIT: usize = 63;

/// Longer than any time in RFC 3339.
const TIME_LIMIT: usize = 40;

pub fn open(settings: Settings, setup: Setup) -> Box<dyn Store> {
    Box::new(CloudStore::new(
        setup,
        SecretManager { settings, descriptions: Descriptions::default() },
    ))
}

struct SecretManager {
    settings: Settings,
    descriptions: Descriptions,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SecretVersion {
    name: String,
    create_time: String,
    state: String,
}

/// An empty list has neither member.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SecretList {
    #[serde(default)]
    secrets: Vec<Secret>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Secret {
    name: String,
}

impl CloudApi for SecretManager {
    type Session = Session;

    const FILTERS_LISTS: bool = true;

    fn log_in<'a>(
        &'a self,
        credential: &'a SecretString,
    ) -> BoxFuture<'a, Result<Granted<Session>, CallError>> {
        login::log_in(&self.settings, credential).boxed()
    }

    fn read<'a>(
        &'a self,
        session: &'a Session,
        target: &'a Target,
    ) -> BoxFuture<'a, Result<Found, CallError>> {
        self.access(session, target).boxed()
    }

    fn list<'a>(
        &'a self,
        session: &'a Session,
        start: &'a str,
        page: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Page, CallError>> {
        self.page(session, start, page).boxed()
    }

    fn lists_stamps(&self) -> bool {
        false
    }

    fn batching(&self, interval: Duration) -> Option<Batching> {
        self.settings.polls_versions.then(|| Batching {
            quota: Quota::Own,
            size: 1,
            fewest: 1,
            most_calls: budget(interval),
        })
    }

    fn batch<'a>(
        &'a self,
        session: &'a Session,
        targets: &'a [Target],
    ) -> BoxFuture<'a, Result<Vec<Option<Stamp>>, CallError>> {
        self.stamps(session, targets).boxed()
    }
}

impl SecretManager {
    async fn access(&self, session: &Session, target: &Target) -> Result<Found, CallError> {
        let version = version_of(target)?;
        // A description that came later could be of a newer secret than the value is.
        let earlier = self.descriptions.get(target);
        let request =
            self.get(&[target.name.as_str(), "versions", format!("{version}:access").as_str()]);
        let reply = send(session, request, Method::Access).await?;
        let (number, value) = accessed(&reply)?;
        if version.parse::<u64>().is_ok_and(|wanted| wanted != number) {
            return Err(unexpected(&reply).into());
        }
        let stamp = self.settings.polls_versions.then(|| stamps::of_access(number, earlier));
        Ok(Found { fields: Fields::Single(value), version: number.into(), stamp, warning: None })
    }

    async fn stamps(
        &self,
        session: &Session,
        targets: &[Target],
    ) -> Result<Vec<Option<Stamp>>, CallError> {
        let mut all = Vec::new();
        for target in targets {
            let description = self.describe(session, target).await?;
            all.push(description.as_ref().map(Description::stamp));
            if let Some(description) = description {
                self.descriptions.set(target, description);
            }
        }
        Ok(all)
    }

    /// `None` if the version is gone or not enabled. An access then says which.
    async fn describe(
        &self,
        session: &Session,
        target: &Target,
    ) -> Result<Option<Description>, CallError> {
        let request = self.get(&[target.name.as_str(), "versions", version_of(target)?]);
        let reply = match send(session, request, Method::Describe).await {
            Err(CallError::Failed(error)) if error.problem.reason == Reason::ItemNotFound => {
                return Ok(None);
            }
            reply => reply?,
        };
        let SecretVersion { name, create_time, state } = decode(&reply)?;
        let number =
            version_in(&name).filter(|_| state == "ENABLED" && create_time.len() < TIME_LIMIT);
        Ok(number.map(|number| Description { number, create_time }))
    }

    async fn page(
        &self,
        session: &Session,
        start: &str,
        token: Option<&str>,
    ) -> Result<Page, CallError> {
        let mut request = self.get(&[]).query("pageSize", PAGE_SIZE);
        if !start.is_empty() {
            // It matches anywhere in a name, so the page may hold others too.
            request = request.query("filter", &format!("name:{start}"));
        }
        if let Some(token) = token {
            request = request.query("pageToken", token);
        }
        let reply = send(session, request, Method::List).await?;
        let SecretList { secrets, next_page_token: next } = decode(&reply)?;
        let mut listed = Vec::new();
        for secret in secrets {
            let (_, id) = secret.name.rsplit_once("/secrets/").ok_or_else(|| unexpected(&reply))?;
            listed.push(Listed { name: id.to_owned(), stamps: Vec::new() });
        }
        Ok(Page { secrets: listed, next })
    }

    /// A request for what is `below` the project's secrets.
    fn get(&self, below: &[&str]) -> Request {
        let mut path = vec!["v1"];
        path.extend(self.settings.parent.iter().map(String::as_str));
        path.push("secrets");
        path.extend_from_slice(below);
        self.settings.client.get(path)
    }
}

async fn send(session: &Session, request: Request, method: Method) -> Result<Reply, CallError> {
    let reply = session.send(request).await?;
    match reply.status {
        200 => Ok(reply),
        _ => Err(problems::of_method(&reply, method, &session.principal)),
    }
}

/// The number or the alias that `target` asks for.
fn version_of(target: &Target) -> Result<&str, Problem> {
    let Some(version) = &target.version else { return Ok("latest") };
    let text = version.0.as_str();
    // Named as a version, it would not be kept from stepping back while it lags.
    if text.eq_ignore_ascii_case("latest") {
        return Err(invalid("latest is not a versionId")
            .fix("leave versionId out to read the latest version"));
    }
    let is_number = text.parse::<i64>().is_ok_and(|number| number > 0);
    let is_alias = text.starts_with(|c: char| c.is_ascii_alphabetic()) && !text.contains('.');
    if is_number || (is_alias && text.len() <= ALIAS_LIMIT) {
        return Ok(text);
    }
    Err(invalid("Secret Manager has no such versions").fix(format!(
        "use a number from 1, or an alias of at most {ALIAS_LIMIT} letters, digits, - and _ that starts with a letter"
    )))
}

/// The most descriptions in a poll that comes each `interval`.
fn budget(interval: Duration) -> usize {
    let seconds = interval.as_secs().clamp(1, 60) as usize;
    DESCRIPTIONS_A_MINUTE * seconds / 60
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::item::Version;

    #[test]
    fn a_version_is_a_number_or_an_alias() {
        let target =
            |text: &str| Target { name: "db".to_owned(), version: Some(Version(text.to_owned())) };
        for text in ["1", "12", "stable", "Blue_2-b"] {
            assert_eq!(version_of(&target(text)), Ok(text));
        }
        let long = "a".repeat(64);
        for text in ["0", "-1", "1a", "v1.2", "latest", "99999999999999999999", long.as_str()] {
            assert_eq!(
                version_of(&target(text)).unwrap_err().reason,
                Reason::InvalidSpec,
                "{text}"
            );
        }
    }

    #[test]
    fn no_interval_takes_over_half_of_the_quota() {
        let budgets = [1, 10, 60, 3600].map(|seconds| budget(Duration::from_secs(seconds)));
        assert_eq!(budgets, [5, 50, 300, 300]);
    }
}
