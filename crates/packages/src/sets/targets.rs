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
use lanyard_runtime::{Blocked, Key, Problem, Reason, Retry};

use super::destination::Destination;
use super::expressions::{ObjectView, TargetView, Variables, evaluate};
use super::template;
use crate::context::ModuleContext;
use crate::references::{
    self, check_name, check_namespace, check_upstream, ensure, ensure_or, invalid,
};
use crate::refusals::Refusals;
use crate::{upstream, variants};

const MOST_VARIANTS: usize = 10_000;

/// The variants that a set asks for, as far as that can be told.
#[derive(Default)]
pub struct DesiredVariants {
    /// One that cannot be worked out is `None`, and its variant stays as it is.
    pub variants: BTreeMap<Destination, Option<DesiredVariant>>,
    /// What could not be worked out.
    pub problems: Vec<Problem>,
    /// The [`DesiredVariant::origin`] of each target whose destination is not known. With `None`
    /// among them, any variant may be that of such a target.
    pub unplaced: BTreeSet<Option<String>>,
    /// What the selectors could see, by [`DesiredVariant::origin`] without the name.
    selections: Vec<(String, Coverage)>,
}

#[derive(PartialEq)]
pub struct DesiredVariant {
    pub spec: PackageVariantSpec,
    /// The selected object, as `<plural>.<group>/<namespace>/<name>`.
    pub origin: Option<String>,
}

/// One target, before its template is evaluated.
struct PendingTarget {
    variables: Variables,
    /// The namespace of its Repository, as the variant is to spell it.
    namespace: String,
    origin: Option<String>,
}

struct Expansion<'a> {
    context: &'a ModuleContext,
    set: &'a PackageVariantSet,
    from: Referrer<'a>,
    upstream: ObjectView,
    wanted: DesiredVariants,
    refusals: &'a mut Refusals,
}

impl DesiredVariants {
    /// Whether a variant that no target asks for may be missing only for a fault or for lack of a
    /// grant. `origin` is what it was selected for.
    pub fn may_still_want(&self, origin: Option<&str>) -> bool {
        let (among, name) = origin.and_then(|origin| origin.rsplit_once('/')).unwrap_or_default();
        let selections = Vec::from_iter(self.selections.iter().filter(|(seen, _)| seen == among));
        let may_be_its = |lost: &Option<String>| {
            selections.is_empty() || lost.is_none() || lost.as_deref() == origin
        };
        self.unplaced.iter().any(may_be_its)
            || selections.iter().any(|(_, coverage)| !coverage.covers(name))
    }
}

pub async fn expand(
    context: &ModuleContext,
    key: &Key,
    set: &PackageVariantSet,
    refusals: &mut Refusals,
) -> Result<DesiredVariants, Blocked> {
    let wanted = &set.spec.upstream;
    check_upstream(wanted)?;
    ensure_or(!set.spec.targets.is_empty(), "targets is empty", "add one")?;
    let from = Referrer {
        party: Party::of::<PackageVariantSet>(&key.namespace),
        delegate: &set.spec.service_account_name,
    };
    let repository = references::key(&key.namespace, &wanted.namespace, &wanted.repo);
    permit_repository(context, &from, &repository, refusals)
        .await
        .map_err(|blocked| blocked.about("upstream"))?;
    let revision =
        async { Ok(upstream::find(&context.repositories.open(&repository)?, wanted).await?) };
    let revision = revision.await.map_err(leave_to_repository)?;
    let upstream = ObjectView {
        name: revision.name(&repository.name),
        namespace: repository.namespace,
        ..ObjectView::default()
    };

    let mut expansion =
        Expansion { context, set, from, upstream, wanted: DesiredVariants::default(), refusals };
    let mut count = 0;
    for (index, target) in set.spec.targets.iter().enumerate() {
        let (field, known) = (format!("targets[{index}]"), expansion.wanted.problems.len());
        let targets = expansion.targets(target).await;
        count = add_within_limit(count, targets.as_ref().map_or(0, Vec::len))?;
        match async { expansion.evaluate_template(target.template.as_ref(), targets?).await }.await
        {
            Ok(()) => {}
            Err(Blocked::Waiting) => return Err(Blocked::Waiting),
            Err(Blocked::By(problem)) => expansion.record_unplaced(None, problem),
        }
        expansion.wanted.problems[known..]
            .iter_mut()
            .for_each(|problem| *problem = problem.clone().about(&field));
    }
    // More likely a mistyped selector than the end of every target.
    if expansion.wanted.variants.is_empty() && expansion.wanted.problems.is_empty() {
        let problem = Problem::new(
            Reason::NoMatchingTargets,
            "its selectors match nothing, so its variants are kept",
        )
        .fix("correct the selectors or the labels, or delete the set to delete its variants");
        expansion.record_unplaced(None, problem);
    }
    Ok(expansion.wanted)
}

