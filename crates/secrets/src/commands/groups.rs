//! A status's groups of clusters, in the states that people are shown. No I/O.

use std::collections::BTreeMap;

use lanyard_api::lanyard::{
    ClusterGroup, ClustersStatus, CopyState, FailingCluster, HUB, RolloutPhase,
};
use lanyard_runtime::Reason;
use lanyard_runtime::inspect::is_among;
use serde::Serialize;

/// A [`CopyState`], with two cases told apart that it would misname. Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum GroupState {
    Failing,
    Unreachable,
    /// Their workloads are restarting, and the rollout still allows for that.
    Waiting,
    Updating,
    Held,
    /// No namespace there gets the Secret. Any copy that they have is stranded.
    Skipped,
    Current,
}

#[derive(Clone, Debug, Serialize)]
pub struct Group {
    pub state: GroupState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wave: Option<u32>,
    pub clusters: Vec<String>,
}

/// The groups of `status`, worst first, during a rollout in this `phase`.
pub fn of(status: &ClustersStatus, phase: Option<RolloutPhase>) -> Vec<Group> {
    // Only the first failures have a reason, and the rest are taken to be like them.
    let all_wait = !status.failing.is_empty() && status.failing.iter().all(|it| waits(it, phase));
    let state_of = |group: &ClusterGroup, name: &str| match group.state {
        CopyState::Failing => {
            let failure = status.failing.iter().find(|failure| failure.name == name);
            let is_waiting = failure.map_or(all_wait, |failure| waits(failure, phase));
            if is_waiting { GroupState::Waiting } else { GroupState::Failing }
        }
        CopyState::Unreachable => GroupState::Unreachable,
        CopyState::Updating => GroupState::Updating,
        CopyState::Held => GroupState::Held,
        CopyState::Current if group.is_skipped() => GroupState::Skipped,
        CopyState::Current => GroupState::Current,
    };
    let mut groups = BTreeMap::<_, Vec<String>>::new();
    for group in &status.revisions {
        // A selector need not match any of the hub's namespaces.
        let hides_hub = group.is_skipped() && status.stranded.is_none();
        for name in group.clusters.iter().filter(|name| !(hides_hub && *name == HUB)) {
            let key = (state_of(group, name), group.wave, group.revision);
            groups.entry(key).or_default().push(name.clone());
        }
    }
    let groups = groups.into_iter();
    groups
        .map(|((state, wave, revision), clusters)| Group { state, revision, wave, clusters })
        .collect()
}

/// Whether `failure` is only a restart that has not finished.
pub fn waits(failure: &FailingCluster, phase: Option<RolloutPhase>) -> bool {
    phase == Some(RolloutPhase::Progressing)
        && is_among(&failure.reason, &[Reason::WorkloadUnavailable])
}

/// How many of the clusters that `status` counts as current get no copy.
pub fn skipped(status: &ClustersStatus) -> u32 {
    let groups = status.revisions.iter().filter(|group| group.is_skipped());
    let names = groups.flat_map(|group| &group.clusters).filter(|name| *name != HUB);
    u32::try_from(names.count()).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn told(status: &Value, phase: Option<RolloutPhase>) -> String {
        let groups = of(&serde_json::from_value(status.clone()).unwrap(), phase);
        let told = groups.iter().map(|it| format!("{:?} {}", it.state, it.clusters.join(" ")));
        Vec::from_iter(told).join("; ")
    }

    #[test]
    fn a_restart_fails_only_once_the_rollout_has_given_up() {
        let failure =
            |name: &str, reason: &str| json!({"name": name, "reason": reason, "message": ""});
        let mut status = json!({
            "selected": 3,
            "current": 0,
            "failing": [failure("a", "WorkloadUnavailable"), failure("b", "WorkloadUnavailable")],
            "revisions": [{"state": "Failing", "revision": 2, "clusters": ["a", "b", "c"]}],
        });
        assert_eq!(told(&status, Some(RolloutPhase::Progressing)), "Waiting a b c");
        assert_eq!(told(&status, Some(RolloutPhase::Halted)), "Failing a b c");
        status["failing"][1] = failure("b", "Forbidden");
        assert_eq!(told(&status, Some(RolloutPhase::Progressing)), "Failing b c; Waiting a");
    }

    #[test]
    fn a_cluster_with_no_copy_is_not_current() {
        let groups = json!([
            {"state": "Current", "revision": 2, "clusters": ["east"]},
            {"state": "Current", "clusters": [HUB, "west"]},
        ]);
        let mut status = json!({"selected": 2, "current": 2, "revisions": groups});
        assert_eq!(told(&status, None), "Skipped west; Current east");
        status["stranded"] = json!(2);
        assert_eq!(told(&status, None), "Skipped (hub) west; Current east");
    }
}
