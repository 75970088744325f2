//! The page of fields, from the CRDs that the modules declare.

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition as Crd, JSONSchemaProps as Schema, JSONSchemaPropsOrArray,
    JSONSchemaPropsOrBool,
};
use lanyard_runtime::module::Module;

use super::{codes, sentences, table};

pub fn page() -> Vec<String> {
    let mut kinds: BTreeMap<String, (Crd, Vec<&Module>)> = BTreeMap::new();
    for module in lanyard_modules::ALL.all {
        for crd in
            module.declarations.iter().flat_map(|declaration| declaration.crds).map(|crd| crd())
        {
            kinds.entry(crd.spec.names.kind.clone()).or_insert((crd, vec![])).1.push(module);
        }
    }
    let index = kinds.iter().map(|(kind, (crd, modules))| {
        let served = crd.spec.versions.iter().filter(|version| version.served);
        let versions = codes(served.map(|version| format!("{}/{}", crd.spec.group, version.name)));
        [
            format!("[{kind}](#{})", kind.to_lowercase()),
            versions,
            crd.spec.scope.clone(),
            codes(modules),
        ]
    });
    let mut blocks = vec![
        "# Fields".to_owned(),
        "The fields of each kind in its stored version. `[]` stands for each item of a list, and `.*` \
         for each\nvalue of a map. A required field is required where its parent is present."
            .to_owned(),
        table(["Kind", "Versions", "Scope", "Modules"], index),
    ];
    let mut walk = Walk::default();
    for (kind, (crd, _)) in &kinds {
        let stored = crd.spec.versions.iter().find(|version| version.storage).unwrap();
        let schema = stored.schema.as_ref().unwrap().open_api_v3_schema.as_ref().unwrap();
        walk.fields(kind, "", schema);
        blocks.push(format!("## {kind}"));
        blocks.extend(schema.description.clone());
        blocks.push(table(["Field", "Type", "Meaning"], walk.rows.drain(..)));
    }
    blocks
}

#[derive(Default)]
struct Walk<'a> {
    rows: Vec<[String; 3]>,
    /// The objects that have been spelled out, each with where, so that none is twice.
    shown: Vec<(&'a BTreeMap<String, Schema>, String)>,
}

impl<'a> Walk<'a> {
    fn fields(&mut self, kind: &str, prefix: &str, parent: &'a Schema) {
        for (name, schema) in parent.properties.iter().flatten() {
            let path = format!("{prefix}{name}");
            let (mut type_, suffix, inner) = shape(schema);
            if parent.required.iter().flatten().any(|required| required == name) {
                type_ += ", required";
            }
            let mut meaning = vec![schema.description.clone().unwrap_or_default()];
            let choices = inner.enum_.iter().flatten().filter_map(|choice| choice.0.as_str());
            let choices = codes(choices.filter(|choice| !choice.is_empty()));
            meaning.extend((!choices.is_empty()).then(|| format!("One of {choices}")));
            let default =
                schema.default.as_ref().filter(|value| !value.0.is_null() && !value.0.is_object());
            meaning.extend(default.map(|value| format!("Default: `{}`", value.0)));

            let own = inner.properties.as_ref().filter(|_| well_known(inner).is_none());
            let twin = self.shown.iter().find(|(known, _)| Some(*known) == own);
            meaning.extend(twin.map(|(_, place)| format!("Its fields are those of {place}")));
            let unseen = own.filter(|_| twin.is_none());
            self.rows.push([format!("`{path}`"), type_, sentences(meaning)]);
            if let Some(own) = unseen {
                self.shown.push((own, format!("[{kind}](#{}) `{path}`", kind.to_lowercase())));
                self.fields(kind, &format!("{path}{suffix}."), inner);
            }
        }
    }
}

/// A field's type, the way into its lists and maps, and the schema of what is in them.
fn shape(schema: &Schema) -> (String, String, &Schema) {
    let (container, step, member) = match (&schema.items, &schema.additional_properties) {
        (Some(JSONSchemaPropsOrArray::Schema(item)), _) => ("list", "[]", item),
        (_, Some(JSONSchemaPropsOrBool::Schema(value))) => ("map", ".*", value),
        _ => {
            let type_ = match schema.type_.as_deref() {
                _ if schema.x_kubernetes_int_or_string == Some(true) => "integer or string",
                _ if schema.format.as_deref() == Some("date-time") => "time",
                type_ => well_known(schema).or(type_).unwrap_or("any"),
            };
            return (type_.to_owned(), String::new(), schema);
        }
    };
    let (type_, suffix, inner) = shape(member);
    (format!("{container} of {type_}"), format!("{step}{suffix}"), inner)
}

/// The name of an object that Kubernetes itself documents.
fn well_known(schema: &Schema) -> Option<&'static str> {
    match Vec::from_iter(schema.properties.as_ref()?.keys().map(String::as_str))[..] {
        ["matchExpressions", "matchLabels"] => Some("LabelSelector"),
        ["key", "operator", "values"] => Some("LabelSelectorRequirement"),
        _ => None,
    }
}