async fn permit_repository(
    context: &ModuleContext,
    from: &Referrer<'_>,
    key: &Key,
    refusals: &mut Refusals,
) -> Result<(), Blocked> {
    let kind = references::repositories();
    let permitted = context.reader.permit(from, &kind, key).await;
    refusals.record(&kind, &key.namespace, Some(&key.name), &permitted);
    permitted
}

/// A set calls no Git server. The Repository's controller retries, and wakes the set afterwards.
fn leave_to_repository(blocked: Blocked) -> Blocked {
    match blocked {
        Blocked::By(problem) if problem.reason == Reason::RepositoryUnavailable => {
            problem.retry(Retry::OnChange).into()
        }
        other => other,
    }
}

fn add_within_limit(count: usize, more: usize) -> Result<usize, Problem> {
    Some(count + more).filter(|&sum| sum <= MOST_VARIANTS).ok_or_else(|| {
        Problem::new(Reason::LimitExceeded, "the set is over the limit of 10,000 variants")
            .fix("split it")
    })
}

impl Expansion<'_> {
    async fn targets(&mut self, target: &SetTarget) -> Result<Vec<PendingTarget>, Blocked> {
        match (&target.repositories[..], &target.repository_selector, &target.object_selector) {
            (listed @ [_, ..], None, None) => {
                let default = std::slice::from_ref(&self.set.spec.upstream.package);
                let pairs = listed.iter().flat_map(|entry| {
                    let packages =
                        if entry.package_names.is_empty() { default } else { &entry.package_names };
                    packages.iter().map(move |package| (entry, package))
                });
                let targets = pairs.take(MOST_VARIANTS + 1).map(|(listed, package)| {
                    let target =
                        TargetView::Listed { repo: listed.name.clone(), package: package.clone() };
                    PendingTarget {
                        variables: self.variables(&listed.name, package, target),
                        namespace: listed.namespace.clone(),
                        origin: None,
                    }
                });
                Ok(targets.collect())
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
                let unserved = || {
                    let cause =
                        format!("the API server has no namespaced kind {kind} in {api_version}");
                    Problem::new(Reason::NoMatchingTargets, cause).fix("install its CRD")
                };
                let found = self.context.kinds.find(api_version, kind).await?;
                let resource = found.ok_or_else(unserved)?;
                if self.context.reader.is_injectable(&resource) {
                    self.context.kinds.follow(&resource);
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
    ) -> Result<Vec<PendingTarget>, Blocked> {
        check_namespace("the selector's", &among.namespace)?;
        let namespace = references::key(self.from.party.namespace, &among.namespace, "").namespace;
        let labels = selector(among)?;
        let selection =
            self.context.reader.select(&self.from, kind, &namespace, &labels.to_string()).await;
        self.refusals.record(kind, &namespace, None, &selection);
        let selection = selection?;
        let selected_among = format!("{}.{}/{namespace}", kind.plural, kind.group);
        let objects = selection.objects.into_iter().map(|object| ObjectView::from(object.metadata));
        let targets =
            objects.filter(|object| name.is_empty() || object.name == name).map(|object| {
                PendingTarget {
                    origin: Some(format!("{selected_among}/{}", object.name)),
                    variables: self.variables(
                        &object.name.clone(),
                        &self.set.spec.upstream.package,
                        TargetView::Selected(object),
                    ),
                    namespace: repositories_in.to_owned(),
                }
            });
        let targets = targets.collect();
        self.wanted.selections.push((selected_among, selection.coverage));
        Ok(targets)
    }

    fn variables(&self, repo: &str, package: &str, target: TargetView) -> Variables {
        Variables {
            repo_default: repo.into(),
            package_default: package.into(),
            upstream: self.upstream.clone(),
            target,
            repository: None,
        }
    }

    /// `repoExpr` goes first, since the other expressions can see the Repository that it names.
    async fn evaluate_template(
        &mut self,
        given: Option<&VariantTemplate>,
        targets: Vec<PendingTarget>,
    ) -> Result<(), Blocked> {
        let template = given.cloned().unwrap_or_default();
        let (expressions, downstream) = (template::expressions(&template)?, &template.downstream);
        let first = Vec::from_iter(
            Some(downstream.repo_expr.clone()).filter(|expression| !expression.is_empty()),
        );
        let (lanes, tenant) = (&self.context.cel, self.from.party.namespace);
        let variables = Vec::from_iter(targets.iter().map(|pending| &pending.variables));
        let values = evaluate(lanes, tenant, &first, &variables).await?;

        let (mut placed, mut seen) = (Vec::new(), BTreeMap::new());
        for (mut pending, values) in targets.into_iter().zip(values) {
            if !downstream.namespace.is_empty() {
                pending.namespace.clone_from(&downstream.namespace);
            }
            let found = async {
                let name = template::choose(
                    &downstream.repo,
                    &downstream.repo_expr,
                    &pending.variables.repo_default,
                    &values,
                )?;
                check_name("downstream.repo", &name)
                    .and_then(|()| check_namespace("downstream", &pending.namespace))?;
                let key = references::key(self.from.party.namespace, &pending.namespace, &name);
                if given.is_some() && !seen.contains_key(&key) {
                    seen.insert(key.clone(), self.repository(&key).await);
                }
                Ok((seen.get(&key).cloned().transpose()?, key))
            };
            match found.await {
                Ok((repository, key)) => {
                    pending.variables.repository = repository;
                    placed.push((pending, key));
                }
                Err(Blocked::Waiting) => return Err(Blocked::Waiting),
                Err(Blocked::By(problem)) => self.record_unplaced(
                    pending.origin,
                    problem.about(&pending.variables.repo_default),
                ),
            }
        }

        let variables = Vec::from_iter(placed.iter().map(|(pending, _)| &pending.variables));
        let values = evaluate(lanes, tenant, &expressions, &variables).await?;
        for ((PendingTarget { variables, namespace, origin }, repository), values) in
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
                    self.record_unplaced(origin, problem.about(&variables.repo_default));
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
                variants::spec::check(&spec).map(|()| DesiredVariant { spec, origin })
            });
            self.add(
                Destination { repository, package },
                child.map_err(|problem| problem.about(&variables.repo_default)),
            );
        }
        Ok(())
    }

    async fn repository(&mut self, key: &Key) -> Result<ObjectView, Blocked> {
        permit_repository(self.context, &self.from, key, self.refusals).await?;
        Ok(self.context.repositories.object(key)?.metadata.clone().into())
    }

    fn add(&mut self, destination: Destination, child: Result<DesiredVariant, Problem>) {
        let DesiredVariants { variants, problems, .. } = &mut self.wanted;
        let child = child.map_err(|problem| problems.push(problem)).ok();
        match (variants.get(&destination), &child) {
            (None, _) => _ = variants.insert(destination, child),
            (Some(Some(first)), Some(second)) if first.spec != second.spec => {
                let Destination { repository, package } = destination;
                problems.push(
                    invalid(format!(
                        "two targets ask for package {package} in Repository {repository}"
                    ))
                    .fix("give each its own"),
                );
            }
            (Some(_), _) => {}
        }
    }

    /// Records a target whose destination is not known.
    fn record_unplaced(&mut self, origin: Option<String>, problem: Problem) {
        self.wanted.unplaced.insert(origin);
        self.wanted.problems.push(problem);
    }
}

/// The checked selector. It is sent as text, in which a bad key or value could mean something else.
pub fn selector(among: &RepositorySelector) -> Result<Selector, Problem> {
    let not_valid = |cause: String| invalid(format!("the selector is not valid: {cause}"));
    let (labels, expressions) = (&among.match_labels, &among.match_expressions);
    let mut keys = labels.keys().chain(expressions.iter().map(|expression| &expression.key));
    let mut values = labels
        .values()
        .chain(expressions.iter().flat_map(|expression| expression.values.iter().flatten()));
    let bad = keys
        .find(|key| !is_metadata_key(key))
        .or_else(|| values.find(|value| !is_label_value(value)));
    if let Some(bad) = bad {
        return Err(not_valid(format!("no label can have {bad:?} there")).fix("correct it"));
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
