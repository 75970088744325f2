//! Which fields an installed CRD would silently drop. No I/O.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition as Crd, CustomResourceDefinitionVersion as Version,
    JSONSchemaProps as Schema, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use lanyard_runtime::text::distinct;

/// The paths, such as `spec.injectors[].namespace`, that `wanted` defines and `installed` prunes.
///
/// A field stands for all that is below it. Where the two serve no version in common, every field
/// at the root is missing.
pub fn missing_fields(wanted: &Crd, installed: &Crd) -> Vec<String> {
    let nothing = Schema::default();
    let mut missing = Vec::new();
    let mut compare = |ours: &Version, theirs: Option<&Version>| {
        let [ours, theirs] =
            [Some(ours), theirs].map(|version| version.and_then(root).unwrap_or(&nothing));
        collect(ours, theirs, "", &mut missing);
    };
    let stored = installed.spec.versions.iter().find(|version| version.storage);
    let converts = installed
        .spec
        .conversion
        .as_ref()
        .is_some_and(|conversion| conversion.strategy == "Webhook");
    let mut common = false;
    for ours in served(wanted) {
        let Some(theirs) = served(installed).find(|version| version.name == ours.name) else {
            continue;
        };
        common = true;
        compare(ours, Some(theirs));
        // An object is pruned again as it is stored, unless a webhook reshapes it first.
        if !converts {
            compare(ours, stored);
        }
    }
    if !common {
        served(wanted).for_each(|ours| compare(ours, None));
    }
    distinct(missing)
}

fn served(crd: &Crd) -> impl Iterator<Item = &Version> {
    crd.spec.versions.iter().filter(|version| version.served)
}

fn root(version: &Version) -> Option<&Schema> {
    version.schema.as_ref()?.open_api_v3_schema.as_ref()
}

fn collect(wanted: &Schema, installed: &Schema, path: &str, missing: &mut Vec<String>) {
    if let (Some(wanted), Some(installed)) = (items(wanted), items(installed)) {
        collect(wanted, installed, &format!("{path}[]"), missing);
    }
    let named = wanted.properties.iter().flatten().map(|(name, field)| (name.as_str(), field));
    for (name, field) in named.chain(values(wanted).map(|field| ("*", field))) {
        if path.is_empty() && ["apiVersion", "kind", "metadata"].contains(&name) {
            continue;
        }
        let path = if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        match installed
            .properties
            .as_ref()
            .and_then(|fields| fields.get(name))
            .or(values(installed))
        {
            Some(found) => collect(field, found, &path, missing),
            None if installed.x_kubernetes_preserve_unknown_fields == Some(true) => {}
            None => missing.push(path),
        }
    }
}

fn items(list: &Schema) -> Option<&Schema> {
    match list.items.as_ref()? {
        JSONSchemaPropsOrArray::Schema(schema) => Some(schema),
        JSONSchemaPropsOrArray::Schemas(_) => None,
    }
}

fn values(map: &Schema) -> Option<&Schema> {
    match map.additional_properties.as_ref()? {
        JSONSchemaPropsOrBool::Schema(schema) => Some(schema),
        JSONSchemaPropsOrBool::Bool(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crds;
    use crate::testing::ALL;

    /// Each version is its name, whether it is served, and the schema of `spec`. The first is stored.
    fn crd(versions: &[(&str, bool, &str)]) -> Crd {
        let mut crd = Crd::default();
        for (index, (name, served, spec)) in versions.iter().enumerate() {
            let text = format!(
                "{{name: {name}, served: {served}, storage: {}, \
                 schema: {{openAPIV3Schema: {{properties: {{spec: {spec}}}}}}}}}",
                index == 0
            );
            crd.spec.versions.push(serde_saphyr::from_str(&text).unwrap());
        }
        crd
    }

    #[test]
    fn the_topmost_missing_fields_are_named() {
        let nested = "{properties: {a: {properties: {b: {}}}}}";
        let map = "{additionalProperties: {}}";
        let cases: [(&str, &str, &[&str]); 9] = [
            (nested, nested, &[]),
            ("{}", nested, &[]),
            (nested, "{}", &["spec.a"]),
            (nested, "{properties: {a: {}}}", &["spec.a.b"]),
            (nested, "{x-kubernetes-preserve-unknown-fields: true}", &[]),
            (
                nested,
                "{x-kubernetes-preserve-unknown-fields: true, properties: {a: {}}}",
                &["spec.a.b"],
            ),
            (nested, map, &["spec.a.b"]),
            (map, nested, &["spec.*"]),
            ("{items: {properties: {a: {}, b: {}}}}", "{items: {}}", &["spec[].a", "spec[].b"]),
        ];
        for (wanted, installed, expected) in cases {
            let found =
                missing_fields(&crd(&[("v1", true, wanted)]), &crd(&[("v1", true, installed)]));
            assert_eq!(found, expected, "{wanted} in {installed}");
        }
    }

    #[test]
    fn only_the_versions_that_are_used_or_stored_count() {
        let full = "{properties: {a: {}}}";
        let wanted = crd(&[("v2", true, full), ("v3", true, full)]);
        let cases: [(&[_], &[&str]); 4] = [
            (&[("v2", true, full), ("v1", false, "{}")], &[]),
            (&[("v1", false, "{}"), ("v2", true, full)], &["spec.a"]),
            (&[("v2", true, full), ("v3", true, "{}")], &["spec.a"]),
            (&[("v1", true, full), ("v2", false, full)], &["spec"]),
        ];
        for (installed, expected) in cases {
            assert_eq!(missing_fields(&wanted, &crd(installed)), expected, "{installed:?}");
        }
    }

    #[test]
    fn our_own_crds_drop_nothing() {
        for module in ALL.all {
            for crd in crds::wanted(module.declarations, &[]) {
                assert_eq!(missing_fields(&crd, &crd), [""; 0], "{:?}", crd.metadata.name);
            }
        }
    }
}
