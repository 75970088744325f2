//! Whether an instance would get in the way of the others on its hub. No I/O.

use k8s_openapi::api::core::v1::Namespace;
use lanyard_runtime::module::{Module, Modules};
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::text::commas;
use lanyard_runtime::{Problem, Reason, Scope};

/// Another instance on the same hub.
pub struct Neighbour<'a> {
    /// All the modules that there are.
    pub modules: &'a Modules,
    /// What that instance runs, and where.
    pub scope: &'a Scope,
}

impl Neighbour<'_> {
    /// Refuses a list, on either side, that would let one read the other's cluster credentials.
    pub fn check(&self, scope: &Scope) -> Result<(), Problem> {
        let Scope { name, namespace, watch, inventory, .. } = self.scope;
        // The plan refuses a shared namespace, with the fix for that.
        if *namespace == scope.namespace {
            return Ok(());
        }
        if scope.watch.listed().chain(&scope.inventory).any(|listed| listed == namespace) {
            return Err(conflict(format!(
                "namespace {namespace} holds the cluster credentials of instance {name}"
            ))
            .fix("leave it out of --watch-namespaces and --inventory-namespaces"));
        }
        if watch.listed().chain(inventory).any(|listed| *listed == scope.namespace) {
            let cause = format!(
                "instance {name} reads namespace {}, and so could read the cluster credentials kept there",
                scope.namespace
            );
            return Err(conflict(cause).fix("choose another --namespace"));
        }
        Ok(())
    }

    /// [`Neighbour::overlap_among`] no known namespaces, so a selector meets no watch list.
    pub fn overlap(&self, scope: &Scope) -> Option<Problem> {
        self.overlap_among(scope, &[])
    }

    /// The cause and the fix, if both would run one module in one namespace. A selector is held
    /// against a watch list by the labels that the hub's `namespaces` have now, and against another
    /// selector by any that they could have.
    pub fn overlap_among(&self, scope: &Scope, namespaces: &[Namespace]) -> Option<Problem> {
        // The longest description includes the others.
        let written = self.common_modules(scope).into_iter().filter_map(|module| module.writes);
        let written = written.max_by_key(|what| what.len())?;
        let selectors = [self.scope, scope].into_iter().filter_map(Scope::watch_selector);
        let selectors = Vec::from_iter(selectors.map(|selector| selector.to_string())).join(",");
        let separate = "give them separate --watch-namespaces";
        let (shared, fix) = match self.common_namespaces(scope, namespaces) {
            Namespaces::All if selectors.is_empty() => ("every namespace".to_owned(), separate),
            Namespaces::Only(names) if selectors.is_empty() => (commas(names), separate),
            Namespaces::All => (
                format!("any namespace that matches {selectors}"),
                "give each a --watch-selector that excludes the other's, such as shard=a and shard=b",
            ),
            Namespaces::Only(names) => {
                (commas(names), "take that off the watch list, or change its labels")
            }
        };
        let name = &self.scope.name;
        let cause = format!(
            "instance {name} also watches {shared}, and two instances overwrite each other's {written} there"
        );
        (!shared.is_empty()).then(|| conflict(cause).fix(fix))
    }

    /// Whether `wanted` shares a module or a namespace with it that `installed` does not.
    pub fn overlap_grows(
        &self,
        installed: Option<&Scope>,
        wanted: &Scope,
        namespaces: &[Namespace],
    ) -> bool {
        !installed.is_some_and(|installed| {
            let selector = installed.watch_selector();
            let keeps_selector = selector.is_some() && selector == wanted.watch_selector();
            let common = self.common_namespaces(wanted, namespaces);
            self.common_modules(wanted).iter().all(|module| installed.runs(module))
                && (keeps_selector || installed.served(namespaces).covers(&common))
        })
    }

    /// The modules that both run, and that write in watched namespaces.
    fn common_modules(&self, scope: &Scope) -> Vec<&'static Module> {
        let mut modules = self.modules.of(self.scope);
        modules.retain(|module| scope.runs(module) && module.writes.is_some());
        modules
    }

    /// For two instances without a watch list this is all, or with selectors that exclude each
    /// other, none.
    fn common_namespaces(&self, scope: &Scope, namespaces: &[Namespace]) -> Namespaces {
        if scope.watch == Namespaces::All && self.scope.watch == Namespaces::All {
            let selectors = scope.watch_selector().zip(self.scope.watch_selector());
            let are_apart = selectors.is_some_and(|(ours, theirs)| ours.excludes(&theirs));
            return if are_apart { Namespaces::Only([].into()) } else { Namespaces::All };
        }
        match (scope.served(namespaces), self.scope.served(namespaces)) {
            (Namespaces::All, other) => other,
            (listed, other) => Namespaces::Only(
                listed.listed().filter(|name| other.contains(name)).cloned().collect(),
            ),
        }
    }
}

