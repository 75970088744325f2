//! `lanyard encryption` against real API servers, etcd and sshd.

mod adoption;
mod etcd;
mod faults;
mod files;
mod hashless;
mod keys;
mod life;
mod rig;
mod ssh;
mod traffic;
