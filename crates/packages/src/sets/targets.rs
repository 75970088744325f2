//! Which variants a set asks for.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{ApiResource, Selector};
use lanyard_api::porch::{
    Downstream, PackageVariantSet, PackageVariantSpec, RepositorySelector, SetTarget,
    VariantTemplate,
};
use lanyard_authority::{Coverage, Party, Referrer};
use lanyard_runtime::names::{is_label_value, is_metadata_key};
use lanyard_runtime::{Blocked, Key, Problem, Reason};

use super::expressions::{Target, Variables, Visible, evaluate};
use super::{Place, template};
use crate::references::{self, check_name, check_namespace, check_upstream, ensure, invalid};
use crate::{Engine, upstream, variants};

const MOST_VARIANTS: usize = 10_000;

/// The variants that a set asks for, as far as that can be told.
#[derive(Default)]
pub struct Wanted {
    /// One that cannot be worked out is `None`, and its variant stays as it is.
    pub variants: BTreeMap<Place, Option<Child>>,
    /// What could not be worked out.
    pub problems: Vec<Problem>,
    /// The [`Child::origin`] of each target whose place is not known. `None` may be any variant's.
    pub unplaced: BTreeSet<Option<String>>,
    /// What the selectors could see, by [`Child::origin`] without the name.
    sights: Vec<(String, Coverage)>,
}

#[derive(PartialEq)]
pub struct Child {
    pub spec: PackageVariantSpec,
    /// The selected object, as `<plural>.<group>/<namespace>/<name>`.
    pub origin: Option<String>,
}

/// One target, on its way to being a variant.
struct Seed {
    variables: Variables,
    /// The namespace of its Repository, as the variant is to spell it.
    namespace: String,
    origin: Option<String>,
}

struct Expansion<'a> {
    engine: &'a Engine,
    set: &'a PackageVariantSet,
    from: Referrer<'a>,
    upstream: Visible,
    wanted: Wanted,
}

impl Wanted {
    /// Whether a variant that no target asks for may be missing only for a fault or for lack of a
    /// grant. `origin` is what it was selected for.
    pub fn spares(&self, origin: Option<&str>) -> bool {
        let (among, name) = origin.and_then(|it| it.rsplit_once('/')).unwrap_or_default();
        let sights = Vec::from_iter(self.sights.iter().filter(|(seen, _)| seen == among));
        let may_be_its = |lost: &Option<String>| {
            sights.is_empty() || lost.is_none() || lost.as_deref() == origin
        };
        self.unplaced.iter().any(may_be_its)
            || sights.iter().any(|(_, coverage)| !coverage.covers(name))
    }
}

pub async fn expand(
    engine: &Engine,
    key: &Key,
    set: &PackageVariantSet,
) -> Result<Wanted, Blocked> {
    let wanted = &set.spec.upstream;
    check_upstream(wanted)?;
    ensure(!set.spec.targets.is_empty(), "targets is empty; add one")?;
    let from = Referrer {
        party: Party::of::<PackageVariantSet>(&key.namespace),
        delegate: &set.spec.service_account_name,
    };
    let repository = references::key(&key.namespace, &wanted.namespace, &wanted.repo);
    engine
        .reader
        .permit(&from, &references::repositories(), &repository)
        .await
        .map_err(|it| it.about("upstream"))?;
    let revision = upstream::find(&engine.repositories.open(&repository)?, wanted).await?;
    let upstream = Visible {
        name: revision.name(&repository.name),
        namespace: repository.namespace,
        ..Visible::default()
    };

    let mut expansion = Expansion { engine, set, from, upstream, wanted: Wanted::default() };
    let mut count = 0;
    for (index, target) in set.spec.targets.iter().enumerate() {
        let (field, known) = (format!("targets[{index}]"), expansion.wanted.problems.len());
        let seeds = expansion.seeds(target).await;
        count = add_within_limit(count, seeds.as_ref().map_or(0, Vec::len))?;
        match async { expansion.grow(target.template.as_ref(), seeds?).await }.await {
            Ok(()) => {}
            Err(Blocked::Waiting) => return Err(Blocked::Waiting),
            Err(Blocked::By(problem)) => expansion.lose(None, problem),
        }
        expansion.wanted.problems[known..].iter_mut().for_each(|it| *it = it.clone().about(&field));
    }
    // More likely a mistyped selector than the end of every target.
    if expansion.wanted.variants.is_empty() && expansion.wanted.problems.is_empty() {
        let message = "its selectors match nothing, so its variants are kept; correct the \
                       selectors or the labels, or delete the set to delete its variants";
        expansion.lose(None, Problem::new(Reason::NoMatchingTargets, message));
    }
    Ok(expansion.wanted)
}

