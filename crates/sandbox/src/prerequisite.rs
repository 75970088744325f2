//! What a test needs from the machine, and does when that is missing.

use std::env;
use std::io::{self, Write};

/// When this variable is `1`, a missing prerequisite fails the test.
const DEMAND: &str = "LANYARD_REQUIRE_PREREQUISITES";

/// Passes `found` on. If it is `None`, this says that the test is skipped for lack of `what`.
///
/// # Panics
///
/// In place of skipping, if `LANYARD_REQUIRE_PREREQUISITES` is `1`.
#[track_caller]
pub fn or_skip<T>(what: &str, found: Option<T>) -> Option<T> {
    if found.is_none() {
        let is_demanded = env::var_os(DEMAND).is_some_and(|value| value == "1");
        assert!(!is_demanded, "this test needs {what}; supply that, or unset {DEMAND} to skip it");
        report_skip(what);
    }
    found
}

/// Says that a test is skipped for lack of `what`, which no setting demands.
pub fn report_skip(what: &str) {
    // Not `eprintln!`, which the test harness would swallow.
    _ = writeln!(io::stderr(), "skipped: a test needs {what}");
}
