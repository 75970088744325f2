//! Whether an instance would get in the way of the others on its hub. No I/O.

use lanyard_runtime::Scope;
use lanyard_runtime::scope::Namespaces;

use super::owner::Instance;
use super::plan::Refusal;
use super::wanted::commas;

/// Another instance.
#[derive(Debug)]
pub struct Neighbour {
    /// Its name and namespace.
    pub instance: Instance,
    /// What it watches, if its ServiceAccount says.
    pub watch: Option<Namespaces>,
    /// Its inventory namespaces.
    pub inventory: Vec<String>,
}

impl Neighbour {
    /// Refuses a list, on either side, that would let one read the other's cluster credentials.
    pub fn check(&self, scope: &Scope) -> Result<(), Refusal> {
        let Instance { name, namespace } = &self.instance;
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
        let watched = self.watch.iter().flat_map(Namespaces::listed);
        if watched.chain(&self.inventory).any(|it| *it == scope.namespace) {
            return Err(Refusal(format!(
                "instance {name} reads namespace {}, and so could read the cluster credentials \
                 kept there; choose another --namespace",
                scope.namespace
            )));
        }
        Ok(())
    }

    /// A warning, if both would watch a namespace.
    pub fn overlap(&self, scope: &Scope) -> Option<String> {
        let shared = match (&scope.watch, self.watch.as_ref()?) {
            (Namespaces::All, Namespaces::All) => "every namespace".to_owned(),
            (Namespaces::All, listed) => commas(listed.listed()),
            (listed, other) => commas(listed.listed().filter(|it| other.contains(it))),
        };
        let name = &self.instance.name;
        (!shared.is_empty()).then(|| {
            format!(
                "instance {name} also watches {shared}, so the two will overwrite each other's \
                 status there; give them separate --watch-namespaces"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn neighbour(watch: &[&str]) -> Neighbour {
        let instance = Instance { name: "other".into(), namespace: "other-system".into() };
        Neighbour { instance, watch: Some(Namespaces::or_all(watch)), inventory: Vec::new() }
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
                warning.as_ref().and_then(|it| it.split_once("watches ")?.1.split_once(", so"));
            assert_eq!(named.map(|(list, _)| list), shared, "{ours:?} and {theirs:?}");
        }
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
