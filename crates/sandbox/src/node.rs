//! A real one-node kubeadm cluster: containerd, a kubelet and a control plane of static pods.
//!
//! The node has namespaces of its own and no route out, and changes no setting of the machine.
//! Inside it the usual paths work, such as `/etc/kubernetes`. It sees the rest of the machine's
//! files, except under `/run`, `/var/lib` and `/var/log`. Pods can reach the `kubernetes` Service,
//! and the sandbox's servers that are [exposed](Node::expose), but there is no other Service, no
//! DNS and no registry.

mod cgroups;
mod forward;
mod handle;
pub(crate) mod identity;
pub mod image;
mod kubeadm;
mod machine;
mod network;
mod runtime;
mod start;
mod support;

pub use self::forward::Forward;
pub use self::handle::Node;
pub use self::support::Unsupported;
