//! The clusters and labels that a team is granted, as `lanyard status` shows them. No I/O.

use std::collections::BTreeMap;

use kube::ResourceExt;
use lanyard_api::lanyard::{GrantedClusters, GrantedClustersSpec, LabelledClusters};
use lanyard_runtime::text::commas;
use serde::Serialize;

use super::layout::{count, first_of, fold};

/// How many sets of labels are shown, and how many clusters are named for each.
const SHOWN: usize = 10;

/// What one inventory grants.
#[derive(Debug, Serialize)]
pub struct Granted {
    inventory: String,
    #[serde(flatten)]
    clusters: GrantedClustersSpec,
}

impl From<GrantedClusters> for Granted {
    fn from(granted: GrantedClusters) -> Self {
        Self { inventory: granted.name_any(), clusters: granted.spec }
    }
}

impl Granted {
    pub fn lines(&self) -> Vec<String> {
        let GrantedClustersSpec { groups, problem, .. } = &self.clusters;
        let total = usize::try_from(self.clusters.count).unwrap_or(usize::MAX);
        let heading =
            format!("Granted in inventory {}: {}", self.inventory, count(total, "cluster"));
        let mut lines = vec![fold("", &heading)];
        lines.extend(problem.iter().map(|problem| fold("  Problem: ", problem)));
        if groups.len() <= SHOWN {
            lines.extend(groups.iter().map(|group| {
                fold("  ", &format!("{}: {}", labels(group), first_of(SHOWN, &group.names)))
            }));
        } else {
            lines.extend(values_by_key(groups));
        }
        let omitted = self.clusters.omitted.filter(|omitted| *omitted > 0);
        lines.extend(omitted.map(|omitted| format!("  {omitted} of them are not listed")));
        lines
    }
}

fn labels(group: &LabelledClusters) -> String {
    match commas(group.labels.iter().map(|(key, value)| format!("{key}={value}"))) {
        none if none.is_empty() => "(no labels)".to_owned(),
        labels => labels,
    }
}

/// For a fleet with many sets of labels: what a selector can ask for, and how many clusters have it.
fn values_by_key(groups: &[LabelledClusters]) -> Vec<String> {
    let mut keys = BTreeMap::<&str, BTreeMap<&str, usize>>::new();
    for group in groups {
        for (key, value) in &group.labels {
            *keys.entry(key).or_default().entry(value).or_default() += group.names.len();
        }
    }
    let lines = keys.iter().take(2 * SHOWN).map(|(key, values)| {
        let values = values.iter().map(|(value, clusters)| format!("{value} ({clusters})"));
        fold("  ", &format!("Label {key}: {}", first_of(SHOWN, values)))
    });
    lines.chain(["  -o json lists each cluster with its labels".to_owned()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(sets: u32) -> Vec<String> {
        let group = |set: u32| LabelledClusters {
            labels: [("env".into(), "prod".into()), ("zone".into(), format!("z{set:02}"))].into(),
            names: vec![format!("a{set}"), format!("b{set}")],
        };
        let groups = (0..sets).map(group).collect();
        let spec = GrantedClustersSpec { count: sets * 2, groups, ..Default::default() };
        Granted::from(GrantedClusters::new("fleet", spec)).lines()
    }

    #[test]
    fn a_few_clusters_are_named_and_many_are_counted_by_label() {
        assert_eq!(
            lines(1),
            ["Granted in inventory fleet: 2 clusters", "  env=prod,zone=z00: a0, b0"]
        );
        let many = lines(50);
        assert_eq!((many.len(), many[1].as_str()), (4, "  Label env: prod (100)"));
        assert!(many[2].ends_with("z09 (2) and 40 more"), "{many:?}");
    }
}
