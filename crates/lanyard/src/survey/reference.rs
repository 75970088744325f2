//! The references in a spec, and what the operator makes of each. No I/O.

use kube::core::ApiResource;
use kube::{Resource, ResourceExt};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_api::porch::{PackageVariant, PackageVariantSet, Repository};
use lanyard_authority::{Coverage, Party, ReadAs, Referrer, Target, decide};
use lanyard_runtime::{Blocked, CacheUnavailable, Key, Problem, Scope};

use crate::install::Right;

/// One field of a spec that points at other objects.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// The field, such as `from[0]` or `upstream`.
    pub field: String,
    pub from_kind: ApiResource,
    pub from: Key,
    /// For a package's kinds, the delegate that the spec names, or the empty string.
    pub delegate: Option<String>,
    pub kind: ApiResource,
    pub namespace: String,
    /// One object, or with `None` those that a selector chooses.
    pub name: Option<String>,
}

/// What the operator makes of a reference.
#[derive(Clone, Debug, PartialEq)]
pub enum Judgement {
    /// It stays in its namespace.
    Inside,
    /// Each of these grants allows some of it, and together they cover this much.
    Granted(Vec<Key>, Coverage),
    /// It is up to this ServiceAccount's rights. Without the right, this is the refusal.
    Delegated(Key, Right, Problem),
    Refused(Problem),
}

/// A kind whose spec has references.
pub trait Refers: Resource<DynamicType = ()> + Sized {
    /// See [`Reference::delegate`].
    fn delegate(&self) -> Option<String>;

    /// Its references to kinds of Lanyard's own. What is injected or selected by kind is not among
    /// them, since only the API server knows those kinds.
    fn references(&self) -> Vec<Reference>;

    /// A reference of this object. An empty `namespace` stands for its own.
    fn reference(
        &self,
        field: impl ToString,
        kind: ApiResource,
        namespace: &str,
        name: Option<&str>,
    ) -> Reference {
        let from = Key::of(self);
        Reference {
            field: field.to_string(),
            from_kind: ApiResource::erase::<Self>(&()),
            delegate: self.delegate(),
            kind,
            namespace: if namespace.is_empty() {
                from.namespace.clone()
            } else {
                namespace.to_owned()
            },
            name: name.map(str::to_owned),
            from,
        }
    }
}

impl Reference {
    /// The key of the one object that it names.
    pub fn key(&self) -> Option<Key> {
        Some(Key::new(&self.namespace, self.name.as_ref()?))
    }

    /// For when the instance is not known: a scope that refuses nothing by its flags, so that only
    /// the operator's own word blames those.
    pub fn lenient_scope(&self) -> Scope {
        let kind = Target { kind: &self.kind, namespace: "", name: None }.qualified();
        Scope {
            delegate_accounts: self.delegate.iter().cloned().collect(),
            injectable_kinds: [kind].into(),
            ..Scope::default()
        }
    }

    /// Decides as the operator does, among `grants` of any namespaces.
    pub fn judge(&self, scope: &Scope, grants: &[ReferenceGrant]) -> Judgement {
        let from = Party::of_kind(&self.from_kind, &self.from.namespace);
        let to =
            Target { kind: &self.kind, namespace: &self.namespace, name: self.name.as_deref() };
        let there =
            || grants.iter().filter(|it| it.metadata.namespace.as_ref() == Some(&self.namespace));
        let inside = self.from.namespace == self.namespace;
        let coverage = match () {
            () if inside => Ok(Coverage::All),
            () if scope.readable().contains(&self.namespace) => {
                Ok(Coverage::of(there().map(|it| &it.spec), &from, &to.party()))
            }
            () => Err(CacheUnavailable::NotWatched(self.namespace.clone())),
        };
        let way = match &self.delegate {
            Some(delegate) => {
                decide(scope, &Referrer { party: from.clone(), delegate }, to, coverage)
            }
            None => coverage
                .map_err(Blocked::from)
                .and_then(|it| Ok(ReadAs::Operator(it.permit(&from, &to.party(), to.name)?))),
        };
        match way {
            Ok(ReadAs::Operator(_)) if inside => Judgement::Inside,
            Ok(ReadAs::Operator(coverage)) => {
                let allows = |it: &&ReferenceGrant| {
                    Coverage::of([&it.spec], &from, &to.party())
                        .permit(&from, &to.party(), to.name)
                        .is_ok()
                };
                Judgement::Granted(there().filter(allows).map(Key::of).collect(), coverage)
            }
            Ok(ReadAs::Delegate(refusal))
                if !inside && !scope.readable().contains(&self.namespace) =>
            {
                Judgement::Refused(refusal)
            }
            Ok(ReadAs::Delegate(refusal)) => {
                let right = Right {
                    group: self.kind.group.clone(),
                    resource: self.kind.plural.clone(),
                    name: self.name.clone(),
                    verb: to.verb().into(),
                };
                Judgement::Delegated(
                    Key::new(&self.from.namespace, self.delegate.clone().unwrap_or_default()),
                    right,
                    refusal,
                )
            }
            Err(Blocked::By(problem)) => Judgement::Refused(problem),
            Err(Blocked::Waiting) => Judgement::Refused(Problem::new(
                lanyard_runtime::Reason::ApiError,
                "the grants are not known",
            )),
        }
    }
}

