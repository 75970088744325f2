//! The calls to a key vault.

use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::jiff::Timestamp;
use lanyard_net::{Reply, Request};
use lanyard_runtime::Problem;
use secrecy::{ExposeSecret, SecretString};
use url::form_urlencoded;

use super::content::{self, Content};
use super::login;
use super::problems::{self, Asked};
use super::settings::Settings;
use super::wire::{Bundle, SecretItem, SecretList};
use crate::calls::{CallCounter, Operation};
use crate::cloud::{
    CallError, CloudApi, CloudStore, Found, Granted, Listed, Page, Setup, Target, decode, invalid,
    unexpected,
};
use crate::item::Version;
use crate::store::Store;

/// It asks for the most that a page can have.
const FIRST_PAGE: &str = "maxresults=25";

const VERSION_DIGITS: usize = 32;

pub fn open(settings: Settings, setup: Setup) -> Box<dyn Store> {
    let api = KeyVault { settings, calls: setup.calls.clone(), label: setup.label };
    Box::new(CloudStore::new(setup, api))
}

struct KeyVault {
    settings: Settings,
    /// For the second call of a read, which converts a certificate.
    calls: CallCounter,
    label: &'static str,
}

impl KeyVault {
    async fn secret(&self, session: &SecretString, target: &Target) -> Result<Found, CallError> {
        let (name, pinned) = (target.name.as_str(), target.version.as_ref());
        pinned.map(check_version).transpose()?;
        let asked = if pinned.is_some() { Asked::Version } else { Asked::Latest };
        // Taken first: a write that follows the read has this time or a later one.
        let now = Timestamp::now();
        let (mut bundle, version) = self.bundle(session, name, pinned, asked).await?;
        if content::needs_conversion(&bundle) {
            self.calls.count(self.label, Operation::Read);
            let (converted, _) =
                self.bundle(session, name, Some(&version), Asked::Conversion).await?;
            bundle.value = converted.value;
            if content::needs_conversion(&bundle) {
                return Err(problems::not_converted().into());
            }
        }
        let Content { fields, warning } = content::of(&bundle)?;
        let warnings = [bundle.attributes.warning(now), warning.map(str::to_owned)];
        let warning = warnings
            .into_iter()
            .flatten()
            .reduce(|first, second| format!("{first}. Also, {second}"));
        // A list shows only the latest version.
        let stamp = bundle.attributes.stamp(now).filter(|_| pinned.is_none());
        Ok(Found { fields, version, stamp, warning })
    }

    /// One version of a secret, and its ID.
    async fn bundle(
        &self,
        session: &SecretString,
        name: &str,
        version: Option<&Version>,
        asked: Asked,
    ) -> Result<(Bundle, Version), CallError> {
        let wanted = version.map(|version| version.0.to_ascii_lowercase());
        let mut request =
            self.settings.client.get(["secrets", name].into_iter().chain(wanted.as_deref()));
        if asked == Asked::Conversion {
            request = request.query("outContentType", content::PEM);
        }
        let reply = self.send(request, session, asked).await?;
        let bundle: Bundle = decode(&reply)?;
        let (served_name, served) = bundle.id.parts().unwrap_or_default();
        let served = Version(served.to_ascii_lowercase());
        let is_wanted =
            served_name.eq_ignore_ascii_case(name) && wanted.is_none_or(|id| id == served.0);
        if !is_wanted || check_version(&served).is_err() {
            return Err(unexpected(&reply).into());
        }
        Ok((bundle, served))
    }

    async fn page(&self, session: &SecretString, query: &str) -> Result<Page, CallError> {
        let request = form_urlencoded::parse(query.as_bytes())
            .filter(|(name, _)| name != "api-version")
            .fold(self.settings.client.get(["secrets"]), |request, (name, value)| {
                request.query(&name, &value)
            });
        let reply = self.send(request, session, Asked::List).await?;
        let SecretList { value, next_link } = decode(&reply)?;
        let now = Timestamp::now();
        let secrets: Option<Vec<Listed>> = value.iter().map(|item| listed(item, now)).collect();
        let next = match next_link.as_deref().filter(|link| !link.is_empty()) {
            Some(link) => Some(query_of(link).ok_or_else(|| unexpected(&reply))?.to_owned()),
            None => None,
        };
        Ok(Page { secrets: secrets.ok_or_else(|| unexpected(&reply))?, next })
    }

    async fn send(
        &self,
        request: Request,
        session: &SecretString,
        asked: Asked,
    ) -> Result<Reply, CallError> {
        let request = request.query("api-version", &self.settings.api_version);
        let reply = request.header("authorization", session.expose_secret())?.send().await?;
        if reply.status == 200 { Ok(reply) } else { Err(problems::failure(&reply, asked)) }
    }
}

impl CloudApi for KeyVault {
    type Session = SecretString;

    const FILTERS_LISTS: bool = false;

    fn log_in<'a>(
        &'a self,
        credential: &'a SecretString,
    ) -> BoxFuture<'a, Result<Granted<SecretString>, CallError>> {
        login::log_in(&self.settings, credential).boxed()
    }

    fn read<'a>(
        &'a self,
        session: &'a SecretString,
        target: &'a Target,
    ) -> BoxFuture<'a, Result<Found, CallError>> {
        self.secret(session, target).boxed()
    }

    fn list<'a>(
        &'a self,
        session: &'a SecretString,
        _start: &'a str,
        page: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Page, CallError>> {
        self.page(session, page.unwrap_or(FIRST_PAGE)).boxed()
    }

    fn lists_stamps(&self) -> bool {
        true
    }
}

/// Key Vault has no stages or aliases, and some words after a secret's name are other calls.
fn check_version(version: &Version) -> Result<(), Problem> {
    if version.0.len() == VERSION_DIGITS && version.0.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(());
    }
    Err(invalid(format!("a version in Key Vault is an ID of {VERSION_DIGITS} hexadecimal digits"))
        .fix("put the last part of the secret identifier in versionId, or name no version to get the current one"))
}

fn listed(item: &SecretItem, now: Timestamp) -> Option<Listed> {
    let name = item.id.parts()?.0.to_owned();
    let stamp = item
        .attributes
        .stamp(now)
        .map(|stamp| (Target { name: name.clone(), version: None }, stamp));
    Some(Listed { name, stamps: Vec::from_iter(stamp) })
}

/// The link is absolute, and its host is not trusted with the access token.
fn query_of(next_link: &str) -> Option<&str> {
    Some(next_link.split_once('?')?.1).filter(|query| !query.is_empty())
}
