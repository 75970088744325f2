//! Reading and writing a cluster's objects in etcd, past the API server.
//!
//! An object that is written this way keeps its UID, generation, status and field managers.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Cluster, ClusterBuilder};

const REGISTRY: &str = "/registry/";

impl ClusterBuilder {
    /// Stores every kind as JSON, for [`Cluster::stored`].
    pub fn json_storage(self) -> Self {
        self.api_server_flag("--storage-media-type=application/json")
    }
}

impl Cluster {
    /// Every object, by its key below `/registry/`. Needs [`ClusterBuilder::json_storage`].
    pub async fn stored(&self) -> Result<Vec<(String, Value)>> {
        let decode = |(key, json): (String, Vec<u8>)| {
            let object = serde_json::from_slice(&json).with_context(|| {
                format!("{key} is not JSON; build the cluster with `json_storage()`")
            })?;
            Ok((key.trim_start_matches(REGISTRY).to_owned(), object))
        };
        self.etcd.raw(REGISTRY).await?.into_iter().map(decode).collect()
    }

    /// Puts `object` at `key` below `/registry/`. The API server sees it a moment later.
    pub async fn store(&self, key: &str, object: &Value) -> Result<()> {
        let (key, json) = (format!("{REGISTRY}{key}"), object.to_string());
        self.etcd.etcdctl(&["put", &key, &json]).await.map(drop)
    }
}
