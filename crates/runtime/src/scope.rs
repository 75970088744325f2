//! What one instance is called, what it watches and what it is bound to.

pub mod flags;
mod given;
mod namespaces;
mod selector;
mod value;

pub use self::given::{ScopeFlags, WATCH_VARIABLE, watch_variable};
pub use self::namespaces::{Namespaces, RbacScope};
pub use self::selector::WatchSelector;
pub use self::value::{CLUSTER_AUDIENCE_PREFIX, Scope};
