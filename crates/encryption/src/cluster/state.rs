//! The whole cluster at one moment.

use anyhow::{Result, bail};

use super::catalog::Catalog;
use super::member::{Member, running};
use super::objects::{Objects, read};
use super::storage::EtcdStorage;
use crate::key::Label;
use crate::layout::Layout;
use crate::plan::Observed;

/// The hosts, the API servers and etcd at one moment. No host's state is unclear.
pub struct ClusterState<'a> {
    pub members: Vec<Member<'a>>,
    pub catalog: Catalog,
    pub observed: Observed,
    pub(super) storage: &'a EtcdStorage,
}

impl ClusterState<'_> {
    pub fn objects(&self) -> Result<Objects<'_>> {
        Objects::new(self.storage, &self.catalog, &self.members)
    }

    /// Refuses a layout with keys for a resource that another etcd keeps.
    pub async fn require_in_this_etcd(&self, layout: &Layout) -> Result<()> {
        self.objects()?.require_in_this_etcd(layout, &self.observed.census).await
    }

    /// Has each server read one value under each key that it claims to have. A key with the right
    /// name and the wrong secret shows in no other way.
    pub async fn require_samples_read(&self) -> Result<()> {
        let encrypted = self.observed.census.tallies().filter(|(resource, form, _)| {
            form.label != Label::Identity && self.catalog.api(resource).is_some()
        });
        for (resource, form, tally) in encrypted {
            for (member, kube) in running(&self.members) {
                let loaded = member.host_state.known.as_ref();
                if loaded.is_some_and(|layout| layout.ring_of(resource).reads(&form.label))
                    && let Err(why) = read(kube, &self.catalog, resource, &tally.sample).await
                {
                    bail!(
                        "the API server of {} has {} but {why}; do not restart it, and see that \
                         the key, or its KMS plugin, is the one that wrote the value",
                        member.host.name,
                        form.label
                    );
                }
            }
        }
        Ok(())
    }
}
