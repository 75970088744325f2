//! What ReferenceGrants allow. No I/O.

use std::borrow::Cow;
use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;
use kube::Resource;
use kube::core::ApiResource;
use lanyard_api::gateway::{ALLOW, ALLOW_WRITE, ReferenceGrant, SecretAccess};
use lanyard_api::lanyard::SyncedSecret;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::{Problem, Reason};

/// One end of a reference: a kind, in a namespace.
#[derive(Clone, Debug)]
pub struct Party<'a> {
    pub(crate) group: Cow<'a, str>,
    pub(crate) kind: Cow<'a, str>,
    /// The namespace of the referring object, or of the one that is referred to.
    pub namespace: &'a str,
    /// What is done with Secrets that are referred to.
    pub(crate) access: Option<SecretAccess>,
}

impl<'a> Party<'a> {
    /// The objects of kind `K` in `namespace`.
    pub fn of<K: Resource<DynamicType = ()>>(namespace: &'a str) -> Self {
        Self { group: K::group(&()), kind: K::kind(&()), namespace, access: None }
    }

    /// The Secrets in `namespace`, to a SyncedSecret that wants this `access`.
    pub fn secrets(namespace: &'a str, access: SecretAccess) -> Self {
        Self { access: Some(access), ..Self::of::<Secret>(namespace) }
    }

    /// The same, for a kind that is known only at run time.
    pub fn of_kind(resource: &'a ApiResource, namespace: &'a str) -> Self {
        Self {
            group: resource.group.as_str().into(),
            kind: resource.kind.as_str().into(),
            namespace,
            access: None,
        }
    }

    /// Whether ClusterGrants serve this kind. They give packages nothing.
    pub(crate) fn takes_cluster_grants(&self) -> bool {
        self.is::<SyncedSecret>()
    }

    fn is<K: Resource<DynamicType = ()>>(&self) -> bool {
        self.group == K::group(&()) && self.kind == K::kind(&())
    }
}

/// The targets that one party may refer to.
#[derive(Clone, Debug, PartialEq)]
pub enum Coverage {
    /// Every object of the kind in the namespace.
    All,
    /// These, which may be none.
    Named(BTreeSet<String>),
}

impl Coverage {
    /// What `grants`, all from the target's namespace, allow `from` to refer to.
    pub fn of<'a>(
        grants: impl IntoIterator<Item = &'a ReferenceGrant>,
        from: &Party,
        to: &Party,
    ) -> Self {
        granted_names(grants, from, to).collect::<Option<_>>().map_or(Self::All, Self::Named)
    }

    /// Allows or refuses a reference to the object called `name`, or with `None` a selection. That
    /// is refused if it could see nothing at all.
    pub fn permit(self, from: &Party, to: &Party, name: Option<&str>) -> Result<Self, Problem> {
        if self.allows(name) { Ok(self) } else { Err(refusal(from, to, name)) }
    }

    pub(crate) fn allows(&self, name: Option<&str>) -> bool {
        name.map_or(*self != Self::Named(BTreeSet::new()), |name| self.covers(name))
    }

    /// Whether the object called `name` is covered.
    pub fn covers(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Named(names) => names.contains(name),
        }
    }
}

/// The name in each entry of `grants` that lets `from` refer to `to`. `None` stands for every name.
pub(crate) fn granted_names<'a>(
    grants: impl IntoIterator<Item = &'a ReferenceGrant>,
    from: &Party,
    to: &Party,
) -> impl Iterator<Item = Option<String>> {
    grants
        .into_iter()
        .filter(move |grant| {
            let mut referrers = grant.spec.from.iter();
            referrers.any(|referrer| {
                referrer.group == from.group
                    && referrer.kind == from.kind
                    && referrer.namespace == from.namespace
            })
        })
        .flat_map(|grant| grant.spec.to.iter().map(move |target| (grant, target)))
        .filter(move |(grant, target)| {
            target.group == to.group
                && target.kind == to.kind
                && to.access.is_none_or(|wanted| grant.secret_access(target) == Some(wanted))
        })
        .map(|(_, target)| target.name.clone())
}

pub(crate) fn refusal(from: &Party, to: &Party, name: Option<&str>) -> Problem {
    let name = name.map(|name| format!(", name: {name}")).unwrap_or_default();
    let rest = match to.access {
        Some(SecretAccess::Read) => format!(
            ", and without the annotation {ALLOW}; a grant with that, or with no name, allows no \
             reading"
        ),
        Some(SecretAccess::Write) => format!(
            ", and either with the annotation {ALLOW}: {ALLOW_WRITE} or with no name; a name alone \
             allows only reading"
        ),
        None if from.takes_cluster_grants() && to.is::<ClusterProfile>() => {
            format!(", or a ClusterGrant with {} in spec.namespaces", from.namespace)
        }
        None => String::new(),
    };
    Problem::new(
        Reason::RefNotPermitted,
        format!(
            "no grant allows this reference; namespace {} needs a ReferenceGrant with from: \
             [{{group: \"{}\", kind: {}, namespace: {}}}] and to: [{{group: \"{}\", kind: {}{name}}}]\
             {rest}",
            to.namespace, from.group, from.kind, from.namespace, to.group, to.kind,
        ),
    )
}
