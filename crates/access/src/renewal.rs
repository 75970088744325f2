//! When a stored token is renewed, as its Secret's annotations record it. No I/O.
//!
//! Renewal comes early, so that an outage of the hub, or last week's backup, finds a token with
//! most of its life ahead of it.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lanyard_authority::Token;
use lanyard_runtime::duration;
use secrecy::ExposeSecret;

use crate::credential::TOKEN_KEY;

/// The lifetime to ask for. A credential without it is not renewed.
pub const LIFETIME_ANNOTATION: &str = "lanyard.dev/token-lifetime";

/// When the token ends, by its cluster's clock. For people; nothing is timed from it.
pub const EXPIRES_ANNOTATION: &str = "lanyard.dev/expires";

/// When to renew, by the clock of whoever asked for the token. Without it, now.
pub const RENEW_AT_ANNOTATION: &str = "lanyard.dev/renew-at";

const DAILY: Duration = Duration::from_hours(24);

pub(crate) fn is_asked_for(annotations: &BTreeMap<String, String>) -> bool {
    annotations.contains_key(LIFETIME_ANNOTATION)
}

/// The lifetime that a credential's tokens are asked for.
pub(crate) fn lifetime(annotations: &BTreeMap<String, String>) -> Option<Duration> {
    duration::parse(annotations.get(LIFETIME_ANNOTATION)?).ok()
}

/// When renewal is due, or since when it has been.
pub(crate) fn due_at(annotations: &BTreeMap<String, String>, now: Timestamp) -> Timestamp {
    let stated = annotations.get(RENEW_AT_ANNOTATION).and_then(|time| time.parse().ok());
    stated.filter(|at| *at <= now || !is_due(annotations, now)).unwrap_or(now)
}

pub(crate) fn is_due(annotations: &BTreeMap<String, String>, now: Timestamp) -> bool {
    due_in(annotations, now).is_none()
}

/// How long it is until renewal, unless that is due. A time over two days off was written by a
/// wrong clock, and counts as due.
pub fn due_in(annotations: &BTreeMap<String, String>, now: Timestamp) -> Option<Duration> {
    let at = annotations.get(RENEW_AT_ANNOTATION)?.parse::<Timestamp>().ok()?;
    Duration::try_from(at.duration_since(now)).ok().filter(|wait| *wait <= DAILY * 2)
}

/// A day after a credential was `asked` for, or a third of its `lifetime` if that is sooner.
pub fn time_for(asked: Timestamp, lifetime: Duration) -> Timestamp {
    asked.saturating_add(DAILY.min(lifetime / 3)).unwrap_or(asked)
}

/// Puts `token` into `secret`, with the time of its renewal.
pub fn store(secret: &mut Secret, token: &Token) {
    secret
        .data
        .get_or_insert_default()
        .insert(TOKEN_KEY.to_owned(), ByteString(token.value.expose_secret().into()));
    let renew_at = time_for(token.asked, token.lifetime);
    let times = [(EXPIRES_ANNOTATION, token.stated_end), (RENEW_AT_ANNOTATION, renew_at)];
    secret
        .annotations_mut()
        .extend(times.map(|(key, time)| (key.to_owned(), format!("{time:.0}"))));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn renewal_comes_after_a_day_or_a_third_of_the_life_granted() {
        let at = |hours: i64| Timestamp::from_second(hours * 3600 + 1).unwrap();
        for (granted, due) in [(720, 24), (72, 24), (6, 2)] {
            // The cluster's clock is years off, and that changes nothing.
            let token = Token {
                value: "t".into(),
                asked: at(0),
                lifetime: Duration::from_hours(granted),
                stated_end: at(99_999),
            };
            let mut secret = Secret::default();
            store(&mut secret, &token);
            let due_at = |hours| is_due(secret.annotations(), at(hours));
            assert_eq!(
                [due_at(due - 1), due_at(due + 1), due_at(-100)],
                [false, true, true],
                "{granted} h"
            );
        }
        assert!(is_due(&BTreeMap::new(), at(0)));
    }

    #[test]
    fn a_missing_or_absurd_time_is_overdue_from_now() {
        let at = |hours: i64| Timestamp::from_second(hours * 3600).unwrap();
        for (stated, expected) in [(Some(1), 1), (Some(30), 30), (Some(999), 10), (None, 10)] {
            let stated =
                stated.map(|hours| (RENEW_AT_ANNOTATION.to_owned(), at(hours).to_string()));
            assert_eq!(due_at(&stated.into_iter().collect(), at(10)), at(expected));
        }
    }
}
