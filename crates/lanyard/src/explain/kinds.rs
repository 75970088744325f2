//! The kinds that Lanyard serves, by the names that kubectl takes.

use std::str::FromStr;
use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::core::{ApiResource, GroupVersionKind};
use lanyard_runtime::scope::Module;

use crate::modules;

/// A kind that has a CRD of Lanyard's. Each variant is spelled as the kind is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Served {
    SyncedSecret,
    SecretSource,
    OnePasswordItem,
    DeliveryRecord,
    ReferenceGrant,
    ClusterProfile,
    Repository,
    PackageVariant,
    PackageVariantSet,
    Tenant,
    Identity,
    ResourceSlice,
    Renew,
}

/// `KIND/NAME`.
#[derive(Clone, Debug, PartialEq)]
pub struct Named {
    pub kind: Served,
    pub name: String,
}

impl Served {
    const ALL: [Self; 13] = {
        use Served::*;
        [
            SyncedSecret,
            SecretSource,
            OnePasswordItem,
            DeliveryRecord,
            ReferenceGrant,
            ClusterProfile,
            Repository,
            PackageVariant,
            PackageVariantSet,
            Tenant,
            Identity,
            ResourceSlice,
            Renew,
        ]
    };

    /// The modules that install it.
    pub fn modules(self) -> Vec<Module> {
        Module::ALL.into_iter().filter(|&module| crds(module).any(|crd| self.is(crd))).collect()
    }

    pub fn resource(self) -> ApiResource {
        let spec = self.crd().spec;
        let version = spec.versions.iter().find(|it| it.storage).map_or("", |it| &it.name);
        ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(&spec.group, version, &spec.names.kind),
            &spec.names.plural,
        )
    }

    fn crd(self) -> Crd {
        Module::ALL.into_iter().flat_map(crds).find(|crd| self.is(crd)).cloned().unwrap_or_default()
    }

    fn is(self, crd: &Crd) -> bool {
        crd.spec.names.kind == format!("{self:?}")
    }

    fn of(crd: &Crd) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.is(crd))
    }
}

/// Making a CRD takes a while, so each is made once.
fn crds(module: Module) -> impl Iterator<Item = &'static Crd> {
    static ALL: LazyLock<Vec<(Module, Crd)>> = LazyLock::new(|| {
        let makers = |module| {
            modules::declarations(module)
                .iter()
                .flat_map(|it| it.crds)
                .map(move |crd| (module, crd()))
        };
        Module::ALL.into_iter().flat_map(makers).collect()
    });
    ALL.iter().filter(move |it| it.0 == module).map(|it| &it.1)
}

impl FromStr for Named {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('/').filter(|(_, name)| !name.is_empty());
        let (kind, name) = parts.ok_or("write it as KIND/NAME, such as syncedsecret/db")?;
        let kind = kind.to_lowercase();
        let answers = |crd: &&Crd| {
            let (names, bare) = (
                &crd.spec.names,
                kind.strip_suffix(&format!(".{}", crd.spec.group)).unwrap_or(&kind),
            );
            [&names.kind, &names.plural]
                .into_iter()
                .chain(names.short_names.iter().flatten())
                .any(|it| it.eq_ignore_ascii_case(bare))
        };
        let found = Module::ALL.into_iter().flat_map(crds).find(answers).and_then(Served::of);
        let known =
            || format!("Lanyard serves {}", Served::ALL.map(|it| format!("{it:?}")).join(", "));
        Ok(Self { kind: found.ok_or_else(known)?, name: name.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_with_a_crd_can_be_explained_by_any_of_its_names() {
        for crd in Module::ALL.into_iter().flat_map(crds) {
            let names = &crd.spec.names;
            for name in
                [&names.kind, &names.plural, &format!("{}.{}", names.plural, crd.spec.group)]
            {
                let named: Named = format!("{name}/a").parse().unwrap();
                assert_eq!(named.kind.resource().kind, names.kind);
            }
        }
        assert_eq!("opi/a".parse::<Named>().unwrap().kind, Served::OnePasswordItem);
        assert!("pod/a".parse::<Named>().unwrap_err().starts_with("Lanyard serves SyncedSecret, "));
    }
}
