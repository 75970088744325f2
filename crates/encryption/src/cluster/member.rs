//! A host together with its API server.

use lanyard_runtime::Kube;

use super::host_state::HostState;
use super::server::ApiServer;
use crate::control_plane::{Host, Operation};
use crate::stored::RemoteKeys;

/// One host of a cluster, and the state that it was found in.
pub struct Member<'a> {
    pub host: &'a Host,
    pub api: Option<&'a ApiServer>,
    pub host_state: HostState,
}

impl<'a> Member<'a> {
    /// Its API server, if that answered.
    pub fn running(&self) -> Option<&'a ApiServer> {
        self.api.filter(|_| self.host_state.metrics().is_some())
    }
}

/// The members whose API server answered, each with its client.
pub fn running<'a, 'b>(
    members: &'b [Member<'a>],
) -> impl Iterator<Item = (&'b Member<'a>, &'a Kube)> {
    members.iter().filter_map(|member| Some((member, &member.running()?.kube)))
}

/// The newest record of a goal that the members have.
pub fn last_operation<'a>(members: &'a [Member]) -> Option<&'a Operation> {
    Operation::latest(members.iter().filter_map(|member| member.host_state.disk.operation.as_ref()))
}

/// The remote keys on which all servers that answered agree.
pub fn agreed_remote_keys(members: &[Member]) -> RemoteKeys {
    let reports = || members.iter().filter_map(|member| member.host_state.metrics());
    let named = reports().take(1).flat_map(|metrics| &metrics.remote_keys);
    let agreed = named.filter(|(provider, (key, _))| {
        reports()
            .all(|metrics| metrics.remote_keys.get(provider).is_some_and(|named| named.0 == *key))
    });
    agreed.map(|(provider, (key, _))| (provider.clone(), key.clone())).collect()
}
