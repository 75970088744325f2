//! Whether a cluster has Argo Rollouts, which Lanyard restarts beside the built-in workloads.

use lanyard_runtime::{ApiError, Fault, Kube};
use serde::Deserialize;

/// The API group, which Argo's other projects use too.
pub const GROUP: &str = "argoproj.io";

/// The only version of a Rollout.
pub const VERSION: &str = "v1alpha1";

/// The plural name of a Rollout.
pub const ROLLOUTS: &str = "rollouts";

#[derive(Deserialize)]
struct GroupVersion {
    resources: Option<Vec<ServedResource>>,
}

#[derive(Deserialize)]
struct ServedResource {
    name: String,
}

/// Whether the API server serves Rollouts. This asks discovery, since a list is refused for lack of a
/// permission even where the kind does not exist.
pub async fn has_rollouts(kube: &Kube) -> Result<bool, ApiError> {
    match kube.get_path::<GroupVersion>(&format!("/apis/{GROUP}/{VERSION}")).await {
        Ok(served) => Ok(served.resources.iter().flatten().any(|kind| kind.name == ROLLOUTS)),
        Err(ApiError { fault: Fault::NotServed | Fault::NotFound(_), .. }) => Ok(false),
        // Discovery is closed here, so only a list can tell.
        Err(ApiError { fault: Fault::Forbidden(_), .. }) => Ok(true),
        Err(error) => Err(error),
    }
}
