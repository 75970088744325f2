//! The kinds that Lanyard serves, by the names that kubectl takes.

use std::str::FromStr;
use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::core::ApiResource;
use lanyard_authority::inspect::ExplainedKind;
use lanyard_modules::ALL;
use lanyard_runtime::module::Module;

use crate::inspectors;

/// Each CRD, once for every module that installs it. Making one takes a while.
static CRDS: LazyLock<Vec<(&Module, Crd)>> = LazyLock::new(|| {
    let of_module = |module: &'static Module| {
        let makers = module.declarations.iter().flat_map(|declaration| declaration.crds);
        makers.map(move |make| (module, make()))
    };
    ALL.all.iter().copied().flat_map(of_module).collect()
});

/// `KIND/NAME`, of a kind that Lanyard serves.
#[derive(Clone, Debug, PartialEq)]
pub struct ObjectName {
    pub(crate) kind: ApiResource,
    pub(crate) name: String,
}

/// Every kind that some module explains.
pub fn explained() -> Vec<ExplainedKind> {
    inspectors::hub_only().iter().flat_map(|inspector| inspector.explained_kinds()).collect()
}

/// The modules that install `kind`.
pub fn modules_of(kind: &ApiResource) -> Vec<&'static Module> {
    CRDS.iter().filter(|(_, crd)| defines(crd, kind)).map(|(module, _)| *module).collect()
}

fn defines(crd: &Crd, kind: &ApiResource) -> bool {
    crd.spec.group == kind.group && crd.spec.names.kind == kind.kind
}

fn is_called(crd: &Crd, word: &str) -> bool {
    let bare = word.strip_suffix(&format!(".{}", crd.spec.group)).unwrap_or(word);
    let names = &crd.spec.names;
    let mut spellings =
        [&names.kind, &names.plural].into_iter().chain(names.short_names.iter().flatten());
    spellings.any(|spelling| spelling.eq_ignore_ascii_case(bare))
}

impl FromStr for ObjectName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('/').filter(|(_, name)| !name.is_empty());
        let (word, name) = parts.ok_or("write it as KIND/NAME, such as syncedsecret/db")?;
        let crd = CRDS.iter().map(|(_, crd)| crd).find(|crd| is_called(crd, &word.to_lowercase()));
        let known = Vec::from_iter(explained().into_iter().map(|kind| kind.resource));
        match crd.and_then(|crd| known.iter().find(|kind| defines(crd, kind))) {
            Some(kind) => Ok(Self { kind: kind.clone(), name: name.to_owned() }),
            None => {
                let names = Vec::from_iter(known.into_iter().map(|kind| kind.kind));
                Err(format!("Lanyard serves {}", names.join(", ")))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_with_a_crd_can_be_explained_by_any_of_its_names() {
        for (_, crd) in CRDS.iter() {
            let names = &crd.spec.names;
            for word in
                [&names.kind, &names.plural, &format!("{}.{}", names.plural, crd.spec.group)]
            {
                let object: ObjectName = format!("{word}/a").parse().unwrap();
                assert_eq!((&object.kind.kind, &object.kind.plural), (&names.kind, &names.plural));
            }
        }
        assert_eq!("opi/a".parse::<ObjectName>().unwrap().kind.kind, "OnePasswordItem");
        let refusal = "pod/a".parse::<ObjectName>().unwrap_err();
        assert!(refusal.starts_with("Lanyard serves SyncedSecret, "), "{refusal}");
    }
}
