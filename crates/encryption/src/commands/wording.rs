//! Steps, in words. Keys appear by name only.

use anyhow::Result;

use crate::cluster::ClusterState;
use crate::console::joined;
use crate::key::Key;
use crate::layout::Layout;
use crate::plan::{Phase, Step};

/// One step of a plan, with the file's meaning and how servers will take it.
pub fn describe(step: &Step, state: &ClusterState) -> Result<String> {
    let Step::Load(_, layout) = step else { return Ok(format!("{}.", headline(step))) };
    let restarts = state.changes(layout)?.iter().any(|change| change.restarts());
    let how = if restarts { ", restarting API servers one at a time if need be" } else { "" };
    Ok(format!("{}{how}:\n{}", headline(step), rings(layout).join("\n")))
}

/// One step, in a few words.
pub fn headline(step: &Step) -> String {
    match step {
        Step::Load(Phase::Widen, _) => "Widen the readers".to_owned(),
        Step::Load(Phase::Switch, _) => "Switch the writer".to_owned(),
        Step::Load(Phase::Narrow, _) => "Drop the readers that nothing needs".to_owned(),
        Step::Rewrite(stale) if stale.is_empty() => {
            "Rewrite what is stale, and prove it".to_owned()
        }
        Step::Rewrite(stale) => {
            let counts = stale.iter().map(|(resource, count)| format!("{resource} ({count})"));
            format!("Rewrite {}, and prove it in etcd", joined(counts))
        }
    }
}

fn rings(layout: &Layout) -> Vec<String> {
    let mut lines = Vec::from_iter(layout.rings().map(|(selector, ring)| {
        let (writer, others) = (ring.writer().label(), joined(ring.keys().skip(1).map(Key::label)));
        let others = if others.is_empty() { others } else { format!("; also reads {others}") };
        format!("{selector}: writes {writer}{others}")
    }));
    if lines.is_empty() {
        lines.push("everything: writes identity".to_owned());
    }
    lines
}
