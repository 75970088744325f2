//! The variables that a template is given.

use std::collections::BTreeMap;

use minijinja::Value;

use crate::data::Data;
use crate::engine::per_cluster::{CLUSTER_VARIABLE, ClusterFacts};

/// The variable that holds every key, for those whose names are no identifiers.
pub const ALL_KEYS: &str = "data";

/// Each key, [`ALL_KEYS`] and the cluster. A key wins over either of the other two.
#[derive(Clone, Copy)]
pub struct Variables<'a> {
    pub data: &'a Data,
    /// `None` too if a key has its name.
    pub cluster: Option<&'a ClusterFacts>,
}

impl<'a> Variables<'a> {
    pub fn new(data: &'a Data, cluster: Option<&'a ClusterFacts>) -> Self {
        Self { data, cluster: cluster.filter(|_| !data.contains_key(CLUSTER_VARIABLE)) }
    }

    pub fn has(self, name: &str) -> bool {
        self.data.contains_key(name)
            || name == ALL_KEYS
            || (name == CLUSTER_VARIABLE && self.cluster.is_some())
    }

    pub fn context(self) -> Value {
        let keys = self.data.iter();
        let keys: BTreeMap<_, _> =
            keys.map(|(key, value)| (key.as_str(), value_of(value.expose().to_vec()))).collect();
        let mut context = keys.clone();
        context.entry(ALL_KEYS).or_insert_with(|| Value::from_iter(keys));
        if let Some(cluster) = self.cluster {
            context.insert(CLUSTER_VARIABLE, Value::from_serialize(cluster));
        }
        Value::from_iter(context)
    }
}

pub fn value_of(bytes: Vec<u8>) -> Value {
    String::from_utf8(bytes).map_or_else(|error| Value::from_bytes(error.into_bytes()), Value::from)
}
