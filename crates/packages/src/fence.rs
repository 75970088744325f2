//! A Git server knows nothing of the lease, so the operator checks it before each push.

use lanyard_runtime::lease::Fence;
use lanyard_runtime::{Fault, Operator, Problem, Reason, Retry};

pub fn require_lease(operator: &Operator) -> Result<(), Problem> {
    if operator.fence.as_ref().is_some_and(Fence::is_shut) {
        return Err(Problem::new(Reason::ApiError, Fault::NotLeader).retry(Retry::Backoff));
    }
    Ok(())
}
