//! The map as boxes and lines, few enough to follow.
//!
//! There are five columns: sources, their grants, namespaces, the other grants, and the other
//! targets. A line joins neighbouring columns only, so every reach is two lines and a middle box.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use lanyard_runtime::inspect::{AccessKind, AllowedBy, EdgeState, MapEdge, MapNode, NodeRole};

use super::model::HubMap;

pub const COLUMNS: usize = 5;
pub const TEAMS: usize = 2;

/// So many grants with the same targets share a box.
const CROWD: usize = 4;

pub struct Diagram<'a> {
    pub shapes: Vec<Shape<'a>>,
    pub lines: Vec<Line>,
    /// For each reach, how it is drawn.
    pub routes: Vec<Vec<Route<'a>>>,
}

/// A box. With no nodes it is only a place that lines pass through.
pub struct Shape<'a> {
    pub column: usize,
    pub nodes: Vec<&'a MapNode>,
}

pub struct Line {
    /// The shape nearer to the namespaces, and the one farther away.
    pub ends: [usize; 2],
    pub stroke: Stroke,
    /// It ends at a target that is written to.
    pub writes: bool,
}

/// How a line is drawn. The later wins where reaches share a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stroke {
    Unknown,
    Refused,
    Permitted,
    InUse,
    Stops,
}

/// One way of one reach.
#[derive(serde::Serialize)]
pub struct Route<'a> {
    /// The ID of the grant that it passes.
    pub via: Option<&'a str>,
    pub lines: [usize; 2],
}

/// What tells one middle box from another, on one side.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Via<'a> {
    Grant(&'a str),
    /// One team's lines that pass no grant. Those that are denied keep apart.
    Direct(&'a str, Option<Stroke>),
}

impl<'a> Diagram<'a> {
    pub fn of(map: &'a HubMap) -> Self {
        let mut diagram = Self { shapes: Vec::new(), lines: Vec::new(), routes: Vec::new() };
        let teams = map.nodes.iter().filter(|node| node.role == NodeRole::Namespace);
        let teams = HashMap::<_, _>::from_iter(
            teams.map(|team| (&team.name, diagram.add(TEAMS, vec![team]))),
        );
        let targets = diagram.add_targets(map);
        let middles = diagram.add_middles(map, &targets);

        let mut known = BTreeMap::new();
        for reach in &map.edges {
            let (team, target) = (teams[&reach.team], targets[reach.target.as_str()]);
            let column = diagram.middle_column(target);
            let routes = vias(reach).into_iter().map(|via| {
                let middle = middles[&(column, via)];
                let via = if let Via::Grant(id) = via { Some(id) } else { None };
                // What another grant keeps open does not stop.
                let is_removed =
                    map.without.as_ref().is_some_and(|without| Some(&*without.removed) == via);
                let stroke =
                    if reach.is_hit() && is_removed { Stroke::Stops } else { stroke(reach) };
                let writes = matches!(
                    reach.access,
                    AccessKind::Push | AccessKind::Deliver | AccessKind::Write
                );
                let lines =
                    [([team, middle], false), ([middle, target], writes)].map(|(ends, writes)| {
                        let index = *known.entry(ends).or_insert_with(|| {
                            diagram.lines.push(Line { ends, stroke, writes });
                            diagram.lines.len() - 1
                        });
                        let line = &mut diagram.lines[index];
                        (line.stroke, line.writes) =
                            (line.stroke.max(stroke), line.writes || writes);
                        index
                    });
                Route { via, lines }
            });
            let routes = routes.collect();
            diagram.routes.push(routes);
        }
        diagram
    }

    fn add(&mut self, column: usize, nodes: Vec<&'a MapNode>) -> usize {
        self.shapes.push(Shape { column, nodes });
        self.shapes.len() - 1
    }

    fn middle_column(&self, target: usize) -> usize {
        (TEAMS + self.shapes[target].column) / 2
    }

    /// Targets of one kind and namespace share a box if the same teams reach them in the same way.
    fn add_targets(&mut self, map: &'a HubMap) -> HashMap<&'a str, usize> {
        let mut reached = HashMap::<_, Vec<_>>::new();
        for edge in &map.edges {
            let how =
                (&edge.team, edge.access, edge.state.max(EdgeState::Permitted), edge.is_hit());
            reached.entry(edge.target.as_str()).or_default().push(how);
        }
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for node in map
            .nodes
            .iter()
            .filter(|node| !matches!(node.role, NodeRole::Namespace | NodeRole::Grant))
        {
            let by = reached.remove(node.id.as_str());
            groups.entry((node.role, &node.kind, node.listed_in(), by)).or_default().push(node);
        }
        let mut shapes = HashMap::new();
        for ((role, ..), nodes) in groups {
            let shape =
                self.add(if role == NodeRole::Source { 0 } else { COLUMNS - 1 }, nodes.clone());
            shapes.extend(nodes.iter().map(|node| (node.id.as_str(), shape)));
        }
        shapes
    }

    fn add_middles(
        &mut self,
        map: &'a HubMap,
        targets: &HashMap<&str, usize>,
    ) -> BTreeMap<(usize, Via<'a>), usize> {
        let mut opens = BTreeMap::<_, BTreeSet<_>>::new();
        for reach in &map.edges {
            let target = targets[reach.target.as_str()];
            for via in vias(reach) {
                opens.entry((self.middle_column(target), via)).or_default().insert(target);
            }
        }
        for idle in map
            .nodes
            .iter()
            .filter(|node| node.role == NodeRole::Grant)
            .map(|node| Via::Grant(&node.id))
        {
            if !opens.contains_key(&(TEAMS - 1, idle)) {
                opens.entry((TEAMS + 1, idle)).or_default();
            }
        }
        let (nodes, removed) = (map.index(), map.without.as_ref().map(|without| &without.removed));
        let (mut shapes, mut alike) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for ((column, via), targets) in opens {
            match via {
                Via::Direct(..) => _ = shapes.insert((column, via), self.add(column, Vec::new())),
                Via::Grant(id) => {
                    let node = nodes[id];
                    let key =
                        (column, targets, &node.kind, &node.namespace, removed == Some(&node.id));
                    alike.entry(key).or_default().push(node);
                }
            }
        }
        for ((column, ..), grants) in alike {
            for together in grants.chunks(if grants.len() < CROWD { 1 } else { grants.len() }) {
                let shape = self.add(column, together.to_vec());
                shapes.extend(together.iter().map(|node| ((column, Via::Grant(&node.id)), shape)));
            }
        }
        shapes
    }
}

fn vias(reach: &MapEdge) -> Vec<Via<'_>> {
    if !reach.is_allowed() {
        return vec![Via::Direct(&reach.team, Some(stroke(reach)))];
    }
    let ways = reach.by.iter().filter(|by| **by != AllowedBy::WritableFrom);
    ways.map(|by| by.node().map_or(Via::Direct(&reach.team, None), Via::Grant)).collect()
}

fn stroke(reach: &MapEdge) -> Stroke {
    match reach.state {
        EdgeState::InUse => Stroke::InUse,
        EdgeState::Permitted => Stroke::Permitted,
        EdgeState::Refused => Stroke::Refused,
        EdgeState::Unknown => Stroke::Unknown,
    }
}
