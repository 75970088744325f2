//! One downstream package, made whole in memory from a blueprint.

mod blueprint;
mod customize;
mod injection;
mod origin;
#[cfg(test)]
mod tests;
mod upgrade;

pub use self::blueprint::Blueprint;
pub use self::customize::Variant;
pub use self::injection::{Injected, Point, points};
pub use self::origin::Origin;
