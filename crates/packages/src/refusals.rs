//! Which reference a problem is about, for `status.refusedReference`. No I/O.

use kube::core::ApiResource;
use lanyard_api::porch::RefusedReference;
use lanyard_runtime::{Blocked, Problem, Reason};

/// The reads that were refused during one reconcile of one object.
#[derive(Default)]
pub struct Refusals(Vec<(RefusedReference, Problem)>);

impl Refusals {
    /// Records `result` if it refuses to read `name`, or a selection, in `namespace`.
    pub fn record<T>(
        &mut self,
        kind: &ApiResource,
        namespace: &str,
        name: Option<&str>,
        result: &Result<T, Blocked>,
    ) {
        if let Err(Blocked::By(problem)) = result
            && matches!(problem.reason, Reason::RefNotPermitted | Reason::NamespaceNotWatched)
        {
            let reference = RefusedReference {
                group: kind.group.clone(),
                kind: kind.kind.clone(),
                namespace: namespace.to_owned(),
                name: name.map(str::to_owned),
            };
            self.0.push((reference, problem.clone()));
        }
    }

    /// The reference whose refusal `problem` is, whatever subject it has been given since.
    pub fn behind(&self, problem: &Problem) -> Option<RefusedReference> {
        let is_same =
            |known: &Problem| (known.reason, known.cause()) == (problem.reason, problem.cause());
        self.0.iter().find(|(_, known)| is_same(known)).map(|(reference, _)| reference.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::references::repositories;

    #[test]
    fn only_a_refused_read_names_its_reference() {
        let no_grant =
            |name: &str| Problem::new(Reason::RefNotPermitted, format!("no grant for {name}"));
        let outage = Problem::new(Reason::ApiError, "no answer");
        let mut refusals = Refusals::default();
        for (name, problem) in [("a", no_grant("a")), ("b", no_grant("b")), ("c", outage.clone())] {
            refusals.record::<()>(&repositories(), "fleet", Some(name), &Err(problem.into()));
        }
        let found = refusals.behind(&no_grant("b").about("upstream")).unwrap();
        assert_eq!(
            (&*found.kind, &*found.namespace, found.name.as_deref()),
            ("Repository", "fleet", Some("b"))
        );
        assert_eq!(refusals.behind(&outage), None);
        assert_eq!(refusals.behind(&Problem::new(Reason::RefNotPermitted, "no push")), None);
    }
}
