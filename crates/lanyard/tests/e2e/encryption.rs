//! `lanyard encryption` against real API servers, etcd and sshd.

mod adoption;
mod etcd;
mod faults;
mod files;
mod hashless;
mod keys;
mod life;
mod outages;
mod rig;
mod ssh;
mod traffic;
