//! What the result of a write means for a reconcile, and for the cache that shows the object.

use lanyard_runtime::{ApiError, Cache, Fault, Kind, Problem, Reason, Retry};

use crate::step_error::{StepError, hub_problem};

/// Puts the result of a write into the cache, so that the next step sees it.
pub fn written<K: Kind + Clone>(
    cache: &Cache<K>,
    result: Result<K, ApiError>,
) -> Result<K, StepError> {
    result.inspect(|object| cache.record_write(object.clone())).map_err(hub_error)
}

/// [`written`] for a creation, whose conflict is with an object that the cache does not show.
pub fn created<K: Kind + Clone>(
    cache: &Cache<K>,
    result: Result<K, ApiError>,
) -> Result<K, StepError> {
    match result {
        Err(error @ ApiError { fault: Fault::Conflict(_), .. }) => Err(name_conflict(error).into()),
        other => written(cache, other),
    }
}

/// [`written`] for a deletion.
pub fn deleted<K: Kind>(
    cache: &Cache<K>,
    object: &K,
    result: Result<(), ApiError>,
) -> Result<(), StepError> {
    result.map(|()| cache.record_deletion(object)).map_err(hub_error)
}

/// A failed call to this cluster. A lost race is transient, and any other failure is a problem.
pub fn hub_error(error: ApiError) -> StepError {
    if error.lost_race() { StepError::Transient } else { hub_problem(error).into() }
}

/// The problem of a name that somebody else's object has. That object is not watched, so its removal
/// is found by retrying.
pub fn name_conflict(what: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::NameConflict, format!("{what}, and is not Lanyard's"))
        .fix("remove or rename it")
        .retry(Retry::Backoff)
}
