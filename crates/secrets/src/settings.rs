//! What an administrator sets for the secrets module.

use std::path::PathBuf;
use std::time::Duration;

use lanyard_net::Guard;
use lanyard_runtime::duration::{DurationError, DurationRange, hours, seconds};
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Problem, Reason};
use secrecy::SecretString;

/// The settings of the secrets module, as [`flags::settings`](crate::flags::settings) reads them.
#[derive(Debug, Default)]
pub struct Settings {
    pub(crate) engine: EngineSettings,
    pub(crate) onepassword: OnePasswordSettings,
}

/// What applies to every kind.
#[derive(Debug, Default)]
pub struct EngineSettings {
    /// The addresses that tenants may name.
    pub guard: Guard,
    /// Whether Deployments restart where no annotation says.
    pub auto_restart: bool,
    /// Whether the fields that were left blank in a store's form get keys.
    pub allow_empty_values: bool,
    /// How long a Secret stays once it is no longer wanted, where its owner does not say.
    pub removal_delay: Duration,
    /// What tenants may use.
    pub budgets: BudgetLimits,
}

/// What each namespace may use, and all of them together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BudgetLimits {
    /// The memory that one namespace's objects, items and Secrets hold.
    pub namespace_mebibytes: u32,
    /// The memory that those of all namespaces hold.
    pub total_mebibytes: u32,
    /// One namespace's SecretSources.
    pub sources: u32,
    /// The reads that one namespace's items cause, at their sources' intervals.
    pub reads_per_second: u32,
}

/// The same as the flags' defaults.
impl Default for BudgetLimits {
    fn default() -> Self {
        Self { namespace_mebibytes: 64, total_mebibytes: 448, sources: 200, reads_per_second: 2000 }
    }
}

/// What only the 1Password operator's kinds see.
#[derive(Debug, Default)]
pub struct OnePasswordSettings {
    /// What serves OnePasswordItems in a namespace that has no source of its own.
    pub default_token: Option<DefaultToken>,
    /// Whether a OnePasswordItem's annotations go on its Secret, as its labels do.
    pub copy_annotations: bool,
}

impl Settings {
    pub(crate) fn split(self) -> (EngineSettings, OnePasswordSettings) {
        (self.engine, self.onepassword)
    }
}

/// The Connect server and token that the administrator gives to the operator.
#[derive(Debug)]
pub struct DefaultToken {
    /// The server's URL.
    pub address: String,
    /// The certificates that vouch for it, in PEM, instead of the system's.
    pub ca_bundle: Option<String>,
    /// Where the token comes from.
    pub token: TokenSource,
    /// How often the server is polled.
    pub interval: Duration,
    /// The namespaces that it serves.
    pub namespaces: Namespaces,
}

/// Reads `--removal-delay`, or a SyncedSecret's `target.removalDelay`.
pub fn parse_removal_delay(text: &str) -> Result<Duration, DurationError> {
    DurationRange::new(seconds(0), hours(720)).such_as("1h").parse(text)
}

/// Where the default token comes from.
#[derive(Clone, Debug)]
pub enum TokenSource {
    /// `OP_CONNECT_TOKEN`, which cannot change while the process runs.
    Fixed(SecretString),
    /// A file, such as a mounted Secret, which follows a rotation.
    File(PathBuf),
}

impl TokenSource {
    /// The token as it is now.
    pub(crate) fn read(&self) -> Result<SecretString, Problem> {
        let path = match self {
            Self::Fixed(token) => return Ok(token.clone()),
            Self::File(path) => path,
        };
        let unavailable = |why: &str| {
            let cause = format!("the default token's file {} {why}", path.display());
            Problem::new(Reason::CredentialUnavailable, cause)
        };
        let text = lanyard_document::read_text(path);
        let text = text.map_err(|error| unavailable(&format!("cannot be read: {error}")))?;
        match text.trim() {
            "" => Err(unavailable("is empty").fix("put the token in it")),
            token => Ok(token.into()),
        }
    }

    /// The setting that names it.
    pub(crate) fn setting(&self) -> &'static str {
        match self {
            Self::Fixed(_) => "OP_CONNECT_TOKEN",
            Self::File(_) => "--connect-token-file",
        }
    }
}

/// Reads a yes or no as the 1Password operator spells them.
pub fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Some(true),
        "false" | "f" | "0" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    fn read(bytes: &[u8]) -> Result<SecretString, Problem> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        TokenSource::File(file.path().into()).read()
    }

    #[test]
    fn a_token_file_is_read_as_a_shell_or_an_editor_wrote_it() {
        let utf16 = Vec::from_iter("\u{feff}token\r\n".encode_utf16().flat_map(u16::to_le_bytes));
        for bytes in [b"token", "token\n".as_bytes(), "\u{feff}token\r\n".as_bytes(), &utf16] {
            assert_eq!(read(bytes).unwrap().expose_secret(), "token", "{bytes:?}");
        }
    }

    #[test]
    fn an_unusable_token_file_is_explained_and_not_quoted() {
        for (bytes, cause) in
            [("\u{feff}\n".as_bytes(), "is empty"), (b"hunter2\xff", "cannot be read")]
        {
            let problem = read(bytes).unwrap_err();
            assert_eq!(problem.reason, Reason::CredentialUnavailable);
            let message = problem.to_string();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }
}
