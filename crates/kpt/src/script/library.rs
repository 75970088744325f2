//! The modules that a script can load. None of them reaches outside the process.

use anyhow::anyhow;
use starlark::environment::{FrozenModule, GlobalsBuilder};
use starlark::eval::FileLoader;
use starlark::starlark_module;
use starlark::values::dict::DictRef;
use starlark::values::{Heap, Value};

use super::values;
use crate::yaml::{self, Node};

pub struct Library;

impl FileLoader for Library {
    fn load(&self, path: &str) -> starlark::Result<FrozenModule> {
        let mut globals = GlobalsBuilder::new();
        match path {
            "krmfn.star" => globals.namespace("krmfn", krmfn_members),
            "encoding/json.star" => globals.namespace("json", json_members),
            "encoding/yaml.star" => globals.namespace("yaml", yaml_members),
            _ => {
                return Err(starlark::Error::new_other(anyhow!(
                    "{path} cannot be loaded; there are only krmfn.star, encoding/json.star and \
                     encoding/yaml.star"
                )));
            }
        }
        Ok(FrozenModule::from_globals(&globals.build())?)
    }
}

#[starlark_module]
fn krmfn_members(builder: &mut GlobalsBuilder) {
    fn match_gvk(resource: Value, api_version: &str, kind: &str) -> anyhow::Result<bool> {
        Ok(has(resource, &["apiVersion"], api_version) && has(resource, &["kind"], kind))
    }

    fn match_name(resource: Value, name: &str) -> anyhow::Result<bool> {
        Ok(has(resource, &["metadata", "name"], name))
    }

    fn match_namespace(resource: Value, namespace: &str) -> anyhow::Result<bool> {
        Ok(has(resource, &["metadata", "namespace"], namespace))
    }
}

#[starlark_module]
fn json_members(builder: &mut GlobalsBuilder) {
    fn encode(value: Value) -> anyhow::Result<String> {
        Ok(sorted(value)?.to_string())
    }

    fn decode<'v>(text: &str, heap: &'v Heap) -> anyhow::Result<Value<'v>> {
        Ok(values::alloc(&serde_json::from_str::<serde_json::Value>(text)?.into(), heap))
    }
}

#[starlark_module]
fn yaml_members(builder: &mut GlobalsBuilder) {
    fn dumps(value: Value) -> anyhow::Result<String> {
        Ok(yaml::emit(&sorted(value)?.into()))
    }

    fn loads<'v>(text: &str, heap: &'v Heap) -> anyhow::Result<Value<'v>> {
        let read = yaml::parse(text)
            .map_err(|error| anyhow!("YAML line {}: {}", error.line, error.cause))?;
        Ok(values::alloc(&read.map_or_else(Node::default, |(root, _)| root), heap))
    }
}

/// Whether the text at `path` is `wanted`. A missing field counts as empty.
fn has(resource: Value, path: &[&str], wanted: &str) -> bool {
    let found =
        path.iter().try_fold(resource, |value, name| DictRef::from_value(value)?.get_str(name));
    found.and_then(Value::unpack_str).unwrap_or_default() == wanted
}

/// Encoded text is in the order of its keys, however the script built the value.
fn sorted(value: Value) -> anyhow::Result<serde_json::Value> {
    let mut json = values::read(value)?.json();
    json.sort_all_objects();
    Ok(json)
}
