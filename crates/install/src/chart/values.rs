//! The settings as the chart's `values.yaml` and `values.schema.json` have them.

use anyhow::{Context, Result};
use lanyard_runtime::module::Modules;
use lanyard_runtime::scope::flags::items;
use lanyard_runtime::settings::{ChartValue, Declared, Flag, Form, IMAGE, Passing};
use serde_json::{Value, json};

use crate::flags;

/// The schema of the values that are no [`Flag`]. Its `required` lists never grow, because
/// `helm upgrade --reuse-values` leaves a newer value out.
const BASE_SCHEMA: &str = include_str!("schema.json");

const COMMENT_WIDTH: usize = 100;

/// The part of `values.yaml` that has each setting, with its help and its default.
pub fn values_section(modules: &Modules) -> Result<String> {
    let (mut text, mut open) = (String::new(), Vec::new());
    for (flag, chart) in in_chart(modules) {
        let mut parents = Vec::from_iter(chart.path.split('.'));
        let name = parents.pop().unwrap_or_default();
        let shared = open.iter().zip(&parents).take_while(|(a, b)| a == b).count();
        if shared == 0 {
            text.push('\n');
        }
        for (depth, parent) in parents.iter().enumerate().skip(shared) {
            text += &format!("{}{parent}:\n", "  ".repeat(depth));
        }
        let indent = "  ".repeat(parents.len());
        let when_empty = flag
            .when_unset
            .or(flag.default.filter(|_| is_left_empty(flag)))
            .map(|meaning| format!(" Empty: {meaning}."))
            .unwrap_or_default();
        for line in wrapped(
            &format!("{}.{when_empty}", flag.help.replace('`', "")),
            COMMENT_WIDTH - indent.len(),
        ) {
            text += &format!("{indent}# {line}\n");
        }
        text += &format!("{indent}{name}: {}\n", default(flag, &schema(chart)?));
        open = parents;
    }
    Ok(text)
}

/// The whole of `values.schema.json`.
pub fn values_schema(modules: &Modules) -> Result<String> {
    let mut root: Value = serde_json::from_str(BASE_SCHEMA)?;
    for (_, chart) in in_chart(modules) {
        let mut node = &mut root;
        for name in chart.path.split('.') {
            node["type"] = json!("object");
            node["additionalProperties"] = json!(false);
            node = &mut node["properties"][name];
        }
        *node = schema(chart)?;
    }
    Ok(serde_json::to_string_pretty(&root)? + "\n")
}

/// In the order of their declarations, except that the values below one name stand together.
fn in_chart(modules: &Modules) -> Vec<(&'static Flag, ChartValue)> {
    let flags = flags::settings(modules).into_iter().map(Declared::flag);
    let mut values = Vec::from_iter(flags.filter_map(|flag| Some((flag, flag.chart?))));
    let top = |chart: &ChartValue| chart.path.split('.').next();
    let order = Vec::from_iter(values.iter().map(|(_, chart)| top(chart)));
    values.sort_by_key(|(_, chart)| order.iter().position(|name| *name == top(chart)));
    values
}

fn schema(chart: ChartValue) -> Result<Value> {
    serde_json::from_str(chart.schema)
        .with_context(|| format!("the schema of {} is not JSON", chart.path))
}

/// A value that has no effect without another is left empty, so that the chart can tell if it is set
/// in vain.
fn is_left_empty(flag: &Flag) -> bool {
    flag.passing != Passing::InstallOnly
        && flag.needs.is_some_and(|needed| needed != IMAGE.flag.name)
}

/// As YAML on one line.
fn default(flag: &Flag, schema: &Value) -> String {
    let text = flag.default.filter(|_| !is_left_empty(flag)).unwrap_or_default();
    match flag.form {
        _ if schema["type"] == "array" => format!("[{}]", Vec::from_iter(items(text)).join(", ")),
        Form::One(_) if schema["type"] != "integer" => json!(text).to_string(),
        _ => text.to_owned(),
    }
}

fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() + "# ".len() < width => {
                *line += &format!(" {word}")
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
