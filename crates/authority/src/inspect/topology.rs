//! What the modules put on the map: targets, and the references that are or could be made to them.
//!
//! `map` itself decides which grants and delegates allow each reference.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures::future::{LocalBoxFuture, ready};
use kube::ResourceExt;
use kube::core::{ApiResource, Selector};
use lanyard_api::Reported;
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::ClusterGrant;
use lanyard_runtime::inspect::{
    AccessKind, AllowedBy, EdgeState, HasHealth, HealthNote, HubReader, ItemTrace, Lister, MapEdge,
    MapNode, NodeRole, ReportedStatus, Visible, node_id,
};
use lanyard_runtime::module::Module;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Key, Kind, Scope};

use super::reference::{ReferencePolicy, ResourceReference};
use crate::Target;

/// One module's part of one map. `map` calls the methods in this order.
pub trait Mapper {
    /// Lists the objects that make references, and returns the namespaces that those point into.
    /// A caller who cannot list across the cluster may still be able to read there.
    fn read_referrers<'a>(&'a mut self, _lister: &'a Lister) -> LocalBoxFuture<'a, Vec<String>> {
        Box::pin(ready(Vec::new()))
    }

    /// Lists what can be reached. `topology` has the instances, the grants and the earlier modules' parts.
    fn read_targets<'a>(
        &'a mut self,
        lister: &'a Lister,
        topology: &'a Topology,
    ) -> LocalBoxFuture<'a, ()>;

    /// Adds what was read. No I/O.
    fn add_to(self: Box<Self>, topology: &mut Topology);
}

/// Follows one item of a store to the Secrets that are made from it.
pub trait Tracer {
    /// Who holds the item at `path`, and whom the map's `edges` allow to ask for it. No I/O.
    fn trace(&self, path: &str, topology: &Topology, edges: &[MapEdge]) -> ItemTrace;

    /// Reads what only the holders in `trace` need, and says whether tracing again would find more.
    fn read_more<'a>(
        &'a mut self,
        reader: &'a HubReader,
        topology: &'a Topology,
        trace: &'a ItemTrace,
    ) -> LocalBoxFuture<'a, bool>;
}

/// All that the map is drawn from, but for RBAC.
#[derive(Default)]
pub struct Topology {
    /// `None` if the caller could not see them.
    pub instances: Option<Vec<Scope>>,
    /// By namespace.
    pub grants: BTreeMap<String, Vec<ReferenceGrant>>,
    /// By namespace.
    pub cluster_grants: BTreeMap<String, Vec<ClusterGrant>>,
    /// The labels of each of the hub's namespaces, if the caller could list them.
    pub namespaces: BTreeMap<String, BTreeMap<String, String>>,
    /// The references that could be made.
    pub rules: Vec<Rc<ReferenceRule>>,
    /// The references that are made.
    pub uses: Vec<ReferenceUse>,
    /// The edges that no grant or delegate has a say in, each with its target.
    pub edges: Vec<(MapNode, MapEdge)>,
    /// The objects that are not ready.
    pub health: Vec<HealthNote>,
    /// [`MapNode::remarks`] by the node's ID, for targets that another module adds.
    pub remarks: BTreeMap<String, BTreeSet<&'static str>>,
    /// Left by the module that reads stores.
    pub tracer: Option<Box<dyn Tracer>>,
    /// By `plural.group`.
    targets: BTreeMap<String, Targets>,
}

/// The objects of one kind.
struct Targets {
    kind: ApiResource,
    role: NodeRole,
    by_namespace: BTreeMap<String, Vec<MapNode>>,
    seen_in: Namespaces,
}

type CheckTarget = dyn Fn(&str, &MapNode) -> Result<Option<AllowedBy>, Denial>;

/// One sort of reference that objects of one kind can make.
pub struct ReferenceRule {
    /// The kind that makes it.
    pub from_kind: ApiResource,
    /// The name of the module that an instance must run in order to follow it.
    pub module: &'static str,
    /// What the reference lets a team do.
    pub access: AccessKind,
    /// Whether it can point at a node with this role.
    pub can_target: fn(NodeRole) -> bool,
    /// What allows it, if it has no `delegate_verb`.
    pub policy: ReferencePolicy,
    /// The verb that a delegate needs for the widest such reference. `None` if only a grant allows it.
    pub delegate_verb: Option<&'static str>,
    /// Why an instance with this scope refuses the reference, whatever the grants say.
    pub check_scope: fn(&Scope, &ResourceReference) -> Result<(), String>,
    /// What a team needs from the target itself, once the reference is allowed.
    pub check_target: Box<CheckTarget>,
}

/// A reference that some object makes.
pub struct ReferenceUse {
    /// The field, and what it points at.
    pub reference: ResourceReference,
    /// The sort of reference that it is.
    pub rule: Rc<ReferenceRule>,
    /// For a selection: the labels that it asks for. `None` if they are not valid, which selects nothing.
    pub selector: Option<Selector>,
    /// For a selection: the one name that it is narrowed to.
    pub only: Option<String>,
}

