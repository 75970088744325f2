//! Encryption at rest: enable, rotate and disable it with no failed read, and prove it in etcd.

pub mod key;
pub mod resource;
pub mod shell;
