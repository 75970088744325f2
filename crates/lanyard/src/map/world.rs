//! All that the map is drawn from, and the references in it. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use kube::core::{ApiResource, Selector};
use lanyard_api::condition::{self, READY};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_api::onepassword::OnePasswordItem;
use lanyard_api::porch::{PackageVariant, PackageVariantSet, Repository};
use lanyard_packages::inspect;
use lanyard_runtime::scope::{Module, Namespaces};
use lanyard_runtime::{Key, Kind, Reason, Scope};

use super::delegates::Bound;
use super::model::{Access, Means, Node, Reach, Role, State};
use crate::install::Right;
use crate::survey::{Answer, HubFlags, Reference, Refers, shown};

/// A group and a kind as a spec gives them. Either may be left out.
pub type KindHint = (Option<String>, Option<String>);

/// Whether an account has a right in a namespace.
pub type Question = (Key, String, Right);

/// What was seen of a hub.
#[derive(Default)]
pub struct World {
    pub hub: HubFlags,
    /// `None` if they could not be seen.
    pub instances: Option<Vec<Scope>>,
    pub synced: Vec<SyncedSecret>,
    pub items: Vec<OnePasswordItem>,
    pub variants: Vec<PackageVariant>,
    pub sets: Vec<PackageVariantSet>,
    /// By namespace.
    pub grants: BTreeMap<String, Vec<ReferenceGrant>>,
    pub repositories: BTreeMap<Key, Repository>,
    /// The SecretSources that are for Connect.
    pub connects: BTreeSet<Key>,
    /// What can be referred to, by `plural.group` and then by namespace.
    pub targets: BTreeMap<String, Targets>,
    /// The kinds that injectors, selectors and grants can stand for.
    pub kinds: BTreeMap<KindHint, Vec<ApiResource>>,
    /// The namespaces whose grants were seen, unless all were.
    pub grants_seen: Option<BTreeSet<String>>,
    /// The namespaces whose ServiceAccounts were seen, unless all were.
    pub accounts_seen: Option<BTreeSet<String>>,
    pub delegates: BTreeMap<Key, Vec<Bound>>,
    /// What the API server says where no binding is seen to allow a reference.
    pub answers: BTreeMap<Question, Answer>,
    pub peers: Vec<(Node, Reach)>,
}

/// The objects of one kind.
pub struct Targets {
    pub kind: ApiResource,
    pub nodes: BTreeMap<String, Vec<Node>>,
    /// The namespaces that were seen, unless all were.
    pub seen: Option<BTreeSet<String>>,
}

/// A reference that some object makes.
pub struct Use {
    pub reference: Reference,
    pub access: Access,
    /// For a selection: its labels, which are `None` if they are not valid, and the one name.
    pub selector: Option<Selector>,
    pub only: String,
}

pub fn kind<K: Kind>() -> ApiResource {
    ApiResource::erase::<K>(&())
}

pub fn qualified(kind: &ApiResource) -> String {
    lanyard_authority::Target { kind, namespace: "", name: None }.qualified()
}

/// The node for an object of any kind.
pub fn node(of: &ApiResource, key: Key) -> Node {
    let role = match qualified(of) {
        it if it == qualified(&kind::<SecretSource>()) => Role::Source,
        it if it == qualified(&kind::<Repository>()) => Role::Repository,
        it if it == qualified(&kind::<ClusterProfile>()) => Role::Cluster,
        _ => Role::Object,
    };
    Node::new(role, &of.kind, key)
}

/// The same, with the object's labels.
pub fn labelled(of: &ApiResource, object: &impl ResourceExt) -> Node {
    Node { labels: object.labels().clone(), ..node(of, Key::of(object)) }
}

pub fn is_among(seen: &Option<BTreeSet<String>>, namespace: &str) -> bool {
    seen.as_ref().is_none_or(|seen| seen.contains(namespace))
}

impl World {
    pub fn add_targets(
        &mut self,
        kind: ApiResource,
        all: Vec<Node>,
        seen: Option<BTreeSet<String>>,
    ) {
        let mut nodes = BTreeMap::<_, Vec<_>>::new();
        all.into_iter()
            .for_each(|node| nodes.entry(node.namespace.clone()).or_default().push(node));
        self.targets.insert(qualified(&kind), Targets { kind, nodes, seen });
    }

