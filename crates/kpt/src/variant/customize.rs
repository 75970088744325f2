//! Applying a variant's context, functions, injections and annotations to a package.

use std::collections::BTreeMap;

use super::blueprint::Blueprint;
use super::injection::{self, Injected};
use super::origin::Origin;
use crate::error::Error;
use crate::gates::{self, RENDERED};
use crate::object::Object;
use crate::package::Package;
use crate::render::{self, Programs};
use crate::yaml::{IfMissing, Node, Value};
use crate::{identity, kptfile};

pub const CONTEXT_FILE: &str = "package-context.yaml";
const CONTEXT_NAME: &str = "kptfile.kpt.dev";
const RESERVED_KEYS: [&str; 2] = ["name", "package-path"];

/// How a package differs from its blueprint.
#[derive(Clone, Debug, Default)]
pub struct Variant {
    /// Its own name, by which its functions are known in the pipeline.
    pub name: String,
    /// The downstream package.
    pub package: String,
    /// Whether that is in a deployment repository, and so named in its context.
    pub deployment: bool,
    /// What to set in the package context.
    pub context: BTreeMap<String, String>,
    /// What to remove from it.
    pub remove_keys: Vec<String>,
    /// Pipeline entries to run before the package's own mutators.
    pub mutators: Vec<Node>,
    /// The same for validators.
    pub validators: Vec<Node>,
    /// The objects that were found for the package's [`points`], in order of preference.
    pub injected: Vec<Injected>,
    /// What to set on the root Kptfile, whatever the blueprint or a function says.
    pub annotations: BTreeMap<String, String>,
}

impl Variant {
    /// A new package from `blueprint`.
    pub fn create(
        &self,
        blueprint: &Blueprint,
        origin: &Origin,
        programs: &dyn Programs,
    ) -> Result<Package, Error> {
        let stamped = blueprint.stamped()?;
        let mut objects = stamped.objects();
        if self.deployment && !objects.iter().any(is_context) {
            objects.push(new_context());
        }
        self.name_context(&mut objects);
        let root = kptfile::root(&mut objects)?;
        root.set("metadata/name", self.short_name(), IfMissing::Create);
        origin.lock(root);
        self.apply(&mut objects)?;
        self.render(&mut objects, programs)?;
        stamped.with(&objects)
    }

    /// `package` with this variant's context, functions, injections and annotations, rendered.
    ///
    /// If those change nothing no function is run, unless the package was waiting for one that can
    /// now run. So a function that is not idempotent causes no endless commits, and a render that
    /// a person made elsewhere is kept.
    pub fn refresh(&self, package: &Package, programs: &dyn Programs) -> Result<Package, Error> {
        let parsed = package.parse()?;
        let mut objects = parsed.objects();
        self.apply(&mut objects)?;
        let rendered = gates::is_true(kptfile::root(&mut objects)?, RENDERED);
        if !objects.iter().any(Object::is_changed)
            && (rendered || !render::can_run(&objects, programs)?)
        {
            return Ok(package.clone());
        }
        self.render(&mut objects, programs)?;
        parsed.with(&objects)
    }

    pub(super) fn apply(&self, objects: &mut [Object]) -> Result<(), Error> {
        self.set_context(objects)?;
        let root = kptfile::root(objects)?;
        self.annotate(root);
        self.set_functions(root, [&self.mutators, &self.validators]);
        injection::inject(objects, &self.injected)
    }

    pub(super) fn render(
        &self,
        objects: &mut Vec<Object>,
        programs: &dyn Programs,
    ) -> Result<(), Error> {
        let unavailable = render::run_pipelines(objects, programs)?;
        let root = kptfile::root(objects)?;
        self.annotate(root);
        if unavailable.is_empty() {
            gates::set_true(root, RENDERED, "RenderSuccess", "");
        } else {
            let message = format!("Lanyard cannot run {}", unavailable.join(", "));
            gates::set_false(root, RENDERED, "RenderFailed", &message);
            gates::require(root, RENDERED);
        }
        Ok(())
    }

    fn annotate(&self, kptfile: &mut Object) {
        self.annotations.iter().for_each(|(key, value)| kptfile.annotate(key, value));
    }

    fn short_name(&self) -> &str {
        self.package.rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn name_context(&self, objects: &mut [Object]) {
        if let Some(context) =
            objects.iter_mut().find(|object| self.deployment && is_context(object))
        {
            context.set("data/name", self.short_name(), IfMissing::Create);
            context.set("data/package-path", &self.package, IfMissing::Create);
        }
    }

    fn set_context(&self, objects: &mut [Object]) -> Result<(), Error> {
        let mut named = self.context.keys().chain(&self.remove_keys).peekable();
        if named.peek().is_none() {
            return Ok(());
        }
        if let Some(key) = named.find(|key| RESERVED_KEYS.contains(&key.as_str())) {
            return Err(Error::new(format!("the package context's key {key} is reserved")));
        }
        let data = objects
            .iter_mut()
            .find(|object| is_context(object))
            .and_then(|object| object.root.field("data", IfMissing::Skip));
        let Some(Node { value: Value::Map(data), .. }) = data else {
            return Err(Error::new(format!(
                "{CONTEXT_FILE} needs a ConfigMap {CONTEXT_NAME} with data"
            )));
        };
        for (key, value) in &self.context {
            data.entry(key.clone()).or_default().value = value.as_str().into();
        }
        data.retain(|key, _| !self.remove_keys.contains(key));
        Ok(())
    }

    /// Puts these mutators and validators first, in place of this variant's earlier ones.
    pub(super) fn set_functions(&self, kptfile: &mut Object, lists: [&[Node]; 2]) {
        let prefix = format!("PackageVariant.{}.", self.name);
        let is_ours = |entry: &Node| {
            let rest = entry.text_at(&["name"]).and_then(|name| name.strip_prefix(&prefix));
            rest.and_then(|rest| rest.rsplit_once('.'))
                .is_some_and(|parts| parts.1.parse::<usize>().is_ok())
        };
        let named = |(index, entry): (usize, &Node)| {
            let (mut entry, own) = (entry.clone(), entry.text_at(&["name"]).unwrap_or_default());
            entry.put("name", Some(Value::Text(format!("{prefix}{own}.{index}")).into()));
            entry
        };
        let mut pipeline = kptfile.root.at(&["pipeline"]).cloned().unwrap_or_default();
        for (name, ours) in ["mutators", "validators"].into_iter().zip(lists) {
            let theirs = pipeline
                .at(&[name])
                .map_or(&[][..], Node::items)
                .iter()
                .filter(|entry| !is_ours(entry));
            let entries: Vec<_> =
                ours.iter().enumerate().map(named).chain(theirs.cloned()).collect();
            pipeline.put(name, (!entries.is_empty()).then(|| Value::List(entries).into()));
        }
        kptfile.root.put(
            "pipeline",
            Some(pipeline).filter(|node| node.fields().is_some_and(|fields| !fields.is_empty())),
        );
    }
}

fn is_context(object: &Object) -> bool {
    object.path == CONTEXT_FILE && object.kind() == "ConfigMap" && object.name() == CONTEXT_NAME
}

fn new_context() -> Object {
    let mut context =
        Object::new(CONTEXT_FILE, Node::map([("apiVersion", "v1"), ("kind", "ConfigMap")]));
    context.set("metadata/name", CONTEXT_NAME, IfMissing::Create);
    context.annotate(crate::object::LOCAL_CONFIG, "true");
    identity::stamp(&mut context);
    context
}
