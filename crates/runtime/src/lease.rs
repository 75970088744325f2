//! One leader among an instance's replicas, and the fence that stops the writes of one that was.

mod candidate;
mod election;
mod leadership;

pub use self::candidate::Candidate;
pub use self::election::{Annotations, Election, publish, withdraw};
pub use self::leadership::Leadership;
pub use crate::fence::Fence;
