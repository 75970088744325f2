//! An object that is copied to a provider. Its spec and status are opaque on purpose: fields that
//! only the two sides' definitions know must survive the trip.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use k8s_openapi::NamespaceResourceScope;
use kube::Resource;
use kube::api::ObjectMeta;
use lanyard_api::liqo;
use lanyard_runtime::Key;
use lanyard_runtime::names::claims_ownership;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::names::{self, ORIGIN_ID, PEER, REPLICATED, REPLICATION};

/// A kind that is replicated.
pub trait Replicated: Clone + Send + Sync + 'static {
    const GROUP: &str;
    const KIND: &str;
    const PLURAL: &str;
}

macro_rules! replicated {
    ($($name:ident = $group:expr, $kind:literal, $plural:literal;)*) => {$(
        #[derive(Clone)]
        pub struct $name;

        impl Replicated for $name {
            const GROUP: &str = $group;
            const KIND: &str = $kind;
            const PLURAL: &str = $plural;
        }
    )*};
}

replicated! {
    Slices = liqo::GROUP, "ResourceSlice", "resourceslices";
    Renews = liqo::GROUP, "Renew", "renews";
    NamespaceMaps = "offloading.liqo.io", "NamespaceMap", "namespacemaps";
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", bound = "")]
pub struct Replica<K> {
    #[serde(default)]
    api_version: String,
    #[serde(default)]
    kind: String,
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub status: Map<String, Value>,
    #[serde(skip)]
    of: PhantomData<K>,
}

impl<K: Replicated> Replica<K> {
    pub fn new(metadata: ObjectMeta, spec: Map<String, Value>) -> Self {
        let (api_version, kind) = (Self::api_version(&()).into_owned(), K::KIND.to_owned());
        Self { api_version, kind, metadata, spec, status: Map::new(), of: PhantomData }
    }

    /// The copy that is first made of this original.
    pub fn copy(&self, namespace: &str, consumer: &str) -> Self {
        let mut metadata = Key::new(namespace, Key::of(self).name).metadata();
        // A GitOps tool on the provider must not take the copy for its own, and prune it.
        let carried = |from: &Option<_>| {
            let mut entries: BTreeMap<String, String> = from.clone().unwrap_or_default();
            entries.retain(|key, _| key != "liqo.io/ownership" && !claims_ownership(key));
            entries
        };
        let marks =
            [(REPLICATION, "false"), (REPLICATED, "true"), (ORIGIN_ID, consumer), (PEER, consumer)];
        metadata.labels =
            Some(carried(&self.metadata.labels).into_iter().chain(names::map(&marks)).collect());
        metadata.annotations = Some(carried(&self.metadata.annotations));
        Self::new(metadata, self.spec.clone())
    }

    /// The status as a type, or the default if it does not have that shape.
    pub fn status_as<T: Default + for<'a> Deserialize<'a>>(&self) -> T {
        T::deserialize(&self.status).unwrap_or_default()
    }
}

impl<K: Replicated> Resource for Replica<K> {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        K::KIND.into()
    }

    fn group((): &()) -> Cow<'_, str> {
        K::GROUP.into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1beta1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        K::PLURAL.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// The fields of a spec.
pub fn fields(spec: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(spec) {
        Ok(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}
