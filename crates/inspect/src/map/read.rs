//! Reading a hub: the instances, the grants, each module's part, and the delegates' RBAC.

use std::collections::BTreeSet;

use futures::future::join_all;
use futures::{StreamExt, join, stream};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use kube::core::ApiResource;
use lanyard_authority::inspect::Topology;
use lanyard_runtime::inspect::{HubReader, Lister};
use lanyard_runtime::{Key, Scope};

use super::observed::ObservedHub;
use super::{delegates, resolver};
use crate::inspectors;
use crate::instances::scopes_in_use;
use crate::rbac::Rbac;

/// How many access reviews are in flight.
const CONCURRENCY: usize = 16;

/// Reads all that the caller may. `known` are namespaces to try even if none can be listed.
pub async fn hub(reader: &HubReader, known: impl IntoIterator<Item = String>) -> ObservedHub {
    let (mut lister, instances) = join!(Lister::new(reader), scopes_in_use(reader));
    lister.also_try(known);
    if instances.is_err() {
        reader
            .miss("the instances, so the map leaves out peers and what an instance's flags refuse");
    }

    let mut mappers =
        Vec::from_iter(inspectors::hub_only().iter().filter_map(|inspector| inspector.mapper()));
    let referred = join_all(mappers.iter_mut().map(|mapper| mapper.read_referrers(&lister))).await;
    lister.also_try(referred.into_iter().flatten());

    // A selector stands for the namespaces that it matches, where those were seen.
    let narrowed = |scope: Scope| match lister.namespaces.is_empty() {
        true => scope,
        false => Scope { watch: scope.served(&lister.namespaces), ..scope },
    };
    let instances = instances.ok().map(|all| Vec::from_iter(all.into_iter().map(narrowed)));
    let (grants, cluster_grants) = join!(lister.all(), lister.all());
    let mut hub = ObservedHub::new(instances, grants, cluster_grants, reader.flags.clone());
    hub.topology.namespaces =
        lister.namespaces.iter().map(|found| (found.name_any(), found.labels().clone())).collect();
    for mut mapper in mappers {
        mapper.read_targets(&lister, &hub.topology).await;
        mapper.add_to(&mut hub.topology);
    }
    if delegates_matter(&hub.topology) {
        read_delegates(&lister, &mut hub).await;
    }
    hub
}

/// Whether a reference that a delegate can allow is made, or would be followed.
fn delegates_matter(topology: &Topology) -> bool {
    let scopes = topology.scopes();
    let followed =
        topology.rules.iter().filter(|rule| scopes.iter().any(|scope| scope.runs(rule.module)));
    let made = topology.uses.iter().map(|used| &used.rule);
    followed.chain(made).any(|rule| rule.delegate_verb.is_some())
}

async fn read_delegates(lister: &Lister<'_>, hub: &mut ObservedHub) {
    let reader = lister.reader;
    let accounts = lister.metadata(&ApiResource::erase::<ServiceAccount>(&())).await;
    let allowed = hub.topology.scopes().into_iter().flat_map(|scope| scope.delegate_accounts);
    let in_specs = hub.topology.uses.iter().filter_map(|used| used.reference.delegate());
    let names = BTreeSet::from_iter(allowed.chain(in_specs.map(str::to_owned)));
    let found = Vec::from_iter(
        accounts.objects.iter().map(Key::of).filter(|key| names.contains(&key.name)),
    );
    hub.accounts_seen_in = accounts.seen_in;
    if !found.is_empty() {
        let (roles, bindings, cluster_roles, cluster_bindings) =
            join!(lister.all(), lister.all(), reader.list(None), reader.list(None));
        let cluster_wide =
            (cluster_roles.unwrap_or_default(), cluster_bindings.unwrap_or_default());
        let rbac = Rbac::new((roles.objects, bindings.objects), cluster_wide);
        hub.delegates = delegates::bindings(&rbac, found);
    }
    let reviews = stream::iter(resolver::open_questions(hub)).map(async |question| {
        let answer =
            reader.may(&question.account, Some(&question.namespace), &question.privilege).await;
        answer.ok().map(|answer| (question, answer))
    });
    hub.reviews =
        reviews.buffered(CONCURRENCY).collect::<Vec<_>>().await.into_iter().flatten().collect();
}
