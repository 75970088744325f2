//! Under which identity a package's reference is read. No I/O: the operator and `lanyard explain`
//! both decide here.

use kube::core::ApiResource;
use lanyard_runtime::{Blocked, CacheUnavailable, Problem, Reason, Scope};

use crate::delegates::permit_account;
use crate::injectable::INJECTABLE_KINDS;
use crate::{Coverage, Party};

/// The object whose spec holds a reference.
#[derive(Clone, Debug)]
pub struct Referrer<'a> {
    /// Its kind and namespace.
    pub party: Party<'a>,
    /// The ServiceAccount that it names; empty for none.
    pub delegate: &'a str,
}

/// What a reference points at.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// The kind of the objects to read.
    pub kind: &'a ApiResource,
    /// Where they are, which may be the referrer's own namespace.
    pub namespace: &'a str,
    /// One object, or with `None` those that a selector chooses.
    pub name: Option<&'a str>,
}

/// How a reference that is not refused outright is read.
#[derive(Clone, Debug, PartialEq)]
pub enum ReadAs {
    /// As the operator, which may see this much.
    Operator(Coverage),
    /// As the delegate. If the API server refuses that, this is the answer.
    Delegate(Problem),
}

impl Target<'_> {
    /// The end of a reference that a grant must name.
    pub fn party(&self) -> Party<'_> {
        Party::of_kind(self.kind, self.namespace)
    }

    /// The verb that a delegate needs.
    pub fn verb(&self) -> &'static str {
        if self.name.is_some() { "get" } else { "list" }
    }

    /// The kind as `--injectable-kinds` spells it.
    pub fn qualified(&self) -> String {
        qualified(self.kind)
    }
}

/// Decides, given what the grants in the target's namespace cover.
pub fn decide(
    scope: &Scope,
    from: &Referrer,
    to: Target,
    coverage: Result<Coverage, CacheUnavailable>,
) -> Result<ReadAs, Blocked> {
    let refuse = |message: String| Problem::new(Reason::RefNotPermitted, message);
    let kind = to.qualified();
    if kind == "secrets" {
        return Err(refuse("a package never reads a Secret; use a SyncedSecret".into()).into());
    }
    let granted = coverage
        .map_err(Blocked::from)
        .and_then(|coverage| Ok(coverage.permit(&from.party, &to.party(), to.name)?));
    let refusal = match granted {
        Ok(coverage) if is_injectable(scope, to.kind) => return Ok(ReadAs::Operator(coverage)),
        Ok(_) => refuse(format!("{kind} is not among the operator's --injectable-kinds")),
        Err(Blocked::By(refusal)) => refusal,
        Err(Blocked::Waiting) => return Err(Blocked::Waiting),
    };
    let right = format!("{} {kind} in namespace {}", to.verb(), to.namespace);
    let or = |other_way: String| match refusal.reason {
        Reason::RefNotPermitted => refuse(format!("{refusal}; or {other_way}")),
        _ => refusal.clone(),
    };
    if from.delegate.is_empty() {
        return Err(or(format!("set serviceAccountName to a delegate that may {right}")).into());
    }
    permit_account(scope, from.delegate)?;
    Ok(ReadAs::Delegate(or(format!("let ServiceAccount {} {right}", from.delegate))))
}

/// Whether the operator itself may read objects of `kind` for a package.
pub fn is_injectable(scope: &Scope, kind: &ApiResource) -> bool {
    scope.items(&INJECTABLE_KINDS.flag).contains(&qualified(kind))
        || (kind.group == lanyard_api::porch::GROUP && kind.plural == "repositories")
}

fn qualified(kind: &ApiResource) -> String {
    format!("{}.{}", kind.plural, kind.group).trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{ConfigMap, LimitRange, Secret};
    use lanyard_api::porch::PackageVariant;

    use super::*;

    #[test]
    fn a_delegate_is_asked_only_where_the_operator_may_not_read() {
        let [maps, limits, secrets] = [
            ApiResource::erase::<ConfigMap>(&()),
            ApiResource::erase::<LimitRange>(&()),
            ApiResource::erase::<Secret>(&()),
        ];
        let (all, none) = (Coverage::All, Coverage::Named([].into()));
        let cases = [
            (&maps, &all, "lanyard-delegate", "operator"),
            (&maps, &none, "lanyard-delegate", "delegate"),
            (&maps, &none, "", "refused"),
            (&maps, &none, "default", "refused"),
            (&limits, &all, "lanyard-delegate", "delegate"),
            (&limits, &all, "", "refused"),
            (&secrets, &all, "lanyard-delegate", "refused"),
        ];
        for (kind, coverage, delegate, expected) in cases {
            let from = Referrer { party: Party::of::<PackageVariant>("team-a"), delegate };
            let to = Target { kind, namespace: "fleet", name: Some("east") };
            let way = match decide(&Scope::default(), &from, to, Ok(coverage.clone())) {
                Ok(ReadAs::Operator(_)) => "operator",
                Ok(ReadAs::Delegate(_)) => "delegate",
                Err(_) => "refused",
            };
            assert_eq!(way, expected, "{} {coverage:?} {delegate:?}", kind.kind);
        }
    }
}
