//! Requests that can be repeated after their object has gone.

use std::fmt::Debug;

use anyhow::Result;
use kube::Api;
use lanyard_runtime::Kind;

/// Deletes an object, if it is there.
pub async fn delete<K: Kind + Clone + Debug>(api: &Api<K>, name: &str) -> Result<()> {
    unless_absent(api.delete(name, &Default::default()).await)
}

/// Counts a request for an object that does not exist as a success.
pub fn unless_absent<T>(outcome: kube::Result<T>) -> Result<()> {
    match outcome {
        // An API server that is starting answers 404 for a whole kind, and then names no object.
        Err(kube::Error::Api(status))
            if status.code == 404
                && status.details.as_ref().is_some_and(|details| !details.name.is_empty()) =>
        {
            Ok(())
        }
        other => Ok(other.map(drop)?),
    }
}
