//! Running a command, and judging how it ended.

use anyhow::Result;
use lanyard_sandbox::{Cluster, Exit};

/// The output of `kubectl <line>`, run as the administrator. Spaces part the words, and quotes mean
/// nothing.
pub async fn kubectl(cluster: &Cluster, line: &str) -> Result<String> {
    Exit::of(cluster.kubectl(line.split_whitespace())).await?.success()
}

/// Checks that a command ended with `code`, and said `why`.
#[track_caller]
pub fn assert_refused(exit: &Exit, code: i32, why: &str) {
    assert!(exit.code == Some(code) && exit.stderr.contains(why), "expected {why:?}: {exit:?}");
}
