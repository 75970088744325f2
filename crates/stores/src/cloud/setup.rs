//! From a source's spec to what a cloud's store is made with. No I/O.

use std::fmt;

use lanyard_net::Client;
use lanyard_runtime::{Problem, Reason, text};

use super::names::Names;
use crate::calls::CallCounter;
use crate::context::Context;
use crate::credential::{CredentialHandle, CredentialRef};

const WORD_LIMIT: usize = 256;

/// All that a cloud's store needs besides its provider's calls.
pub struct Setup {
    pub product: &'static str,
    /// The provider's name in the metric of calls.
    pub label: &'static str,
    pub names: Names,
    /// The URL that secrets are read from.
    pub server: String,
    /// The URL that the credential is sent to.
    pub login_server: String,
    pub credential: CredentialHandle,
    /// Whether `credential` gives a new token each time, and not what a Secret holds.
    pub is_delegate: bool,
    pub calls: CallCounter,
}

impl Setup {
    /// `login` is `None` if the spec names no endpoint for that.
    pub fn new(
        context: &Context,
        (product, label): (&'static str, &'static str),
        names: Names,
        credential: CredentialRef,
        (server, login): (&Client, Option<&Client>),
    ) -> Result<Self, Problem> {
        Ok(Self {
            product,
            label,
            names,
            server: server.address().to_string(),
            login_server: login
                .map_or_else(|| "the login".to_owned(), |it| it.address().to_string()),
            is_delegate: matches!(credential, CredentialRef::CloudDelegate { .. }),
            credential: context.credential(credential)?,
            calls: context.http.calls.clone(),
        })
    }
}

/// A client for the `address` that is in `field`, or is derived in its absence.
pub fn endpoint(
    context: &Context,
    field: &str,
    address: &str,
    ca_bundle: &Option<String>,
) -> Result<Client, Problem> {
    context.client(address, ca_bundle.as_deref()).map_err(|problem| problem.about(field))
}

/// Refuses a `value` that could change the meaning of the host name or the path that it goes into.
/// It may have letters, digits and the characters of `others`.
pub fn check_word(field: &str, value: &str, others: &str) -> Result<(), Problem> {
    let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
    if is_plain
        && value.len() <= WORD_LIMIT
        && value.starts_with(|c: char| c.is_ascii_alphanumeric())
    {
        return Ok(());
    }
    Err(invalid(format!("{field} {:?} is not valid", text::clip(value, 100)))
        .fix(format!("use letters, digits and {others}, and start with a letter or a digit")))
}

/// Refuses a `field` that has a `value`, where the spec lacks the field that it `needs`.
pub fn refuse_unused(field: &str, value: &Option<String>, needs: &str) -> Result<(), Problem> {
    match value {
        Some(_) => Err(invalid(format!("{field} is used only with {needs}")).fix("remove it")),
        None => Ok(()),
    }
}

pub fn invalid(cause: impl fmt::Display) -> Problem {
    Problem::new(Reason::InvalidSpec, cause)
}
