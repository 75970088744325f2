//! Why a Secret could not be written.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::core::v1::Secret;
use lanyard_runtime::{ApiError, Blocked, CacheUnavailable, Problem, Retry};

#[derive(Debug)]
pub enum WriteError {
    CacheUnavailable(CacheUnavailable),
    Api(ApiError),
    /// The Secret that exists may not be changed as asked.
    Refused(Problem),
}

/// `error` without the values of `secrets`, which an admission webhook may have quoted.
pub fn redacted<'a>(error: ApiError, secrets: impl IntoIterator<Item = &'a Secret>) -> ApiError {
    let values =
        secrets.into_iter().flat_map(|secret| secret.data.iter().flat_map(BTreeMap::values));
    error.redacting(values.flat_map(|value| {
        [BASE64_STANDARD.encode(&value.0), String::from_utf8_lossy(&value.0).into()]
    }))
}

impl From<CacheUnavailable> for WriteError {
    fn from(error: CacheUnavailable) -> Self {
        Self::CacheUnavailable(error)
    }
}

impl From<Problem> for WriteError {
    fn from(problem: Problem) -> Self {
        Self::Refused(problem)
    }
}

impl From<ApiError> for WriteError {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

/// Every failed write is retried with backoff: no watch reports a permission that is granted, or
/// the deletion of a Secret that is not ours.
impl From<WriteError> for Blocked {
    fn from(error: WriteError) -> Self {
        let problem = match error {
            WriteError::CacheUnavailable(error) => match error.into() {
                Self::Waiting => return Self::Waiting,
                Self::By(problem) => problem,
            },
            WriteError::Api(error) => error.into(),
            WriteError::Refused(problem) => problem,
        };
        problem.retry(Retry::Backoff).into()
    }
}
