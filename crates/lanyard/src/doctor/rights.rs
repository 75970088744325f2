//! What an instance needs in each place, against what the API server says that it has.

use std::collections::{BTreeMap, BTreeSet};

use futures::stream::{self, StreamExt, TryStreamExt};
use k8s_openapi::api::authorization::v1::{SelfSubjectRulesReview, SelfSubjectRulesReviewSpec};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::rbac::v1::PolicyRule;
use lanyard_runtime::permissions::Extent;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{ApiError, Key, Kube, Scope};
use serde::Serialize;

use super::WIDTH;
use super::finding::{Check, Finding, some_of};
use super::instance::{Installed, Source};
use crate::install::needs::role_name;
use crate::install::{Right, needs, wanted};
use crate::survey::rbac::Rbac;
use crate::survey::{Answer, Survey, Unseen};

/// How many access reviews run at once for one place.
const REVIEWS: usize = 4;

/// What a scope promises the operator.
pub struct Needs {
    /// The reaches that are bound in each namespace, and under `None` across the cluster.
    places: BTreeMap<Option<String>, Vec<Extent>>,
    rights: BTreeMap<Extent, BTreeSet<Right>>,
}

/// How the operator fares in one place. Its fields are the keys of the JSON output.
#[derive(Serialize)]
pub struct Place {
    /// `None` for the whole cluster.
    pub namespace: Option<String>,
    /// The ClusterRoles that should be bound there.
    pub roles: Vec<String>,
    pub needs: usize,
    /// `None` if the caller may not ask.
    pub has: Option<usize>,
    pub lacks: BTreeSet<Right>,
}

impl Needs {
    pub fn of(scope: &Scope) -> Self {
        let declarations = wanted::declarations(scope);
        let mut needs = Self { places: BTreeMap::new(), rights: BTreeMap::new() };
        let bound = [
            (Extent::Cluster, Namespaces::All),
            (Extent::Watched, scope.bound()),
            (Extent::Inventory, Namespaces::Only(scope.inventory.clone())),
            (Extent::Own, Namespaces::one(&scope.namespace)),
            (Extent::KubeSystem, Namespaces::one("kube-system")),
        ];
        for (extent, namespaces) in bound {
            let rights = needs::rights(scope, &declarations, extent);
            let everywhere = (namespaces == Namespaces::All).then_some(None);
            for place in namespaces.listed().cloned().map(Some).chain(everywhere) {
                if !rights.is_empty() {
                    needs.places.entry(place).or_default().push(extent);
                }
            }
            needs.rights.insert(extent, rights);
        }
        needs
    }

    /// The reaches that are bound in `namespace` itself, or with `None` across the cluster.
    pub fn extents(&self, namespace: Option<&str>) -> &[Extent] {
        self.places.get(&namespace.map(str::to_owned)).map_or(&[], Vec::as_slice)
    }

    /// The rights of those reaches.
    pub fn at(&self, namespace: Option<&str>) -> BTreeSet<&Right> {
        self.extents(namespace).iter().flat_map(|&extent| self.of_reach(extent)).collect()
    }

    fn of_reach(&self, extent: Extent) -> impl Iterator<Item = &Right> {
        self.rights.get(&extent).into_iter().flatten()
    }
}

