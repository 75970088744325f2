//! A batch's reads from the hub. Each is made once for all variants with the same authority.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use kube::core::ApiResource;
use lanyard_api::porch::{PackageVariant, RefusedReference};
use lanyard_authority::{Party, Referrer};
use lanyard_kpt::{Injected, Point};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Blocked, Key, Problem};
use serde_json::{Value, json};

use super::spec;
use crate::context::ModuleContext;
use crate::references;
use crate::refusals::Refusals;

/// The namespace and the delegate of a variant, and what it refers to.
type ReadKey = (String, String, Key);

pub struct Lookups<'a> {
    context: &'a ModuleContext,
    repositories: HashMap<ReadKey, Result<(), Blocked>>,
    kinds: HashMap<(String, String), Option<ApiResource>>,
    objects: HashMap<(ReadKey, ApiResource), Result<Option<Value>, Blocked>>,
    /// By variant.
    refusals: HashMap<Key, Refusals>,
}

/// The objects for a package's injection points.
pub struct Injection {
    pub objects: Vec<Injected>,
    /// Changes when what is injected does, and not with an object's status.
    pub digest: Digest,
}

impl<'a> Lookups<'a> {
    pub fn new(context: &'a ModuleContext) -> Self {
        let (repositories, kinds, objects, refusals) = Default::default();
        Self { context, repositories, kinds, objects, refusals }
    }

    /// The reference of the variant at `key` whose refusal `problem` is, if any.
    pub fn refused(&self, key: &Key, problem: &Problem) -> Option<RefusedReference> {
        self.refusals.get(key)?.behind(problem)
    }

    /// Allows or refuses a reference to a Repository, without regard to whether it exists.
    pub async fn permit(
        &mut self,
        key: &Key,
        variant: &PackageVariant,
        repository: &Key,
    ) -> Result<(), Blocked> {
        let kind = references::repositories();
        let result = match self.repositories.entry(read_key(key, variant, repository)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(entry) => {
                let from = referrer(key, variant);
                entry.insert(self.context.reader.permit(&from, &kind, repository).await).clone()
            }
        };
        self.record(key, &kind, repository, result)
    }

    /// For each kind among `points`, the object of the first injector that has one.
    ///
    /// A refusal is never skipped. Otherwise withdrawing a grant would push another object's data.
    pub async fn inject(
        &mut self,
        key: &Key,
        variant: &PackageVariant,
        points: &[Point],
    ) -> Result<Injection, Blocked> {
        let mut found = Vec::new();
        for point in
            points.iter().filter(|point| (&*point.api_version, &*point.kind) != ("v1", "Secret"))
        {
            let injectors =
                variant.spec.injectors.iter().zip(spec::injected(key, variant)).enumerate();
            for (index, (injector, object)) in injectors {
                if !spec::applies(injector, point) {
                    continue;
                }
                let about = || match injector.kind {
                    Some(_) => format!("injectors[{index}]"),
                    None => format!(
                        "injectors[{index}] has no kind, so it is tried as {} too",
                        point.kind
                    ),
                };
                if let Some(object) = self
                    .object(key, variant, point, &object)
                    .await
                    .map_err(|blocked| blocked.about(about()))?
                {
                    found.push(object);
                    break;
                }
            }
        }
        let digest = Digest::of_parts(found.iter().map(Value::to_string));
        Ok(Injection {
            objects: found.into_iter().map(|object| Injected(object.into())).collect(),
            digest,
        })
    }

    async fn object(
        &mut self,
        key: &Key,
        variant: &PackageVariant,
        point: &Point,
        object: &Key,
    ) -> Result<Option<Value>, Blocked> {
        let ModuleContext { reader, kinds, .. } = self.context;
        let kind = match self.kinds.entry((point.api_version.clone(), point.kind.clone())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(entry) => {
                entry.insert(kinds.find(&point.api_version, &point.kind).await?).clone()
            }
        };
        let Some(kind) = kind else { return Ok(None) };
        let result = match self.objects.entry((read_key(key, variant, object), kind.clone())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(entry) => {
                if reader.is_injectable(&kind) {
                    kinds.follow(&kind);
                }
                let read = reader.get(&referrer(key, variant), &kind, object).await;
                entry
                    .insert(
                        read.map(|found| found.map(|whole| injectable_part(&whole, point, object))),
                    )
                    .clone()
            }
        };
        self.record(key, &kind, object, result)
    }

    fn record<T>(
        &mut self,
        variant: &Key,
        kind: &ApiResource,
        target: &Key,
        result: Result<T, Blocked>,
    ) -> Result<T, Blocked> {
        if result.is_err() {
            let refusals = self.refusals.entry(variant.clone()).or_default();
            refusals.record(kind, &target.namespace, Some(&target.name), &result);
        }
        result
    }
}

fn injectable_part(whole: &Value, point: &Point, key: &Key) -> Value {
    let mut part = json!({"apiVersion": point.api_version, "kind": point.kind, "metadata": {"name": key.name}});
    for field in ["spec", "data"] {
        if let Some(value) = whole.get(field) {
            part[field] = value.clone();
        }
    }
    part
}

fn read_key(key: &Key, variant: &PackageVariant, target: &Key) -> ReadKey {
    (key.namespace.clone(), variant.spec.service_account_name.clone(), target.clone())
}

fn referrer<'a>(key: &'a Key, variant: &'a PackageVariant) -> Referrer<'a> {
    Referrer {
        party: Party::of::<PackageVariant>(&key.namespace),
        delegate: &variant.spec.service_account_name,
    }
}
