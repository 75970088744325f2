//! An API server in memory, behind a real [`kube::Client`].
//!
//! It is for tests of races, which need a paused clock and failures at chosen moments. It keeps
//! versions, UIDs, generations, finalizers and the status subresource as Kubernetes does. It has no
//! admission, validation or garbage collection, and of RBAC only the namespaces in which the client is
//! bound: tests of those use a real server.

mod objects;
mod request;
mod server;

pub use self::request::Verb;
pub use self::server::{Asked, Bound, FakeKube, Injected, Network, Write};