/// Why an edge is not allowed.
#[derive(Clone, Debug, PartialEq)]
pub enum Denial {
    /// The operator refuses it.
    Refused(String),
    /// The caller cannot see what would allow it.
    Unknown(String),
}

impl Denial {
    /// The edge that says so.
    pub fn edge(self, team: &str, target: &MapNode, access: AccessKind) -> MapEdge {
        let (state, reason) = match self {
            Self::Refused(reason) => (EdgeState::Refused, reason),
            Self::Unknown(reason) => (EdgeState::Unknown, reason),
        };
        MapEdge { reasons: [reason].into(), ..MapEdge::new(team, &target.id, access, state) }
    }
}

impl ReferenceRule {
    /// A reference from `K` that needs a grant, and nothing else.
    pub fn new<K: Kind>(
        module: &Module,
        access: AccessKind,
        can_target: fn(NodeRole) -> bool,
    ) -> Self {
        Self {
            from_kind: ApiResource::erase::<K>(&()),
            module: module.name,
            access,
            can_target,
            policy: ReferencePolicy::Grant,
            delegate_verb: None,
            check_scope: |_, _| Ok(()),
            check_target: Box::new(|_, _| Ok(None)),
        }
    }
}

impl ReferenceUse {
    /// A reference to one object by its name.
    pub fn new(reference: ResourceReference, rule: &Rc<ReferenceRule>) -> Self {
        Self { reference, rule: rule.clone(), selector: None, only: None }
    }
}

impl Topology {
    /// The instances, or the default one if the caller could not see them.
    pub fn scopes(&self) -> Vec<Scope> {
        self.instances.clone().unwrap_or_else(|| vec![Scope::default()])
    }

    /// The instance that runs `module` for `namespace`. One that lists the namespace is preferred to
    /// one that watches everything.
    pub fn instance(&self, module: &str, namespace: &str) -> Option<&Scope> {
        let all = self.instances.iter().flatten();
        let serving = all.filter(|scope| scope.runs(module) && scope.watch.contains(namespace));
        serving.min_by_key(|scope| scope.watch == Namespaces::All)
    }

    /// Shows on their namespaces those of a team's `objects` that are not ready.
    pub fn add_health<K: Reported>(&mut self, objects: &[K]) {
        self.health.extend(objects.iter().filter_map(|object| {
            let key = Key::of(object);
            let (id, team) = (node_id(&K::kind(&()), &key), MapNode::team(&key.namespace));
            HealthNote::of(id, team.id, ReportedStatus::of(object))
        }));
    }

    /// Adds `rule`, and returns it for its uses.
    pub fn add_rule(&mut self, rule: ReferenceRule) -> Rc<ReferenceRule> {
        let rule = Rc::new(rule);
        self.rules.push(rule.clone());
        rule
    }

    /// Adds the objects of `kind`. `describe` completes the node of each.
    pub fn add_targets<K: ResourceExt + HasHealth>(
        &mut self,
        kind: ApiResource,
        role: NodeRole,
        visible: &Visible<K>,
        describe: impl Fn(&K, &mut MapNode),
    ) {
        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        for object in &visible.objects {
            let mut node = MapNode::of_object(role, &kind.kind, object);
            describe(object, &mut node);
            // Nobody reports on a source in an inventory, or on some managers' clusters.
            let status = object.health();
            if status != ReportedStatus::Silent {
                self.health.extend(HealthNote::of(node.id.clone(), node.id.clone(), status));
            }
            by_namespace.entry(node.namespace.clone()).or_default().push(node);
        }
        let seen_in = visible.seen_in.clone();
        self.targets.insert(qualified(&kind), Targets { kind, role, by_namespace, seen_in });
    }

    /// Whether some module has added the objects of `kind`.
    pub fn has_targets(&self, kind: &ApiResource) -> bool {
        self.targets.contains_key(&qualified(kind))
    }

    /// Each kind that was added, with its objects by namespace.
    pub fn targets(&self) -> impl Iterator<Item = (&ApiResource, &BTreeMap<String, Vec<MapNode>>)> {
        self.targets.values().map(|targets| (&targets.kind, &targets.by_namespace))
    }

    /// The objects of a kind in a namespace, unless they could not be seen.
    pub fn objects(&self, kind: &ApiResource, namespace: &str) -> Option<&[MapNode]> {
        let targets = self
            .targets
            .get(&qualified(kind))
            .filter(|targets| targets.seen_in.contains(namespace))?;
        Some(targets.by_namespace.get(namespace).map_or(&[], Vec::as_slice))
    }

    /// The role that the nodes of `kind` have.
    pub fn role(&self, kind: &ApiResource) -> NodeRole {
        self.targets.get(&qualified(kind)).map_or(NodeRole::Object, |targets| targets.role)
    }

    /// A node for the object of `kind` at `key`, whether or not there is one.
    pub fn node(&self, kind: &ApiResource, key: Key) -> MapNode {
        MapNode::new(self.role(kind), &kind.kind, key)
    }
}

/// `kind` as `plural.group`.
pub fn qualified(kind: &ApiResource) -> String {
    Target { kind, namespace: "", name: None }.qualified()
}
