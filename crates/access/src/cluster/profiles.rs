//! Listing ClusterProfiles so that one which cannot be decoded hides no other.

use kube::Resource;
use kube::api::ObjectMeta;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::Key;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A ClusterProfile of which only the metadata has been decoded.
#[derive(Clone, Debug, Deserialize, Serialize, Resource)]
#[resource(inherit = ClusterProfile)]
pub struct RawProfile {
    metadata: ObjectMeta,
    spec: Option<Value>,
    status: Option<Value>,
}

/// The profiles of some inventories.
#[derive(Default)]
pub struct Profiles {
    /// Those that could be decoded.
    pub readable: Vec<ClusterProfile>,
    /// The keys of the others.
    pub unreadable: Vec<Key>,
}

impl Profiles {
    /// Decodes each profile of one list by itself.
    pub fn add(&mut self, listed: Vec<RawProfile>) {
        for raw in listed {
            match serde_json::to_value(&raw).and_then(serde_json::from_value) {
                Ok(profile) => self.readable.push(profile),
                Err(_) => self.unreadable.push(Key::of(&raw)),
            }
        }
    }
}

/// What is wrong with a cluster whose profile is unreadable.
pub const UNREADABLE: &str = "its ClusterProfile cannot be decoded, so nothing is delivered to it";
