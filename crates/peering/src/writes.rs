//! What the result of a write means for a pass, and for the cache that shows the object.

use lanyard_runtime::{ApiError, Blocked, Cache, Fault, Kind, Problem, Reason};

/// Takes in the result of a write. One that lost a race is tried again without a word.
pub fn written<K: Kind + Clone>(
    cache: &Cache<K>,
    result: Result<K, ApiError>,
) -> Result<K, Blocked> {
    result.inspect(|object| cache.record_write(object.clone())).map_err(raced)
}

/// [`written`] for a creation, whose conflict is with an object that the cache does not show.
pub fn created<K: Kind + Clone>(
    cache: &Cache<K>,
    result: Result<K, ApiError>,
) -> Result<K, Blocked> {
    match result {
        Err(error @ ApiError { fault: Fault::Conflict(_), .. }) => Err(taken(error).into()),
        other => written(cache, other),
    }
}

/// [`written`] for a deletion.
pub fn deleted<K: Kind>(
    cache: &Cache<K>,
    object: &K,
    result: Result<(), ApiError>,
) -> Result<(), Blocked> {
    result.map(|()| cache.record_deletion(object)).map_err(raced)
}

/// A lost race is waited out, and any other failure is a problem.
pub fn raced(error: ApiError) -> Blocked {
    if error.lost_race() { Blocked::Waiting } else { Problem::from(error).into() }
}

/// The problem of a name that somebody else's object has.
pub fn taken(what: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::NameConflict, format!("{what}, and is not Lanyard's"))
        .fix("remove or rename it")
}
