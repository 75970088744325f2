//! Findings whose fix is a manifest. No I/O.

use lanyard_runtime::inspect::Finding;
use serde::Serialize;

/// `finding` with `objects` as the YAML that its fix speaks of.
pub fn with_manifest(finding: Finding, objects: &[impl Serialize]) -> Finding {
    Finding { manifest: serde_saphyr::to_string_multiple(objects).ok(), ..finding }
}