impl Refers for SyncedSecret {
    fn delegate(&self) -> Option<String> {
        None
    }

    fn references(&self) -> Vec<Reference> {
        let sources =
            self.spec.from.iter().map(|it| &it.source_ref).enumerate().map(|(index, source)| {
                let namespace = source.namespace.as_deref().unwrap_or_default();
                self.reference(
                    format!("from[{index}]"),
                    kind::<SecretSource>(),
                    namespace,
                    Some(&source.name),
                )
            });
        let clusters =
            self.spec.clusters.iter().map(|it| {
                self.reference("clusters", kind::<ClusterProfile>(), &it.namespace, None)
            });
        sources.chain(clusters).collect()
    }
}

impl Refers for PackageVariant {
    fn delegate(&self) -> Option<String> {
        Some(self.spec.service_account_name.clone())
    }

    fn references(&self) -> Vec<Reference> {
        let (upstream, downstream) = (&self.spec.upstream, &self.spec.downstream);
        vec![
            self.reference(
                "upstream",
                kind::<Repository>(),
                &upstream.namespace,
                Some(&upstream.repo),
            ),
            self.reference(
                "downstream",
                kind::<Repository>(),
                &downstream.namespace,
                Some(&downstream.repo),
            ),
        ]
    }
}

impl Refers for PackageVariantSet {
    fn delegate(&self) -> Option<String> {
        Some(self.spec.service_account_name.clone())
    }

    /// A template reads its downstream Repositories. Where only a selector or an expression gives
    /// their names, that counts as a selection.
    fn references(&self) -> Vec<Reference> {
        let repository = |field: String, namespace: &str, name| {
            self.reference(field, kind::<Repository>(), namespace, name)
        };
        let mut found = vec![repository(
            "upstream".into(),
            &self.spec.upstream.namespace,
            Some(&self.spec.upstream.repo),
        )];
        for (index, target) in self.spec.targets.iter().enumerate() {
            let selected = target.repository_selector.iter().map(|it| &it.namespace);
            found.extend(
                selected
                    .clone()
                    .map(|it| repository(format!("targets[{index}].repositorySelector"), it, None)),
            );
            let Some(downstream) = target.template.as_ref().map(|it| &it.downstream) else {
                continue;
            };
            let listed = target
                .repositories
                .iter()
                .map(|it| (it.namespace.as_str(), Some(it.name.as_str())));
            let chosen = selected
                .map(String::as_str)
                .chain(target.object_selector.iter().map(|_| ""))
                .map(|it| (it, None));
            for (namespace, name) in listed.chain(chosen) {
                let namespace =
                    if downstream.namespace.is_empty() { namespace } else { &downstream.namespace };
                let name = if downstream.repo.is_empty() {
                    name.filter(|_| downstream.repo_expr.is_empty())
                } else {
                    Some(downstream.repo.as_str())
                };
                let reference =
                    repository(format!("targets[{index}].template.downstream"), namespace, name);
                if !found
                    .iter()
                    .any(|it| (&it.namespace, &it.name) == (&reference.namespace, &reference.name))
                {
                    found.push(reference);
                }
            }
        }
        found
    }
}

fn kind<K: ResourceExt<DynamicType = ()>>() -> ApiResource {
    ApiResource::erase::<K>(&())
}
