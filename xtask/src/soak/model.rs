//! What has been asked for so far, from which every check derives what it expects.

/// How many items the team has, each with a SyncedSecret.
pub const ITEMS: usize = 8;
/// Items below this one are in Vault, and the rest in Connect.
pub const FIRST_IN_CONNECT: usize = 5;
/// The item that is always on every cluster. Deployments use it, and the other tenants ask for it.
pub const PINNED: usize = 0;
/// How many slices the hub may ask for.
pub const SLICES: usize = 4;

/// One of the soak's clusters. As a number, it indexes the arrays that have an entry for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClusterName {
    /// Where the operator's replicas run.
    Hub,
    /// An added cluster, and the peering provider.
    East,
    /// An added cluster, which encrypts its Secrets.
    West,
}

impl ClusterName {
    pub const ALL: [Self; 3] = [Self::Hub, Self::East, Self::West];
    /// The added ones, each of which has a Git repository too.
    pub const REMOTE: [Self; 2] = [Self::East, Self::West];

    pub fn name(self) -> &'static str {
        ["hub", "east", "west"][self as usize]
    }
}

/// The clusters that a SyncedSecret selects, besides the hub.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    /// Only the hub has the Secret.
    Hub,
    /// The hub and this added cluster.
    Only(ClusterName),
    /// The hub and both added clusters.
    Everywhere,
}

impl Selection {
    pub const ALL: [Self; 4] =
        [Self::Hub, Self::Only(ClusterName::East), Self::Only(ClusterName::West), Self::Everywhere];

    /// Whether `site` is to have the Secret.
    pub fn covers(self, site: ClusterName) -> bool {
        site == ClusterName::Hub || self == Self::Everywhere || self == Self::Only(site)
    }
}

/// One thing that a user does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Gives an item a new value.
    Rotate(usize),
    /// Writes or deletes an item's SyncedSecret.
    Place(usize, Option<Selection>),
    /// Overwrites an item's Secret on a cluster.
    Edit(usize, ClusterName),
    /// Deletes an item's Secret on a cluster.
    Delete(usize, ClusterName),
    /// Changes what is injected into a cluster's packages.
    Describe(ClusterName),
    /// Publishes a revision of the blueprint, and moves the set to it.
    Release,
    /// Asks for a slice of so many processors, or gives it up.
    Slice(usize, Option<u32>),
    /// Gives the guest its grants, or withdraws them.
    Grant(bool),
    /// Corrects the last mistake, and makes another or none.
    Mistake(Option<Mistake>),
}

/// Something that a user gets wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mistake {
    /// A selector matches no cluster.
    Selector,
    /// West loses the label that is selected.
    Label,
    /// East gets a second profile, and the first loses that label.
    SecondProfile,
    /// The spec cannot be decoded.
    Undecodable,
    /// The item loses its keys.
    EmptyItem,
    /// `cluster add` is run again for east, without its label and most of its namespaces.
    AddWithoutFlags,
}

impl Mistake {
    pub const ALL: [Self; 6] = [
        Self::Selector,
        Self::Label,
        Self::SecondProfile,
        Self::Undecodable,
        Self::EmptyItem,
        Self::AddWithoutFlags,
    ];
}

/// The numbers that only rise. Each is part of the value that it counts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Versions {
    /// Indexed by the item's number.
    pub items: [u32; ITEMS],
    /// Indexed by the cluster that is described.
    pub descriptions: [u32; ClusterName::ALL.len()],
}

/// A change enters the model just before it is made.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    /// The latest values.
    pub versions: Versions,
    /// Where each item is to be.
    pub places: [Option<Selection>; ITEMS],
    /// The blueprint's revision.
    pub revision: u32,
    /// The processors of each slice.
    pub slices: [Option<u32>; SLICES],
    /// While the guest has no grants: what was latest when its objects showed the refusal.
    /// Nothing later may reach it.
    pub withdrawn_at: Option<Versions>,
}

impl Model {
    /// How a run starts.
    pub fn new() -> Self {
        Self {
            versions: Versions::default(),
            places: [Some(Selection::Everywhere); ITEMS],
            revision: 1,
            slices: [Some(1); SLICES],
            withdrawn_at: None,
        }
    }

    /// The model after `change`.
    pub fn after(mut self, change: Change) -> Self {
        match change {
            Change::Rotate(item) => self.versions.items[item] += 1,
            Change::Place(item, selection) => self.places[item] = selection,
            Change::Describe(site) => self.versions.descriptions[site as usize] += 1,
            Change::Release => self.revision += 1,
            Change::Slice(slice, cpu) => self.slices[slice] = cpu,
            Change::Grant(true) => self.withdrawn_at = None,
            // The first two are to be undone, and the third counts once it is seen to hold.
            Change::Edit(..) | Change::Delete(..) | Change::Grant(false) => {}
            // Each is corrected within its phase.
            Change::Mistake(_) => {}
        }
        self
    }
}

/// The name of an item, its SyncedSecret and its Secrets.
pub fn item_name(item: usize) -> String {
    format!("item-{item}")
}

pub fn slice_name(slice: usize) -> String {
    format!("share-{slice}")
}
