//! One run of a plugin: what it is asked, and whether it needs a pin.

use std::ffi::OsStr;

use anyhow::{Context, Result, bail};
use lanyard_api::multicluster::Endpoint;

use super::identity::PluginIdentity;
use super::process::stock_command;
use crate::exec::ExecRequest;
use crate::hub_identity::REQUIRE_PIN;
use crate::route::Pinning;

/// One run of a plugin.
pub struct PluginCall<'a> {
    /// The access provider that it stands for.
    pub provider: &'static str,
    /// Who it is on the hub.
    pub identity: &'a PluginIdentity,
    /// What it was asked.
    pub request: &'a ExecRequest,
    /// Whether the credential must be pinned.
    pub pinning: Pinning,
}

/// A pin is required unless a `flag`, or else a stock plugin's file name, waives it. The caller's
/// `variable` can only require one.
pub fn pinning(flag: Option<Pinning>, program: &OsStr, variable: &OsStr) -> Result<Pinning> {
    let default = stock_command(program).map_or(Pinning::Required, |_| Pinning::Optional);
    match variable.to_str() {
        Some("" | "false") => Ok(flag.unwrap_or(default)),
        Some("true") => Ok(Pinning::Required),
        _ => bail!("{REQUIRE_PIN} must be true or false"),
    }
}

impl PluginCall<'_> {
    /// Where the credential will be sent.
    pub fn destination(&self) -> Result<&Endpoint> {
        let named =
            self.request.cluster.as_ref().filter(|cluster| !cluster.server.trim().is_empty());
        named.context("the request names no server; set provideClusterInfo to true")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_is_required_unless_it_is_waived() {
        use Pinning::{Optional, Required};
        for (program, flag, variable, expected) in [
            ("lanyard", None, "", Some(Required)),
            ("lanyard", None, "false", Some(Required)),
            ("lanyard", Some(Required), "", Some(Required)),
            ("lanyard", Some(Optional), "", Some(Optional)),
            ("lanyard", Some(Optional), "true", Some(Required)),
            ("lanyard", Some(Optional), "yes", None),
            ("bin/secretreader-plugin", None, "", Some(Optional)),
            ("bin/secretreader-plugin", None, "true", Some(Required)),
            ("bin/secretreader-plugin", Some(Required), "", Some(Required)),
        ] {
            let found = pinning(flag, program.as_ref(), variable.as_ref()).ok();
            assert_eq!(found, expected, "{program} {flag:?} with {variable:?}");
        }
    }
}