fn add_within_limit(count: usize, more: usize) -> Result<usize, Problem> {
    Some(count + more).filter(|&sum| sum <= MOST_VARIANTS).ok_or_else(|| {
        Problem::new(Reason::LimitExceeded, "the set is over the limit of 10,000 variants")
            .fix("split it")
    })
}

impl Expansion<'_> {
    async fn seeds(&mut self, target: &SetTarget) -> Result<Vec<Seed>, Blocked> {
        match (&target.repositories[..], &target.repository_selector, &target.object_selector) {
            (listed @ [_, ..], None, None) => {
                let default = std::slice::from_ref(&self.set.spec.upstream.package);
                let pairs = listed.iter().flat_map(|it| {
                    let packages =
                        if it.package_names.is_empty() { default } else { &it.package_names };
                    packages.iter().map(move |package| (it, package))
                });
                let seeds = pairs.take(MOST_VARIANTS + 1).map(|(listed, package)| {
                    let target =
                        Target::Listed { repo: listed.name.clone(), package: package.clone() };
                    Seed {
                        variables: self.variables(&listed.name, package, target),
                        namespace: listed.namespace.clone(),
                        origin: None,
                    }
                });
                Ok(seeds.collect())
            }
            ([], Some(among), None) => {
                self.select(&references::repositories(), among, "", &among.namespace).await
            }
            ([], None, Some(selector)) => {
                let (api_version, kind) = (&selector.api_version, &selector.kind);
                ensure(
                    !api_version.is_empty() && !kind.is_empty(),
                    "objectSelector needs apiVersion and kind",
                )?;
                let unserved = format!(
                    "the API server has no namespaced kind {kind} in {api_version}; install its CRD"
                );
                let found = self.engine.kinds.find(api_version, kind).await?;
                let resource =
                    found.ok_or_else(|| Problem::new(Reason::NoMatchingTargets, unserved))?;
                if self.engine.reader.is_injectable(&resource) {
                    self.engine.kinds.follow(&resource);
                }
                self.select(&resource, &selector.among, &selector.name, "").await
            }
            _ => Err(invalid(
                "give exactly one of repositories, repositorySelector and objectSelector",
            )
            .into()),
        }
    }

    async fn select(
        &mut self,
        kind: &ApiResource,
        among: &RepositorySelector,
        name: &str,
        repositories_in: &str,
    ) -> Result<Vec<Seed>, Blocked> {
        check_namespace("the selector's", &among.namespace)?;
        let namespace = references::key(self.from.party.namespace, &among.namespace, "").namespace;
        let labels = selector(among)?;
        let selection =
            self.engine.reader.select(&self.from, kind, &namespace, &labels.to_string()).await?;
        let sight = format!("{}.{}/{namespace}", kind.plural, kind.group);
        let objects = selection.objects.into_iter().map(|it| Visible::from(it.metadata));
        let seeds = objects.filter(|it| name.is_empty() || it.name == name).map(|object| Seed {
            origin: Some(format!("{sight}/{}", object.name)),
            variables: self.variables(
                &object.name.clone(),
                &self.set.spec.upstream.package,
                Target::Selected(object),
            ),
            namespace: repositories_in.to_owned(),
        });
        let seeds = seeds.collect();
        self.wanted.sights.push((sight, selection.coverage));
        Ok(seeds)
    }

    fn variables(&self, repo: &str, package: &str, target: Target) -> Variables {
        Variables {
            repo_default: repo.into(),
            package_default: package.into(),
            upstream: self.upstream.clone(),
            target,
            repository: None,
        }
    }

    /// `repoExpr` goes first, since the other expressions can see the Repository that it names.
    async fn grow(
        &mut self,
        given: Option<&VariantTemplate>,
        seeds: Vec<Seed>,
    ) -> Result<(), Blocked> {
        let template = given.cloned().unwrap_or_default();
        let (expressions, downstream) = (template::expressions(&template)?, &template.downstream);
        let first = Vec::from_iter(Some(downstream.repo_expr.clone()).filter(|it| !it.is_empty()));
        let values =
            evaluate(&first, &Vec::from_iter(seeds.iter().map(|it| &it.variables))).await?;

        let (mut placed, mut seen) = (Vec::new(), BTreeMap::new());
        for (mut seed, values) in seeds.into_iter().zip(values) {
            if !downstream.namespace.is_empty() {
                seed.namespace.clone_from(&downstream.namespace);
            }
            let found = async {
                let name = template::choose(
                    &downstream.repo,
                    &downstream.repo_expr,
                    &seed.variables.repo_default,
                    &values,
                )?;
                check_name("downstream.repo", &name)
                    .and_then(|()| check_namespace("downstream", &seed.namespace))?;
                let key = references::key(self.from.party.namespace, &seed.namespace, &name);
                if given.is_some() && !seen.contains_key(&key) {
                    seen.insert(key.clone(), self.repository(&key).await);
                }
                Ok((seen.get(&key).cloned().transpose()?, key))
            };
            match found.await {
                Ok((repository, key)) => {
                    seed.variables.repository = repository;
                    placed.push((seed, key));
                }
                Err(Blocked::Waiting) => return Err(Blocked::Waiting),
                Err(Blocked::By(problem)) => {
                    self.lose(seed.origin, problem.about(&seed.variables.repo_default))
                }
            }
        }

        let values =
            evaluate(&expressions, &Vec::from_iter(placed.iter().map(|it| &it.0.variables)))
                .await?;
        for ((Seed { variables, namespace, origin }, repository), values) in
            placed.into_iter().zip(values)
        {
            let package = match template::choose(
                &downstream.package,
                &downstream.package_expr,
                &variables.package_default,
                &values,
            ) {
                Ok(package) => package,
                Err(problem) => {
                    self.lose(origin, problem.about(&variables.repo_default));
                    continue;
                }
            };
            let child = template::fill(&template, &values).and_then(|filled| {
                let spec = PackageVariantSpec {
                    upstream: self.set.spec.upstream.clone(),
                    downstream: Downstream {
                        repo: repository.name.clone(),
                        namespace,
                        package: package.clone(),
                    },
                    service_account_name: self.set.spec.service_account_name.clone(),
                    ..filled
                };
                variants::spec::check(&spec).map(|()| Child { spec, origin })
            });
            self.add(
                Place { repository, package },
                child.map_err(|it| it.about(&variables.repo_default)),
            );
        }
        Ok(())
    }

    async fn repository(&self, key: &Key) -> Result<Visible, Blocked> {
        self.engine.reader.permit(&self.from, &references::repositories(), key).await?;
        Ok(self.engine.repositories.object(key)?.metadata.clone().into())
    }

    fn add(&mut self, place: Place, child: Result<Child, Problem>) {
        let Wanted { variants, problems, .. } = &mut self.wanted;
        let child = child.map_err(|problem| problems.push(problem)).ok();
        match (variants.get(&place), &child) {
            (None, _) => _ = variants.insert(place, child),
            (Some(Some(first)), Some(second)) if first.spec != second.spec => {
                let Place { repository, package } = place;
                problems.push(invalid(format!("two targets ask for package {package} in Repository {repository}; give each its own")));
            }
            (Some(_), _) => {}
        }
    }

    /// Notes a target whose place is not known.
    fn lose(&mut self, origin: Option<String>, problem: Problem) {
        self.wanted.unplaced.insert(origin);
        self.wanted.problems.push(problem);
    }
}

