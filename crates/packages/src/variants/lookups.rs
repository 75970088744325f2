//! A round's reads from the hub. Each is made once for all variants with the same authority.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use kube::core::ApiResource;
use lanyard_api::porch::PackageVariant;
use lanyard_authority::{Party, Referrer};
use lanyard_kpt::{Injected, Point};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Blocked, Key};
use serde_json::{Value, json};

use super::spec;
use crate::{Engine, references};

/// The namespace and the delegate of a variant, and what it refers to.
type Question = (String, String, Key);

pub struct Lookups<'a> {
    engine: &'a Engine,
    repositories: HashMap<Question, Result<(), Blocked>>,
    kinds: HashMap<(String, String), Option<ApiResource>>,
    objects: HashMap<(Question, ApiResource), Result<Option<Value>, Blocked>>,
}

/// The objects for a package's injection points.
pub struct Injection {
    pub objects: Vec<Injected>,
    /// Changes when what is injected does, and not with an object's status.
    pub digest: Digest,
}

impl<'a> Lookups<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        let (repositories, kinds, objects) = Default::default();
        Self { engine, repositories, kinds, objects }
    }

    /// Allows or refuses a reference to a Repository, without regard to whether it exists.
    pub async fn permit(
        &mut self,
        key: &Key,
        variant: &PackageVariant,
        repository: &Key,
    ) -> Result<(), Blocked> {
        match self.repositories.entry(question(key, variant, repository)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let (from, kind) = (referrer(key, variant), references::repositories());
                place.insert(self.engine.reader.permit(&from, &kind, repository).await).clone()
            }
        }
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
        for point in points.iter().filter(|it| (&*it.api_version, &*it.kind) != ("v1", "Secret")) {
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
                    .map_err(|it| it.about(about()))?
                {
                    found.push(object);
                    break;
                }
            }
        }
        let digest = Digest::of_parts(found.iter().map(Value::to_string));
        Ok(Injection { objects: found.into_iter().map(|it| Injected(it.into())).collect(), digest })
    }

    async fn object(
        &mut self,
        key: &Key,
        variant: &PackageVariant,
        point: &Point,
        object: &Key,
    ) -> Result<Option<Value>, Blocked> {
        let Engine { reader, kinds, .. } = self.engine;
        let kind = match self.kinds.entry((point.api_version.clone(), point.kind.clone())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                place.insert(kinds.find(&point.api_version, &point.kind).await?).clone()
            }
        };
        let Some(kind) = kind else { return Ok(None) };
        match self.objects.entry((question(key, variant, object), kind.clone())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                if reader.is_injectable(&kind) {
                    kinds.follow(&kind);
                }
                let read = reader.get(&referrer(key, variant), &kind, object).await;
                place
                    .insert(read.map(|found| found.map(|it| injectable_part(&it, point, object))))
                    .clone()
            }
        }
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

fn question(key: &Key, variant: &PackageVariant, target: &Key) -> Question {
    (key.namespace.clone(), variant.spec.service_account_name.clone(), target.clone())
}

fn referrer<'a>(key: &'a Key, variant: &'a PackageVariant) -> Referrer<'a> {
    Referrer {
        party: Party::of::<PackageVariant>(&key.namespace),
        delegate: &variant.spec.service_account_name,
    }
}
