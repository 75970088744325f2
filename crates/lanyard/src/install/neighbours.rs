//! Whether an instance would get in the way of the others on its hub. No I/O.

use std::collections::BTreeSet;

use lanyard_runtime::Scope;
use lanyard_runtime::scope::{Module, Namespaces};

use super::plan::Refusal;
use super::wanted::commas;

/// Another instance.
#[derive(Debug)]
pub struct Neighbour(pub Scope);

impl Neighbour {
    /// Where it acts on PackageVariants, if it runs packages.
    pub fn serves_variants(&self) -> Option<&Namespaces> {
        self.0.modules.contains(&Module::Packages).then_some(&self.0.watch)
    }

    /// Refuses a list, on either side, that would let one read the other's cluster credentials.
    pub fn check(&self, scope: &Scope) -> Result<(), Refusal> {
        let Scope { name, namespace, watch, inventory, .. } = &self.0;
        // The plan refuses a shared namespace, with the fix for that.
        if *namespace == scope.namespace {
            return Ok(());
        }
        if scope.watch.listed().chain(&scope.inventory).any(|it| it == namespace) {
            return Err(Refusal(format!(
                "namespace {namespace} holds the cluster credentials of instance {name}; leave it \
                 out of --watch-namespaces and --inventory-namespaces"
            )));
        }
        if watch.listed().chain(inventory).any(|it| *it == scope.namespace) {
            return Err(Refusal(format!(
                "instance {name} reads namespace {}, and so could read the cluster credentials \
                 kept there; choose another --namespace",
                scope.namespace
            )));
        }
        Ok(())
    }

    /// The cause and the fix, if both would run one module in one namespace.
    pub fn overlap(&self, scope: &Scope) -> Option<String> {
        let modules = self.common_modules(scope);
        let written =
            if modules.contains(&Module::Packages) { "status and drafts" } else { "status" };
        let shared = match self.common_namespaces(scope) {
            Namespaces::All => "every namespace".to_owned(),
            Namespaces::Only(names) => commas(names),
        };
        let name = &self.0.name;
        (!modules.is_empty() && !shared.is_empty()).then(|| {
            format!(
                "instance {name} also watches {shared}, and two instances overwrite each other's \
                 {written} there; give them separate --watch-namespaces"
            )
        })
    }

    /// Whether `wanted` shares a module or a namespace with it that `installed` does not.
    pub fn overlap_grows(&self, installed: Option<&Scope>, wanted: &Scope) -> bool {
        !installed.is_some_and(|installed| {
            installed.modules.is_superset(&self.common_modules(wanted))
                && installed.watch.covers(&self.common_namespaces(wanted))
        })
    }

    /// The access module does nothing in watched namespaces.
    fn common_modules(&self, scope: &Scope) -> BTreeSet<Module> {
        let both = self.0.modules.intersection(&scope.modules).copied();
        both.filter(|module| *module != Module::Access).collect()
    }

    fn common_namespaces(&self, scope: &Scope) -> Namespaces {
        match (&scope.watch, &self.0.watch) {
            (Namespaces::All, other) => other.clone(),
            (listed, other) => {
                Namespaces::Only(listed.listed().filter(|it| other.contains(it)).cloned().collect())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn neighbour(watch: &[&str]) -> Neighbour {
        let (name, namespace) = ("other".into(), "other-system".into());
        Neighbour(Scope { name, namespace, inventory: [].into(), ..watching(watch) })
    }

    fn watching(namespaces: &[&str]) -> Scope {
        Scope { watch: Namespaces::or_all(namespaces), ..Scope::default() }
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
            let named =
                warning.as_ref().and_then(|it| it.split_once("watches ")?.1.split_once(", and"));
            assert_eq!(named.map(|(list, _)| list), shared, "{ours:?} and {theirs:?}");
        }
    }

    #[test]
    fn only_a_module_that_both_run_overlaps() {
        let scope = Scope {
            modules: [Module::Secrets, Module::Packages, Module::Access].into(),
            ..watching(&[])
        };
        let cases = [
            (Module::PeeringProvider, None),
            (Module::Access, None),
            (Module::Secrets, Some("status")),
            (Module::Packages, Some("status and drafts")),
        ];
        for (module, written) in cases {
            let other = Neighbour(Scope { modules: [module].into(), ..neighbour(&[]).0 });
            let warning = other.overlap(&scope);
            let named =
                warning.as_ref().and_then(|it| it.split_once("other's ")?.1.split_once(" there"));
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
            let found = other.overlap_grows(Some(&watching(before)), &watching(after));
            assert_eq!(found, grows, "{before:?} to {after:?}");
        }
        let access = Scope { modules: [Module::Access].into(), ..watching(&["a"]) };
        assert!(other.overlap_grows(Some(&access), &watching(&["a"])));
        assert!(other.overlap_grows(None, &watching(&["a"])));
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
