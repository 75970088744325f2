//! The types that calls are made with.

use kube::Resource;
use serde::de::DeserializeOwned;

/// A type that stands for one kind of object.
pub trait Kind: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync + 'static {}

impl<K: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync + 'static> Kind for K {}

/// The metadata of an object of any kind, for [`crate::Kube::list_as`] and [`crate::Cache::of_kind`].
pub type AnyMetadata = kube::core::PartialObjectMeta<k8s_openapi::api::core::v1::ConfigMap>;

pub(crate) type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;
