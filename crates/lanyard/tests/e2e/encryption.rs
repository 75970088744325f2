//! `lanyard encryption` against real API servers, etcd and sshd.

mod adoption;
mod etcd;
mod faults;
mod files;
mod foreign;
mod hashless;
mod keys;
mod life;
mod objects;
mod outages;
mod owners;
mod rig;
mod ssh;
mod traffic;
