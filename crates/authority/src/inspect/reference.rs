//! A reference in a spec, and what the operator decides about it.

use futures::future::LocalBoxFuture;
use kube::Resource;
use kube::core::ApiResource;
use lanyard_api::gateway::{GrantFrom, GrantTo, ReferenceGrant, ReferenceGrantSpec, SecretAccess};
use lanyard_runtime::inspect::{HubReader, MissingGrant, Unseen};
use lanyard_runtime::permissions::Privilege;
use lanyard_runtime::{Blocked, CacheUnavailable, Key, Kind, Problem, Reason, Scope};

use crate::{Coverage, INJECTABLE_KINDS, Party, ReadAs, Referrer, Target, decide};

/// One field of a spec that points at other objects.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceReference {
    /// The field, such as `from[0]` or `upstream`.
    pub field: String,
    /// The kind of the object that has the field.
    pub from_kind: ApiResource,
    /// That object.
    pub from: Key,
    /// What can allow the reference.
    pub policy: ReferencePolicy,
    /// The kind that it points at.
    pub kind: ApiResource,
    /// The namespace that it points into.
    pub namespace: String,
    /// One object, or with `None` those that a selector chooses.
    pub name: Option<String>,
}

/// What can allow a reference that leaves its namespace.
#[derive(Clone, Debug, PartialEq)]
pub enum ReferencePolicy {
    /// Only a ReferenceGrant.
    Grant,
    /// Only a ReferenceGrant that allows this to be done with a Secret.
    SecretGrant(SecretAccess),
    /// A grant to an injectable kind, or else the permissions of the ServiceAccount of this name.
    /// The name is empty if the spec gives none.
    GrantOrDelegate(String),
}

/// What the operator decides about a reference.
#[derive(Clone, Debug, PartialEq)]
pub enum ReferenceDecision {
    /// It stays in its namespace.
    SameNamespace,
    /// Each of these grants allows some of it, and together they cover this much.
    Granted(Vec<Key>, Coverage),
    /// It is allowed if the API server gives a ServiceAccount a permission.
    Delegated {
        /// The delegate.
        account: Key,
        /// The permission that the delegate needs in the target's namespace.
        privilege: Privilege,
        /// What the operator reports if the delegate lacks it.
        refusal: Problem,
    },
    /// Nothing allows it.
    Refused(Problem),
}

type ListReferences = dyn for<'a> Fn(
    &'a HubReader,
    &'a str,
) -> LocalBoxFuture<'a, Result<Vec<ResourceReference>, Unseen>>;

/// A kind whose spec has references.
pub struct ReferringKind {
    /// The kind, as a grant's `from` must name it.
    pub resource: ApiResource,
    list: Box<ListReferences>,
}

impl ReferringKind {
    /// The kind `K`, whose objects each make `references`.
    pub fn of<K: Kind>(references: fn(&K) -> Vec<ResourceReference>) -> Self {
        let list: Box<ListReferences> = Box::new(move |reader, namespace| {
            Box::pin(async move {
                Ok(reader.list::<K>(Some(namespace)).await?.iter().flat_map(references).collect())
            })
        });
        Self { resource: ApiResource::erase::<K>(&()), list }
    }

    /// The references of all objects of this kind in `namespace`.
    pub async fn references_in(
        &self,
        reader: &HubReader,
        namespace: &str,
    ) -> Result<Vec<ResourceReference>, Unseen> {
        (self.list)(reader, namespace).await
    }
}

impl ResourceReference {
    /// The reference in a `field` of `from`. An empty namespace in `to` stands for that of `from`.
    pub fn new<K: Resource<DynamicType = ()>>(
        from: &K,
        field: impl ToString,
        policy: ReferencePolicy,
        to: Target,
    ) -> Self {
        let from = Key::of(from);
        let namespace = if to.namespace.is_empty() { &from.namespace } else { to.namespace };
        Self {
            field: field.to_string(),
            from_kind: ApiResource::erase::<K>(&()),
            policy,
            kind: to.kind.clone(),
            namespace: namespace.to_owned(),
            name: to.name.map(str::to_owned),
            from,
        }
    }

    /// The key of the one object that it names.
    pub fn key(&self) -> Option<Key> {
        Some(Key::new(&self.namespace, self.name.as_ref()?))
    }

    /// The name of the ServiceAccount that the spec offers as its delegate.
    pub fn delegate(&self) -> Option<&str> {
        match &self.policy {
            ReferencePolicy::GrantOrDelegate(name) if !name.is_empty() => Some(name),
            _ => None,
        }
    }

