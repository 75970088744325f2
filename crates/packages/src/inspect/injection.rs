//! Finding the kinds that an injector, a selector or a grant can stand for.

use std::collections::BTreeSet;

use kube::core::{ApiResource, GroupVersionKind};
use lanyard_api::porch::Injector;
use lanyard_runtime::inspect::HubReader;

use crate::kinds::kinds_in;

/// A kind as a spec gives it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct KindHint {
    /// `None` for any group.
    group: Option<String>,
    /// `None` for any kind that the operator injects.
    kind: Option<String>,
}

impl KindHint {
    pub(super) fn new(group: &str, kind: &str) -> Self {
        Self { group: Some(group.to_owned()), kind: Some(kind.to_owned()) }
    }

    pub(super) fn of_injector(injector: &Injector) -> Self {
        Self { group: injector.group.clone(), kind: injector.kind.clone() }
    }

    pub(super) fn of_api_version(api_version: &str, kind: &str) -> Self {
        Self::new(api_version.split_once('/').map_or("", |(group, _)| group), kind)
    }

    /// The served kinds that fit: the one that is named, or else the `injectable` ones.
    pub(super) async fn candidates(
        &self,
        reader: &HubReader,
        injectable: &BTreeSet<String>,
    ) -> Vec<ApiResource> {
        let injectable = Vec::from_iter(
            injectable.iter().map(|name| name.split_once('.').unwrap_or((name, ""))),
        );
        let groups = match &self.group {
            Some(group) => BTreeSet::from([group.as_str()]),
            None => injectable.iter().map(|(_, group)| *group).chain([""]).collect(),
        };
        let mut kinds = Vec::new();
        for group in groups {
            let any = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", ""));
            let preferred =
                if group.is_empty() { Some(any) } else { reader.preferred_version(&any).await };
            let Some(preferred) = preferred else { continue };
            let served = kinds_in(&reader.hub, &preferred.api_version).await.unwrap_or_default();
            kinds.extend(served.into_iter().filter(|served| match &self.kind {
                Some(kind) => served.kind == *kind,
                None => injectable.contains(&(&served.plural, group)),
            }));
        }
        kinds
    }
}
