//! The little of etcd's API that it takes to see how values are stored. It writes no key.

mod client;
mod dial;
mod error;
mod scan;
mod wire;

pub use self::client::Etcd;
pub use self::dial::Tls;
pub use self::error::EtcdError;
pub use self::scan::Scan;
pub use self::wire::Stored;