    pub fn add_sources(&mut self, sources: Vec<SecretSource>, seen: Option<BTreeSet<String>>) {
        let is_connect = |it: &&SecretSource| it.spec.one_password_connect.is_some();
        self.connects = sources.iter().filter(is_connect).map(Key::of).collect();
        let node = |source: &SecretSource| {
            let (address, description) =
                match (&source.spec.vault, &source.spec.one_password_connect) {
                    (Some(vault), _) => {
                        let path = [vault.mount.as_deref(), vault.path_prefix.as_deref()];
                        let path = Vec::from_iter(path.into_iter().flatten()).join("/");
                        (shown(&vault.address), format!("Vault {path}"))
                    }
                    (_, Some(it)) => {
                        (shown(&it.address), format!("Connect {}", it.vaults.join(", ")))
                    }
                    (None, None) => Default::default(),
                };
            let description = description.trim_end().to_owned();
            Node { address, description, ..labelled(&kind::<SecretSource>(), source) }
        };
        self.add_targets(kind::<SecretSource>(), sources.iter().map(node).collect(), seen);
    }

    pub fn add_repositories(&mut self, all: Vec<Repository>, seen: Option<BTreeSet<String>>) {
        let node = |repository: &Repository| Node {
            // An address that the operator would refuse may hold a password.
            address: lanyard_packages::place_of(repository, "")
                .map(|it| it.url)
                .unwrap_or_default(),
            description: repository.spec.description.clone(),
            ..labelled(&kind::<Repository>(), repository)
        };
        self.add_targets(kind::<Repository>(), all.iter().map(node).collect(), seen);
        self.repositories = all.into_iter().map(|it| (Key::of(&it), it)).collect();
    }

    pub fn add_clusters(&mut self, profiles: Vec<ClusterProfile>, seen: Option<BTreeSet<String>>) {
        let node = |profile: &ClusterProfile| {
            let status = profile.status.iter();
            let mut providers =
                status.flat_map(|it| it.access_providers.iter().chain(&it.credential_providers));
            let address = providers.find_map(|it| Some(shown(&it.cluster.as_ref()?.server)));
            Node {
                address: address.unwrap_or_default(),
                description: profile.spec.display_name.clone().unwrap_or_default(),
                ..labelled(&kind::<ClusterProfile>(), profile)
            }
        };
        // No SyncedSecret reaches a peer's profile, and the peer has a node of its own.
        let clusters = profiles.iter().filter(|it| !lanyard_authority::peers::is_peer_profile(it));
        self.add_targets(kind::<ClusterProfile>(), clusters.map(node).collect(), seen);
    }

    pub fn add_grants(&mut self, grants: Vec<ReferenceGrant>) {
        for grant in grants {
            self.grants.entry(Key::of(&grant).namespace).or_default().push(grant);
        }
    }

    /// The objects of a kind in a namespace, unless they could not be seen.
    pub fn objects(&self, kind: &ApiResource, namespace: &str) -> Option<&[Node]> {
        let targets =
            self.targets.get(&qualified(kind)).filter(|it| is_among(&it.seen, namespace))?;
        Some(targets.nodes.get(namespace).map_or(&[], Vec::as_slice))
    }

    /// The instance that serves `namespace`. One that names it says more than one that watches all.
    pub fn instance(&self, module: Module, namespace: &str) -> Option<&Scope> {
        let all = self.instances.iter().flatten();
        let serving = all.filter(|it| it.modules.contains(&module) && it.watch.contains(namespace));
        serving.min_by_key(|it| it.watch == Namespaces::All)
    }

    /// Every reference that is made.
    pub fn uses(&self) -> Vec<Use> {
        let mut uses = Vec::new();
        for synced in &self.synced {
            uses.extend(synced.references().into_iter().map(
                |reference| match &synced.spec.clusters {
                    Some(clusters) if reference.name.is_none() => Use {
                        selector: clusters.selector.clone().unwrap_or_default().try_into().ok(),
                        ..Use::new(reference, Access::Deliver)
                    },
                    _ => Use::new(reference, Access::Read),
                },
            ));
        }
        self.variants.iter().for_each(|variant| self.uses_of_variant(variant, &mut uses));
        self.sets.iter().for_each(|set| self.uses_of_set(set, &mut uses));
        uses
    }