/// Asks the API server about each place.
pub async fn check(
    survey: &Survey,
    it: &Installed,
    needs: &Needs,
    rbac: Option<&Rbac>,
) -> (Vec<Place>, Vec<Finding>) {
    let may_impersonate = review(survey, &it.scope, &it.scope.namespace).await.is_some();
    let look = async |namespace: &Option<String>| {
        let (place, key) = (namespace.as_deref(), it.key());
        let mut open = needs.at(place);
        let count = open.len();
        // A review of the rules holds a namespace's bindings too, so it cannot speak for the cluster.
        let reviewed = match place.filter(|_| may_impersonate) {
            Some(namespace) => review(survey, &it.scope, namespace).await,
            None => None,
        };
        let (given, is_whole) = reviewed.unwrap_or_default();
        open.retain(|right| !given.iter().any(|it| it.covers(right)));
        let lacks = match is_whole {
            true => Ok(open.into_iter().cloned().collect()),
            false => denied(survey, &key, place, open).await,
        };
        let is_absent = match (place, &lacks) {
            (Some(name), Ok(lacks)) if !lacks.is_empty() => {
                matches!(survey.get::<Namespace>(&Key::cluster_scoped(name)).await, Ok(None))
            }
            _ => false,
        };
        let place = Place {
            namespace: namespace.clone(),
            roles: needs
                .extents(place)
                .iter()
                .map(|&extent| role_name(&it.scope, extent))
                .collect(),
            needs: count,
            has: lacks.as_ref().ok().map(|lacks| count - lacks.len()),
            lacks: lacks.unwrap_or_default(),
        };
        (place, is_absent)
    };
    let looked: Vec<_> =
        stream::iter(needs.places.keys()).map(look).buffered(WIDTH).collect().await;
    let findings = judge(it, needs, rbac, &looked);
    (looked.into_iter().map(|(place, _)| place).collect(), findings)
}

/// The operator's rights in `namespace`, and whether those are all, if the caller may act as it.
async fn review(survey: &Survey, scope: &Scope, namespace: &str) -> Option<(Vec<Right>, bool)> {
    own_rights(&survey.hub.impersonating(&scope.user()).ok()?, namespace).await.ok()
}

/// The rights of the client's own identity in `namespace`, and whether those are all.
pub async fn own_rights(kube: &Kube, namespace: &str) -> Result<(Vec<Right>, bool), ApiError> {
    let spec = SelfSubjectRulesReviewSpec { namespace: Some(namespace.to_owned()) };
    let asked = SelfSubjectRulesReview { spec, ..Default::default() };
    let Some(status) = kube.create(&asked).await?.status else { return Ok((Vec::new(), false)) };
    let rights = status.resource_rules.into_iter().flat_map(|rule| {
        Right::all_in(&PolicyRule {
            api_groups: rule.api_groups,
            resources: rule.resources,
            resource_names: rule.resource_names,
            verbs: rule.verbs,
            ..Default::default()
        })
    });
    Ok((rights.collect(), !status.incomplete))
}

async fn denied(
    survey: &Survey,
    account: &Key,
    namespace: Option<&str>,
    rights: BTreeSet<&Right>,
) -> Result<BTreeSet<Right>, Unseen> {
    let ask = async |right: &Right| {
        let answer = survey.may(account, namespace, right).await?;
        Ok((answer == Answer::Denied).then(|| right.clone()))
    };
    let answers: Vec<_> = stream::iter(rights).map(ask).buffered(REVIEWS).try_collect().await?;
    Ok(answers.into_iter().flatten().collect())
}

/// Why a reach's rights are lacking in a place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    NoNamespace,
    /// Also where the caller cannot see which it is.
    Binding,
    Role,
}

/// One finding for all the places that lack the same for the same reason. Each place comes with
/// whether its namespace is absent.
fn judge(
    it: &Installed,
    needs: &Needs,
    rbac: Option<&Rbac>,
    places: &[(Place, bool)],
) -> Vec<Finding> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (Place { namespace, lacks, .. }, is_absent) in places {
        for &extent in needs.extents(namespace.as_deref()) {
            let lacks = Vec::from_iter(needs.of_reach(extent).filter(|it| lacks.contains(it)));
            if lacks.is_empty() {
                continue;
            }
            let cause = match rbac {
                _ if *is_absent => Cause::NoNamespace,
                Some(rbac) if !rbac.role_gives(&role_name(&it.scope, extent), &lacks) => {
                    Cause::Role
                }
                _ => Cause::Binding,
            };
            groups.entry((cause, extent, lacks)).or_default().extend(namespace.as_deref());
        }
    }
    let findings = groups.into_iter();
    findings
        .map(|((cause, extent, lacks), names)| finding(it, cause, extent, &lacks, &names))
        .collect()
}