    /// Whether it points into the namespace of the object that makes it.
    pub fn is_local(&self) -> bool {
        self.namespace == self.from.namespace
    }

    /// The scope to decide with when the instance is not known. No flag in it refuses the reference,
    /// so a flag is blamed only if the operator reports that.
    pub fn lenient_scope(&self) -> Scope {
        Scope {
            delegate_accounts: self.delegate().map(str::to_owned).into_iter().collect(),
            settings: [(INJECTABLE_KINDS.flag.name, self.target().qualified())].into(),
            ..Scope::default()
        }
    }

    /// Decides as the operator does, among `grants` of any namespaces.
    pub fn decide(&self, scope: &Scope, grants: &[ReferenceGrant]) -> ReferenceDecision {
        let (from, to) = (self.referrer(), self.target());
        let grants = grants
            .iter()
            .filter(|grant| grant.metadata.namespace.as_ref() == Some(&self.namespace));
        let coverage = if self.is_local() {
            Ok(Coverage::All)
        } else if scope.readable().contains(&self.namespace) {
            Ok(self.coverage(grants.clone()))
        } else {
            Err(CacheUnavailable::NotWatched(self.namespace.clone()))
        };
        let is_readable = coverage.is_ok();
        let read_as = match &self.policy {
            ReferencePolicy::GrantOrDelegate(delegate) => {
                decide(scope, &Referrer { party: from.clone(), delegate }, to, coverage)
            }
            ReferencePolicy::Grant | ReferencePolicy::SecretGrant(_) => {
                coverage.map_err(Blocked::from).and_then(|coverage| {
                    Ok(ReadAs::Operator(coverage.permit(&from, &self.referred(), to.name)?))
                })
            }
        };
        match read_as {
            Ok(ReadAs::Operator(_)) if self.is_local() => ReferenceDecision::SameNamespace,
            Ok(ReadAs::Operator(coverage)) => {
                let allows = |grant: &&ReferenceGrant| self.coverage([*grant]).allows(to.name);
                ReferenceDecision::Granted(grants.filter(allows).map(Key::of).collect(), coverage)
            }
            Ok(ReadAs::Delegate(refusal)) if !is_readable => ReferenceDecision::Refused(refusal),
            Ok(ReadAs::Delegate(refusal)) => ReferenceDecision::Delegated {
                account: Key::new(&self.from.namespace, self.delegate().unwrap_or_default()),
                privilege: Privilege {
                    group: self.kind.group.clone(),
                    resource: self.kind.plural.clone(),
                    name: self.name.clone(),
                    verb: to.verb().into(),
                },
                refusal,
            },
            Err(Blocked::By(problem)) => ReferenceDecision::Refused(problem),
            Err(Blocked::Waiting) => ReferenceDecision::Refused(Problem::new(
                Reason::ApiError,
                "the grants are not known",
            )),
        }
    }

    /// The grant that would allow the reference, unless `scope` refuses it even with one.
    pub fn missing_grant(&self, scope: &Scope) -> Option<MissingGrant> {
        let Self { from_kind, from, kind, namespace, name, .. } = self.clone();
        let spec = ReferenceGrantSpec {
            from: vec![GrantFrom {
                group: from_kind.group.clone(),
                kind: from_kind.kind.clone(),
                namespace: from.namespace.clone(),
            }],
            to: vec![GrantTo {
                group: kind.group.clone(),
                kind: kind.kind.clone(),
                name: name.clone(),
            }],
        };
        let (metadata, secret_access) =
            (Key::new(&namespace, "missing").metadata(), self.referred().access);
        let grant = ReferenceGrant { metadata, spec }.allowing(secret_access);
        let from_namespace = from.namespace;
        matches!(self.decide(scope, &[grant]), ReferenceDecision::Granted(..)).then_some(
            MissingGrant { from_kind, from_namespace, kind, namespace, name, secret_access },
        )
    }

    /// The kind and the namespace that a grant must be from.
    pub fn referrer(&self) -> Party<'_> {
        Party::of_kind(&self.from_kind, &self.from.namespace)
    }

    fn referred(&self) -> Party<'_> {
        match self.policy {
            ReferencePolicy::SecretGrant(access) => Party::secrets(&self.namespace, access),
            _ => Party::of_kind(&self.kind, &self.namespace),
        }
    }

    fn coverage<'a>(&self, grants: impl IntoIterator<Item = &'a ReferenceGrant>) -> Coverage {
        Coverage::of(grants, &self.referrer(), &self.referred())
    }

    fn target(&self) -> Target<'_> {
        Target { kind: &self.kind, namespace: &self.namespace, name: self.name.as_deref() }
    }
}
