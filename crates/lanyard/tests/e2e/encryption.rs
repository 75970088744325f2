//! `lanyard encryption` against real API servers, etcd and sshd.

mod etcd;
mod files;
mod rig;
mod ssh;
mod traffic;
