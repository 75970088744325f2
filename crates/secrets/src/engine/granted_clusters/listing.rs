//! What a GrantedClusters object says. No I/O.

use std::collections::BTreeMap;

use lanyard_api::lanyard::{GrantedClustersSpec, LabelledClusters};
use lanyard_authority::ClusterAccess;

use crate::engine::delivery::selection::Candidate;

/// The most that the groups may take as JSON. It is a third of etcd's limit for an object.
const SIZE_LIMIT: usize = 512 << 10;

/// What JSON adds to a name, to a label and to a group. None of their characters needs an escape.
const NAME_BYTES: usize = r#""","#.len();
const LABEL_BYTES: usize = r#""":"","#.len();
const GROUP_BYTES: usize = r#"{"labels":{},"names":[]},"#.len();

/// Those of `candidates` that `access` allows, as far as they fit.
pub fn granted<'a>(
    access: &ClusterAccess,
    candidates: impl Iterator<Item = Candidate<'a>>,
) -> GrantedClustersSpec {
    let mut groups = BTreeMap::<&BTreeMap<String, String>, Vec<String>>::new();
    let (mut count, mut omitted, mut room) = (0_u32, 0_u32, SIZE_LIMIT);
    for cluster in candidates.filter(|cluster| cluster.is_selectable(access)) {
        count += 1;
        let mut size = cluster.key.name.len() + NAME_BYTES;
        if !groups.contains_key(&cluster.labels) {
            let labels = cluster.labels.iter().map(|(key, value)| key.len() + value.len());
            size += GROUP_BYTES + labels.map(|text| text + LABEL_BYTES).sum::<usize>();
        }
        match room.checked_sub(size) {
            Some(left) => {
                room = left;
                groups.entry(cluster.labels).or_default().push(cluster.key.name);
            }
            None => omitted += 1,
        }
    }
    let groups = groups.into_iter();
    let groups = groups.map(|(labels, names)| LabelledClusters { labels: labels.clone(), names });
    GrantedClustersSpec {
        count,
        groups: groups.collect(),
        omitted: (omitted > 0).then_some(omitted),
        problem: access.fault().map(ToString::to_string),
    }
}

#[cfg(test)]
mod tests {
    use lanyard_authority::Coverage;
    use lanyard_runtime::Key;
    use serde_json::json;

    use super::*;

    #[test]
    fn granted_clusters_are_grouped_by_their_labels_and_no_other_is_shown() {
        let [prod, test, hidden] = ["prod", "test", "hidden"]
            .map(|env| BTreeMap::from([("env".to_owned(), env.to_owned())]));
        let clusters =
            [("a", &prod), ("b", &test), ("c", &prod), ("d", &hidden), ("peer", &hidden)];
        let candidates = clusters.into_iter().map(|(name, labels)| Candidate {
            key: Key::new("fleet", name),
            labels,
            is_peer: name == "peer",
        });
        let coverage = Coverage::Named(["a", "b", "c", "peer"].map(String::from).into());
        let groups = json!([
            {"labels": {"env": "prod"}, "names": ["a", "c"]},
            {"labels": {"env": "test"}, "names": ["b"]},
        ]);
        let spec = granted(&ClusterAccess::from(coverage), candidates);
        assert_eq!(json!(spec), json!({"count": 3, "groups": groups}));
    }

    #[test]
    fn clusters_that_do_not_fit_are_counted() {
        let labels_of = |cluster: u32| {
            BTreeMap::from_iter(
                (0..20).map(|label| (format!("l{label}"), format!("{cluster:060}"))),
            )
        };
        let labels = Vec::from_iter((0..1000).map(labels_of));
        let candidates = labels.iter().enumerate().map(|(index, labels)| Candidate {
            key: Key::new("fleet", format!("c{index}")),
            labels,
            is_peer: false,
        });
        let spec = granted(&ClusterAccess::from(Coverage::All), candidates);
        let size = serde_json::to_vec(&spec.groups).unwrap().len();
        assert!((SIZE_LIMIT * 9 / 10..=SIZE_LIMIT).contains(&size), "{size}");
        assert_eq!(spec.count, 1000);
        assert_eq!(spec.groups.len() + spec.omitted.unwrap() as usize, 1000);
    }
}
