//! Settings that save processor time in tests, and that a benchmark must not have.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::programs;

/// Building the OpenAPI documents is a third of an API server's start, and grows with each group.
/// Lanyard uses none of these.
const FEWER_APIS: [&str; 3] = [
    "--runtime-config=autoscaling/v1=false,autoscaling/v2=false,\
     flowcontrol.apiserver.k8s.io/v1=false,node.k8s.io/v1=false,resource.k8s.io/v1=false,\
     storage.k8s.io/v1=false",
    // These would wait for their kinds for ever.
    "--disable-admission-plugins=DefaultStorageClass,PersistentVolumeClaimResize,RuntimeClass",
    NO_DEVICE_CLAIMS,
];

const NO_DEVICE_CLAIMS: &str = "--feature-gates=DynamicResourceAllocation=false";

/// The variable that limits how many threads of a Go program run at once.
pub(crate) const GO_THREADS: &str = "GOMAXPROCS";

static IS_ON: AtomicBool = AtomicBool::new(true);

/// From now on, this process starts servers with their own defaults, audits every request, and
/// polls at a steady rate.
pub fn turn_off() {
    IS_ON.store(false, Ordering::Relaxed);
}

pub(crate) fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// The variables for a Go program. They trade memory for time in the garbage collector, and leave
/// it fewer threads, each of which would spin for a while whenever it runs out of work.
pub fn go_variables() -> Vec<(&'static str, String)> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get).div_ceil(2).to_string();
    let variables = [("GOGC", "800".into()), ("GOMEMLIMIT", "1GiB".into()), (GO_THREADS, threads)];
    variables.into_iter().filter(|_| is_on()).collect()
}

/// The flags by which kube-apiserver leaves out unused APIs.
pub(crate) fn api_server_flags() -> Vec<String> {
    for_pinned_build(&FEWER_APIS)
}

/// The flags that kube-controller-manager needs beside such a server.
pub(crate) fn controller_manager_flags() -> Vec<String> {
    for_pinned_build(&[NO_DEVICE_CLAIMS])
}

/// Another version of Kubernetes refuses to start with a group or a gate that it does not know.
fn for_pinned_build(flags: &[&str]) -> Vec<String> {
    let applies = is_on() && programs::are_all_current();
    flags.iter().filter(|_| applies).map(|&flag| flag.to_owned()).collect()
}