/// It is sent as text, in which a bad key or value would fail or mean something else.
pub fn selector(among: &RepositorySelector) -> Result<Selector, Problem> {
    let not_valid = |cause: String| invalid(format!("the selector is not valid: {cause}"));
    let (labels, expressions) = (&among.match_labels, &among.match_expressions);
    let mut keys = labels.keys().chain(expressions.iter().map(|it| &it.key));
    let mut values =
        labels.values().chain(expressions.iter().flat_map(|it| it.values.iter().flatten()));
    let bad =
        keys.find(|it| !is_metadata_key(it)).or_else(|| values.find(|it| !is_label_value(it)));
    if let Some(bad) = bad {
        return Err(not_valid(format!("no label can have {bad:?} there; correct it")));
    }
    let whole = LabelSelector {
        match_labels: Some(labels.clone()),
        match_expressions: Some(expressions.clone()),
    };
    Selector::try_from(whole).map_err(|error| not_valid(error.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sets_targets_may_reach_the_limit_together_and_not_pass_it() {
        for (count, more) in [(0, 10_000), (5_000, 5_000), (10_000, 0)] {
            assert_eq!(add_within_limit(count, more), Ok(10_000));
            let problem = add_within_limit(count, more + 1).unwrap_err();
            assert_eq!(problem.reason, Reason::LimitExceeded);
            assert!(problem.to_string().contains("limit of 10,000 variants"), "{problem}");
        }
    }
}
