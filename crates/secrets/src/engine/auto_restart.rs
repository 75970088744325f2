//! Whether a change of data restarts a workload. No I/O.

use std::collections::BTreeMap;

use lanyard_api::onepassword::AUTO_RESTART;

use crate::settings::parse_switch;

/// Means the same as the 1Password operator's annotation, for those who never used that.
pub const OWN_AUTO_RESTART: &str = "lanyard.dev/auto-restart";

/// What an object's annotations say, if anything. Any value other than a yes counts as a no.
pub fn setting(annotations: &BTreeMap<String, String>) -> Option<bool> {
    let values =
        [OWN_AUTO_RESTART, AUTO_RESTART].into_iter().filter_map(|key| annotations.get(key));
    values.filter(|value| !value.is_empty()).map(|value| parse_switch(value) == Some(true)).next()
}

/// Who can have a kind of workload restarted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RestartRule {
    /// The first to have a setting: the Secret, the workload, its namespace, the operator.
    FirstSetting,
    /// Only the workload's own annotation. The Secret can still forbid it.
    OptIn,
}

/// The answer, given the Secret's and the workload's [`setting`]. `None` leaves it to the namespace.
pub fn decide(secret: Option<bool>, workload: Option<bool>, rule: RestartRule) -> Option<bool> {
    match rule {
        RestartRule::FirstSetting => secret.or(workload),
        RestartRule::OptIn => Some(workload == Some(true) && secret != Some(false)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anything_but_a_yes_or_nothing_ends_the_search_with_a_no() {
        for (value, expected) in [
            ("TRUE", Some(true)),
            ("t", Some(true)),
            ("0", Some(false)),
            ("yes", Some(false)),
            ("", None),
        ] {
            for key in [AUTO_RESTART, OWN_AUTO_RESTART] {
                assert_eq!(
                    setting(&[(key.into(), value.into())].into()),
                    expected,
                    "{key}={value}"
                );
            }
        }
    }

    #[test]
    fn the_secret_speaks_first_but_cannot_opt_a_stateful_workload_in() {
        let (yes, no) = (Some(true), Some(false));
        // The Secret's and the workload's setting, then the answer for a Deployment and for the rest.
        let cases = [
            (yes, no, yes, no),
            (no, yes, no, no),
            (None, yes, yes, yes),
            (yes, None, yes, no),
            (None, None, None, no),
        ];
        for (secret, workload, deployment, other) in cases {
            assert_eq!(
                (
                    decide(secret, workload, RestartRule::FirstSetting),
                    decide(secret, workload, RestartRule::OptIn)
                ),
                (deployment, other)
            );
        }
    }
}
