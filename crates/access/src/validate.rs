//! Checks of what an administrator types or stores. No I/O.

use std::fmt;

use lanyard_api::is_own_key;
use lanyard_api::multicluster::{Endpoint, MANAGER_LABEL};
use lanyard_runtime::Problem;
use lanyard_runtime::names::{DNS_LABEL_RULE, is_dns_label, is_label_value, is_metadata_key};
use url::Url;

/// A value or a change that is refused, with what to do instead.
#[derive(Debug, PartialEq)]
pub struct ValidationError {
    pub(crate) cause: String,
    pub(crate) fix: Option<String>,
}

impl ValidationError {
    pub(crate) fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: Some(fix.into()) }
    }

    /// For a `rule` that is its own fix.
    fn breaks(rule: &str) -> Self {
        Self { cause: rule.to_owned(), fix: None }
    }

    /// The problem that `problem_with` makes of the cause, with this error's fix.
    pub(crate) fn into_problem(self, problem_with: impl FnOnce(String) -> Problem) -> Problem {
        let problem = problem_with(self.cause);
        match self.fix {
            Some(fix) => problem.fix(fix),
            None => problem,
        }
    }
}

impl fmt::Display for ValidationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        self.fix.iter().try_for_each(|fix| write!(f, "; {fix}"))
    }
}

impl std::error::Error for ValidationError {}

/// Reads a cluster's name, which must suit both an object and a label.
pub fn parse_name(text: &str) -> Result<String, ValidationError> {
    is_dns_label(text)
        .then(|| text.to_owned())
        .ok_or_else(|| ValidationError::breaks(DNS_LABEL_RULE))
}

/// Reads a profile's label from `key=value`.
pub fn parse_label(text: &str) -> Result<(String, String), ValidationError> {
    let pair = text.split_once('=');
    let pair = pair.filter(|(key, value)| is_metadata_key(key) && is_label_value(value));
    let (key, value) = pair.ok_or_else(|| {
        ValidationError::breaks(
            "write key=value, each of at most 63 letters, digits, '-', '_' and '.'",
        )
    })?;
    Ok((parse_label_key(key)?, value.to_owned()))
}

/// Reads the key of a profile's label.
pub fn parse_label_key(key: &str) -> Result<String, ValidationError> {
    if !is_metadata_key(key) {
        return Err(ValidationError::breaks("write the label's key alone, such as env"));
    }
    if key == MANAGER_LABEL || is_own_key(key) {
        return Err(ValidationError::new("that label is Lanyard's own", "choose another key"));
    }
    Ok(key.to_owned())
}

/// Refuses an endpoint that would expose a token, or whose profile would expose a password.
pub fn check_endpoint(endpoint: &Endpoint) -> Result<(), ValidationError> {
    if !is_plain_url(&endpoint.server, &["https"]) {
        return Err(ValidationError::breaks(
            "the server must be an https URL with no user and no query",
        ));
    }
    if endpoint.insecure_skip_tls_verify == Some(true) {
        return Err(ValidationError::new(
            "insecure-skip-tls-verify would let anyone take the token",
            "give certificate-authority instead",
        ));
    }
    if endpoint
        .proxy_url
        .as_ref()
        .is_some_and(|url| !is_plain_url(url, &["http", "https", "socks5"]))
    {
        return Err(ValidationError::breaks(
            "proxy-url is published in the profile, so it must be an http, https or socks5 URL with \
             no user and no query",
        ));
    }
    Ok(())
}

/// Whether `text` is a URL with one of `schemes`, and with no part that could hold a password.
pub(crate) fn is_plain_url(text: &str, schemes: &[&str]) -> bool {
    Url::parse(text).is_ok_and(|url| {
        let has_user = !url.username().is_empty() || url.password().is_some();
        schemes.contains(&url.scheme()) && !has_user && url.query().is_none()
    })
}