/// With no `namespaces`, it is about the whole cluster.
fn finding(
    it: &Installed,
    cause: Cause,
    extent: Extent,
    lacks: &[&Right],
    namespaces: &[&str],
) -> Finding {
    let (role, list) = (role_name(&it.scope, extent), some_of(namespaces));
    let place = match namespaces {
        [] => "across the cluster".to_owned(),
        [_] => format!("in namespace {list}"),
        _ => format!("in namespaces {list}"),
    };
    let why = match cause {
        Cause::NoNamespace => "there is no such namespace".to_owned(),
        Cause::Binding => format!("no binding gives it ClusterRole {role}"),
        Cause::Role => format!("ClusterRole {role} is missing or lacks that"),
    };
    let mut message = format!("{place} the operator may not {}: {why}", some_of(lacks));
    let is_beyond = |installed: &Scope| match namespaces {
        [] => installed.bound() != Namespaces::All,
        _ => namespaces.iter().any(|name| !installed.watch.contains(name)),
    };
    if extent == Extent::Watched
        && it.source == Source::Deployment
        && it.recorded.as_ref().is_some_and(is_beyond)
    {
        message += "; its Deployment's watch list (WATCH_NAMESPACE) goes beyond what was installed";
    }
    let first = if cause == Cause::NoNamespace { "create the namespace, then " } else { "" };
    // Helm refuses to take over a binding that was made by hand.
    if cause == Cause::Role || it.by_helm {
        return Finding::missing(Check::Rights, message, format!("{first}{}", it.reinstall()));
    }
    let fix = format!("{first}{} this manifest, or {}", it.hub.kubectl("apply"), it.reinstall());
    let finding = Finding::missing(Check::Rights, message, fix);
    if namespaces.is_empty() {
        return finding.with_manifest(&[needs::cluster_binding(&it.scope, extent)]);
    }
    let bind = |namespace: &&str| needs::binding(&it.scope, extent, namespace);
    finding.with_manifest(&Vec::from_iter(namespaces.iter().map(bind)))
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::scope::{Module, RbacScope};

    use super::*;

    fn listed() -> Scope {
        Scope { watch: Namespaces::or_all(["a", "b", "c"]), ..Scope::default() }
    }

    #[test]
    fn rights_are_checked_where_they_are_bound() {
        let provider = [Module::PeeringProvider].into();
        let cases = [
            (Scope::default(), "* kube-system lanyard-system"),
            (listed(), "* a b c kube-system lanyard-system"),
            (
                Scope { rbac: RbacScope::Cluster, hub_id: Some("h".into()), ..listed() },
                "* lanyard-system",
            ),
            (Scope { modules: provider, ..Scope::default() }, "* kube-system lanyard-system"),
        ];
        for (scope, expected) in cases {
            let places = Needs::of(&scope).places.into_keys().map(|it| it.unwrap_or("*".into()));
            assert_eq!(Vec::from_iter(places).join(" "), expected);
        }
    }

    #[test]
    fn places_that_lack_the_same_share_a_finding_and_its_manifest() {
        let (it, needs) = (Installed::of(listed()), Needs::of(&listed()));
        let unbound = |name: &str| {
            let lacks = needs.at(Some(name)).into_iter().cloned().collect();
            Place { namespace: Some(name.into()), roles: vec![], needs: 0, has: Some(0), lacks }
        };
        let places = [(unbound("a"), false), (unbound("b"), false), (unbound("c"), true)];
        let [absent, both] = &judge(&it, &needs, None, &places)[..] else { panic!("not two") };
        assert!(absent.message.ends_with("there is no such namespace"), "{absent:?}");
        assert!(both.message.starts_with("in namespaces a, b "), "{both:?}");
        assert_eq!(both.manifest.as_ref().unwrap().matches("kind: RoleBinding").count(), 2);

        // A binding would not help where the role is gone.
        let found = judge(&it, &needs, Some(&Rbac::default()), &places[..1]);
        assert!(found[0].message.contains("is missing or lacks") && found[0].manifest.is_none());
    }
}
