//! Which lists are merged item by item, and by what. Every other list is one value.

use indexmap::IndexMap;

use crate::kptfile;
use crate::object::Object;
use crate::yaml::Node;

/// The keys of Kubernetes' own lists, by field. The first that all items have is used.
const BUILT_IN: [(&[&str], &[&[&str]]); 8] = [
    (&["containers", "initContainers", "ephemeralContainers", "env", "volumes"], &[&["name"]]),
    (&["imagePullSecrets", "webhooks", "secrets"], &[&["name"]]),
    (&["volumeMounts"], &[&["mountPath"]]),
    (&["volumeDevices"], &[&["devicePath"]]),
    (&["hostAliases"], &[&["ip"]]),
    (&["ownerReferences"], &[&["uid"]]),
    (&["ports"], &[&["containerPort", "protocol"], &["port", "protocol"]]),
    (&["topologySpreadConstraints"], &[&["topologyKey", "whenUnsatisfiable"]]),
];

const KPTFILE: [(&[&str], &[&[&str]]); 3] = [
    (&["mutators", "validators"], &[&["name"], &["image"]]),
    (&["readinessGates"], &[&["conditionType"]]),
    (&["conditions"], &[&["type"]]),
];

/// The members of a collection, by the step of a path that finds each.
pub type Members<'a> = IndexMap<String, &'a Node>;

type Table = &'static [(&'static [&'static str], &'static [&'static [&'static str]])];

/// What is known about one place in an object.
#[derive(Clone, Copy)]
pub enum Keys<'a> {
    /// A table, and its row for the field that led here.
    Listed(Table, &'static [&'static [&'static str]]),
    /// A CRD's schema, if the packages of this very merge have one.
    Schema(Option<&'a Node>),
}

impl<'a> Keys<'a> {
    /// For the root of `object`. Among `all`, the first CRD for it counts.
    pub fn of(object: &Object, mut all: impl Iterator<Item = &'a Object>) -> Self {
        if kptfile::is_at(&object.path) {
            return Self::Listed(&KPTFILE, &[]);
        }
        let (group, version) = object.group_version();
        let schema = all.find_map(|crd| {
            let spec =
                crd.root.at(&["spec"]).filter(|_| crd.kind() == "CustomResourceDefinition")?;
            let defines = spec.text_at(&["group"]) == Some(group)
                && spec.text_at(&["names", "kind"]) == Some(object.kind());
            let mut versions = spec.at(&["versions"]).filter(|_| defines)?.items().iter();
            versions
                .find(|entry| entry.text_at(&["name"]) == Some(version))?
                .at(&["schema", "openAPIV3Schema"])
        });
        if schema.is_none() && object.is_built_in(&[object.kind()]) {
            Self::Listed(&BUILT_IN, &[])
        } else {
            Self::Schema(schema)
        }
    }

    pub fn field(self, name: &str) -> Self {
        match self {
            Self::Listed(table, _) => Self::Listed(
                table,
                table.iter().find(|row| row.0.contains(&name)).map_or(&[], |row| row.1),
            ),
            Self::Schema(schema) => Self::Schema(schema.and_then(|node| {
                node.at(&["properties", name]).or(node.at(&["additionalProperties"]))
            })),
        }
    }

    pub fn item(self) -> Self {
        match self {
            Self::Listed(table, _) => Self::Listed(table, &[]),
            Self::Schema(schema) => Self::Schema(schema.and_then(|node| node.at(&["items"]))),
        }
    }

    /// Each side's items by key, if this list has a key that tells them all apart.
    pub fn items<'n>(self, sides: [&'n [Node]; 3]) -> Option<[Members<'n>; 3]> {
        let candidates: Vec<Vec<&str>> = match self {
            Self::Listed(_, keys) => keys.iter().map(|fields| fields.to_vec()).collect(),
            Self::Schema(schema) => {
                let listed =
                    schema?.at(&["x-kubernetes-list-map-keys"]).map_or(&[][..], Node::items);
                let listed = listed.iter().filter_map(|key| key.text_at(&[])).collect();
                vec![listed, Vec::from_iter(schema?.text_at(&["x-kubernetes-patch-merge-key"]))]
            }
        };
        candidates.iter().find_map(|fields| {
            let [base, theirs, ours] = sides.map(|items| keyed(items, fields));
            Some([base?, theirs?, ours?])
        })
    }
}

fn keyed<'n>(items: &'n [Node], fields: &[&str]) -> Option<Members<'n>> {
    let (first, others) = fields.split_first()?;
    let key = |item: &'n Node| {
        let mut value = item.at(&[first])?.scalar()?;
        // A function is the same one under a new tag.
        if *first == "image"
            && let Some(tag) = value.rfind(':').filter(|&at| !value[at..].contains('/'))
        {
            value.truncate(tag);
        }
        let rest = others
            .iter()
            .filter_map(|field| item.at(&[field])?.scalar())
            .filter(|text| text != "TCP");
        Some((
            format!("[{first}={value}{}]", rest.map(|text| format!("/{text}")).collect::<String>()),
            item,
        ))
    };
    let members: Members = items.iter().map(key).collect::<Option<_>>()?;
    (members.len() == items.len()).then_some(members)
}