    /// Only Git knows which kinds a package asks for. So an injector that names no kind counts for
    /// each kind that has an object of its name.
    fn uses_of_variant(&self, variant: &PackageVariant, uses: &mut Vec<Use>) {
        uses.extend(variant.references().into_iter().map(|reference| {
            let access = if reference.field == "downstream" { Access::Push } else { Access::Read };
            Use::new(reference, access)
        }));
        for it in &variant.spec.injectors {
            for kind in self.kinds.get(&(it.group.clone(), it.kind.clone())).into_iter().flatten() {
                let reference =
                    variant.reference("injectors", kind.clone(), &it.namespace, Some(&it.name));
                let objects = self.objects(kind, &reference.namespace).unwrap_or_default();
                if it.kind.is_some() || objects.iter().any(|node| node.name == it.name) {
                    uses.push(Use::new(reference, Access::Read));
                }
            }
        }
    }

    fn uses_of_set(&self, set: &PackageVariantSet, uses: &mut Vec<Use>) {
        for reference in set.references() {
            if reference.name.is_some() {
                uses.push(Use::new(reference, Access::Read));
            } else if reference.field.ends_with("downstream") {
                // An expression or a selector names these, and the set's variants show which.
                let children = self.variants.iter().filter(|it| inspect::is_child(set, it));
                let named = children
                    .flat_map(Refers::references)
                    .filter(|it| it.field == "downstream" && it.namespace == reference.namespace);
                let named = named.map(|it| Reference { name: it.name, ..reference.clone() });
                uses.extend(named.map(|it| Use::new(it, Access::Read)));
            }
        }
        for target in &set.spec.targets {
            let repositories =
                target.repository_selector.iter().map(|it| (kind::<Repository>(), it, ""));
            let objects = target.object_selector.iter().filter_map(|it| {
                let kinds = self.kinds.get(&hint(&it.api_version, &it.kind))?;
                Some((kinds.first()?.clone(), &it.among, it.name.as_str()))
            });
            uses.extend(repositories.chain(objects).map(|(kind, among, only)| Use {
                selector: inspect::selector(among).ok(),
                only: only.to_owned(),
                ..Use::new(set.reference("targets", kind, &among.namespace, None), Access::Read)
            }));
        }
    }

    /// The source of a OnePasswordItem. Only its status says whether the default token serves it.
    pub fn reach_of(&self, item: &OnePasswordItem) -> (Node, Reach) {
        let Key { namespace, name } = Key::of(item);
        let (own, sources) =
            (lanyard_secrets::onepassword_source(&namespace), kind::<SecretSource>());
        let ready = item.status.as_ref().and_then(|it| condition::find(&it.conditions, READY));
        let refusals =
            [Reason::RefNotPermitted, Reason::SourceNotFound].map(|it| Some(it.to_string()));
        let default =
            Node::new(Role::Source, "DefaultToken", Key::cluster_scoped("default Connect token"));
        let has_own = |nodes: &[Node]| nodes.iter().any(|it| it.name == own.name);
        let (node, verdict) = match ready {
            _ if self.connects.contains(&own) => (node(&sources, own), Ok(Means::SameNamespace)),
            _ if self.objects(&sources, &namespace).is_some_and(has_own) => {
                let reason = format!("SecretSource {own} needs onePasswordConnect to serve items");
                (node(&sources, own), Err((State::Refused, reason)))
            }
            _ if self.objects(&sources, &namespace).is_none() => {
                (node(&sources, own), Err((State::Unknown, "its source could not be seen".into())))
            }
            Some(it) if refusals.contains(&it.reason) => {
                (default, Err((State::Refused, it.message.clone().unwrap_or_default())))
            }
            Some(it) if it.reason == Some(Reason::InvalidSpec.to_string()) => {
                (default, Err((State::Unknown, "the item's spec is not valid".into())))
            }
            Some(_) => (default, Ok(Means::DefaultToken)),
            None => (default, Err((State::Unknown, "the item has no status yet".into()))),
        };
        let mut reach = Reach::new(&namespace, &node.id, Access::Read, State::InUse);
        reach.used_by.insert(format!("OnePasswordItem/{name}"));
        match verdict {
            Ok(means) => reach.by = [means].into(),
            Err((state, reason)) => (reach.state, reach.reasons) = (state, [reason].into()),
        }
        (node, reach)
    }
}

/// The kind that a selector gives.
pub fn hint(api_version: &str, kind: &str) -> KindHint {
    let group = api_version.split_once('/').map_or("", |it| it.0);
    (Some(group.to_owned()), Some(kind.to_owned()))
}

impl Use {
    fn new(reference: Reference, access: Access) -> Self {
        Self { reference, access, selector: None, only: String::new() }
    }
}
