//! One downstream package, made whole in memory from a blueprint.

mod blueprint;
mod injection;
#[cfg(test)]
mod tests;
mod upgrade;

use std::collections::BTreeMap;

pub use self::blueprint::Blueprint;
pub use self::injection::{Injected, Point, points};
use crate::gates::{self, RENDERED};
use crate::{Error, Node, Object, Package, Programs, Value, identity, kptfile, render};

const CONTEXT_FILE: &str = "package-context.yaml";
const CONTEXT_NAME: &str = "kptfile.kpt.dev";
const RESERVED_KEYS: [&str; 2] = ["name", "package-path"];

/// The commit of a blueprint that a package comes from.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    /// The repository's URL.
    pub repo: String,
    /// The package's folder, from the repository's root.
    pub directory: String,
    /// The tag or branch.
    pub reference: String,
    /// The full commit ID.
    pub commit: String,
}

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
        let mut objects = blueprint.stamped.objects();
        if self.deployment && !objects.iter().any(is_context) {
            objects.push(new_context());
        }
        self.name_context(&mut objects);
        let root = kptfile::root(&mut objects)?;
        root.set("metadata/name", self.short_name(), true);
        origin.lock(root);
        self.apply(&mut objects)?;
        self.render(&mut objects, programs)?;
        blueprint.stamped.with(&objects)
    }

    /// `package` with this variant's context, functions, injections and annotations, rendered.
    ///
    /// If those change nothing no function is run, unless the package was waiting for one that can
    /// now run. So one that is not idempotent comes to rest, and a render done elsewhere stands.
    pub fn refresh(&self, package: &Package, programs: &dyn Programs) -> Result<Package, Error> {
        let parsed = package.parse()?;
        let mut objects = parsed.objects();
        self.apply(&mut objects)?;
        let rendered = gates::holds(kptfile::root(&mut objects)?, RENDERED);
        if !objects.iter().any(Object::is_changed)
            && (rendered || !render::can_run(&objects, programs)?)
        {
            return Ok(package.clone());
        }
        self.render(&mut objects, programs)?;
        parsed.with(&objects)
    }

    fn apply(&self, objects: &mut [Object]) -> Result<(), Error> {
        self.set_context(objects)?;
        let root = kptfile::root(objects)?;
        self.annotate(root);
        self.set_functions(root, [&self.mutators, &self.validators]);
        injection::inject(objects, &self.injected)
    }

    fn render(&self, objects: &mut Vec<Object>, programs: &dyn Programs) -> Result<(), Error> {
        let unavailable = render::run_pipelines(objects, programs)?;
        let root = kptfile::root(objects)?;
        self.annotate(root);
        if unavailable.is_empty() {
            gates::set(root, RENDERED, true, ("RenderSuccess", ""));
        } else {
            let message = format!("Lanyard cannot run {}", unavailable.join(", "));
            gates::set(root, RENDERED, false, ("RenderFailed", &message));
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

    fn name_context(&self, objects: &mut [Object]) {
        if let Some(context) = objects.iter_mut().find(|it| self.deployment && is_context(it)) {
            context.set("data/name", self.short_name(), true);
            context.set("data/package-path", &self.package, true);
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
            .find(|it| is_context(it))
            .and_then(|it| it.root.field("data", false));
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
    fn set_functions(&self, kptfile: &mut Object, lists: [&[Node]; 2]) {
        let prefix = format!("PackageVariant.{}.", self.name);
        let is_ours = |entry: &Node| {
            let rest = entry.text_at(&["name"]).and_then(|name| name.strip_prefix(&prefix));
            rest.and_then(|rest| rest.rsplit_once('.'))
                .is_some_and(|it| it.1.parse::<usize>().is_ok())
        };
        let named = |(index, entry): (usize, &Node)| {
            let (mut entry, own) = (entry.clone(), entry.text_at(&["name"]).unwrap_or_default());
            entry.put("name", Some(Value::Text(format!("{prefix}{own}.{index}")).into()));
            entry
        };
        let mut pipeline = kptfile.root.at(&["pipeline"]).cloned().unwrap_or_default();
        for (name, ours) in ["mutators", "validators"].into_iter().zip(lists) {
            let theirs =
                pipeline.at(&[name]).map_or(&[][..], Node::items).iter().filter(|it| !is_ours(it));
            let entries: Vec<_> =
                ours.iter().enumerate().map(named).chain(theirs.cloned()).collect();
            pipeline.put(name, (!entries.is_empty()).then(|| Value::List(entries).into()));
        }
        kptfile.root.put(
            "pipeline",
            Some(pipeline).filter(|it| it.fields().is_some_and(|it| !it.is_empty())),
        );
    }
}

impl Origin {
    pub(crate) fn locked_in(kptfile: &Object) -> Option<Self> {
        let git = kptfile.root.at(&["upstreamLock", "git"]).filter(|it| it.fields().is_some())?;
        let [repo, directory, reference, commit] = ["repo", "directory", "ref", "commit"]
            .map(|name| git.at(&[name]).and_then(Node::scalar).unwrap_or_default());
        Some(Self { repo, directory, reference, commit })
    }

    fn lock(&self, kptfile: &mut Object) {
        for field in ["upstream", "upstreamLock"] {
            kptfile.set(&format!("{field}/type"), "git", true);
            for (name, value) in
                [("repo", &self.repo), ("directory", &self.directory), ("ref", &self.reference)]
            {
                kptfile.set(&format!("{field}/git/{name}"), value, true);
            }
        }
        kptfile.set("upstreamLock/git/commit", &self.commit, true);
    }
}

fn is_context(object: &Object) -> bool {
    object.path == CONTEXT_FILE && object.kind() == "ConfigMap" && object.name() == CONTEXT_NAME
}

fn new_context() -> Object {
    let mut context =
        Object::new(CONTEXT_FILE, Node::map([("apiVersion", "v1"), ("kind", "ConfigMap")]));
    context.set("metadata/name", CONTEXT_NAME, true);
    context.annotate(crate::object::LOCAL_CONFIG, "true");
    identity::stamp(&mut context);
    context
}
