//! What the plugin's own process was started with.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// The subcommand of `credential` that `program` stands for, if it has a stock plugin's file name.
pub fn stock_command(program: &OsStr) -> Option<&'static str> {
    match Path::new(program).file_name()?.to_str()? {
        "secretreader-plugin" => Some("secret"),
        "kubeconfig-secretreader-plugin" => Some("kubeconfig-secret"),
        _ => None,
    }
}

/// An empty variable counts as unset, as it does for kubectl.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
