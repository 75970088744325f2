//! What an object still waits for, in lines that change only when its status does. No I/O.

use super::advice::Advice;
use super::health::Health;
use super::layout::first_of;
use super::object::Observed;

/// How many clusters of one group are named.
const NAMED: usize = 20;

/// The [`obstacles`], and the commands for which `object` waits.
pub fn progress(object: &Observed, advice: &Advice) -> Vec<String> {
    let mut lines = obstacles(object);
    lines.extend(advice.awaited(object).iter().map(ToString::to_string));
    lines
}

/// Why `object` is not Ready, and which clusters are behind.
pub fn obstacles(object: &Observed) -> Vec<String> {
    let Health { reason, message, .. } = Health::of(object);
    let behind = object.behind().into_iter().map(|group| {
        let revision = group.revision.map(|number| format!(" at revision {number}"));
        let names = first_of(NAMED, &group.clusters);
        format!("{:?}{}: {names}", group.state, revision.unwrap_or_default())
    });
    let failing = object.status.clusters.iter().flat_map(|clusters| &clusters.failing);
    let causes = failing.map(|cluster| format!("{}: {}", cluster.name, cluster.message));
    let mut lines = vec![format!("{reason}: {message}")];
    lines.extend(behind);
    lines.extend(causes.filter(|cause| !message.contains(cause.as_str())));
    lines
}
