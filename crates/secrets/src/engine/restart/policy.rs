//! Whether a change of data restarts a workload. No I/O.

use std::collections::BTreeMap;

use lanyard_api::onepassword::AUTO_RESTART;

use crate::parse_switch;

/// Means the same as the 1Password operator's annotation, for those who never used that.
pub const OWN_AUTO_RESTART: &str = "lanyard.dev/auto-restart";

/// What an object's annotations say, if anything. A word that is not a yes is a no.
pub fn setting(annotations: &BTreeMap<String, String>) -> Option<bool> {
    let values =
        [OWN_AUTO_RESTART, AUTO_RESTART].into_iter().filter_map(|key| annotations.get(key));
    values.filter(|value| !value.is_empty()).map(|value| parse_switch(value) == Some(true)).next()
}

/// The answer, or `None` if it is up to the namespace and then to the operator's default.
pub fn decide(secret: Option<bool>, workload: Option<bool>, opts_in: bool) -> Option<bool> {
    if opts_in {
        Some(workload == Some(true) && secret != Some(false))
    } else {
        secret.or(workload)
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
                (decide(secret, workload, false), decide(secret, workload, true)),
                (deployment, other)
            );
        }
    }
}