fn conflict(cause: String) -> Problem {
    Problem::new(Reason::NameConflict, cause)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ALL, watching};

    fn neighbour(watch: &[&str]) -> Neighbour<'static> {
        let (name, namespace) = ("other".into(), "other-system".into());
        with(Scope { name, namespace, inventory: [].into(), ..watching(watch) })
    }

    fn with(scope: Scope) -> Neighbour<'static> {
        Neighbour { modules: &ALL, scope: Box::leak(Box::new(scope)) }
    }

    #[test]
    fn an_overlap_is_named() {
        let cases: [(&[&str], &[&str], _); 5] = [
            (&["a"], &["b"], None),
            (&["a", "b"], &["b", "c"], Some("b")),
            (&["a"], &[], Some("a")),
            (&[], &["b", "c"], Some("b,c")),
            (&[], &[], Some("every namespace")),
        ];
        for (ours, theirs, shared) in cases {
            let warning = neighbour(theirs).overlap(&watching(ours));
            let named = warning
                .as_ref()
                .and_then(|problem| problem.cause().split_once("watches ")?.1.split_once(", and"));
            assert_eq!(named.map(|(list, _)| list), shared, "{ours:?} and {theirs:?}");
        }
    }

    #[test]
    fn only_a_module_that_both_run_overlaps() {
        let scope = Scope { modules: ["secrets", "packages", "access"].into(), ..watching(&[]) };
        let cases = [
            ("peering-provider", None),
            ("access", None),
            ("secrets", Some("status")),
            ("packages", Some("status and drafts")),
        ];
        for (module, written) in cases {
            let other = with(Scope { modules: [module].into(), ..neighbour(&[]).scope.clone() });
            let warning = other.overlap(&scope);
            let named = warning
                .as_ref()
                .and_then(|problem| problem.cause().split_once("other's ")?.1.split_once(" there"));
            assert_eq!(named.map(|(what, _)| what), written, "{module}");
        }
    }

    #[test]
    fn an_overlap_may_stay_or_shrink_but_not_grow() {
        let cases: [(&[&str], &[&str], bool); 5] = [
            (&[], &["a"], false),
            (&["a"], &["a"], false),
            (&["a"], &["a", "c"], false),
            (&["a"], &["a", "b"], true),
            (&["a"], &[], true),
        ];
        let other = neighbour(&["a", "b"]);
        for (before, after, grows) in cases {
            let found = other.overlap_grows(Some(&watching(before)), &watching(after), &[]);
            assert_eq!(found, grows, "{before:?} to {after:?}");
        }
        let access = Scope { modules: ["access"].into(), ..watching(&["a"]) };
        assert!(other.overlap_grows(Some(&access), &watching(&["a"]), &[]));
        assert!(other.overlap_grows(None, &watching(&["a"]), &[]));
    }

    #[test]
    fn a_selector_overlaps_unless_it_excludes_the_other_or_matches_nothing_on_its_list() {
        let mut metadata = lanyard_runtime::Key::cluster_scoped("one").metadata();
        metadata.labels = Some([("shard".into(), "a".into())].into());
        let namespaces = [Namespace { metadata, ..Default::default() }];
        let ours = crate::testing::scope("--watch-selector=shard=a");
        let cases = [
            ("--watch-selector=shard=b", None),
            ("--watch-selector=team", Some("any namespace that matches team,shard=a")),
            ("", Some("any namespace that matches shard=a")),
            ("--watch-namespaces=two", None),
            ("--watch-namespaces=one,two", Some("one")),
        ];
        for (line, shared) in cases {
            let other = with(crate::testing::scope(line));
            let warning = other.overlap_among(&ours, &namespaces);
            let named = warning
                .as_ref()
                .and_then(|problem| problem.cause().split_once("watches ")?.1.split_once(", and"));
            assert_eq!(named.map(|(list, _)| list), shared, "{line}");
            assert!(!other.overlap_grows(Some(&ours), &ours, &namespaces), "{line}");
        }
        let other = with(crate::testing::scope("--watch-selector=shard=b"));
        assert!(other.overlap_grows(Some(&ours), &watching(&[]), &namespaces));
    }

    #[test]
    fn neither_may_list_the_others_own_namespace() {
        let shared_inventory =
            Scope { inventory: ["other-system".into()].into(), ..watching(&["a"]) };
        assert!(neighbour(&["b"]).check(&shared_inventory).is_err());
        assert!(neighbour(&["b"]).check(&watching(&["other-system"])).is_err());
        assert!(neighbour(&["lanyard-system"]).check(&watching(&["a"])).is_err());
        assert!(neighbour(&[]).check(&watching(&[])).is_ok());
    }
}
