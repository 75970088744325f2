//! Encryption at rest: enable, rotate and disable it with no failed read, and prove it in etcd.

pub mod etcd;
pub mod file;
pub mod hosts;
pub mod key;
pub mod kms;
pub mod kubeadm;
pub mod resource;
pub mod shell;
