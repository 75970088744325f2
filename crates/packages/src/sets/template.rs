//! From a template and the values of its expressions to a variant's spec. No I/O.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use lanyard_api::porch::{
    Function, FunctionTemplate, Injector, InjectorTemplate, MapExpr, PackageContext,
    PackageVariantSpec, Pipeline, VariantTemplate,
};
use lanyard_runtime::Problem;

use super::expressions::Values;
use crate::references::{ensure, invalid};

type Evaluate<'a> = &'a dyn Fn(&str) -> Result<String, Problem>;

/// Every expression that [`fill`] asks for. This fails if the template contradicts itself.
pub fn expressions(template: &VariantTemplate) -> Result<Vec<String>, Problem> {
    let asked = RefCell::new(BTreeSet::new());
    let note = |expression: &str| {
        asked.borrow_mut().insert(expression.to_owned());
        Ok(String::new())
    };
    let downstream = &template.downstream;
    either(("repo", &downstream.repo), &downstream.repo_expr, &|_| Ok(String::new()))?;
    either(("package", &downstream.package), &downstream.package_expr, &note)?;
    filled(template, &note)?;
    Ok(asked.into_inner().into_iter().collect())
}

/// A field's literal value or that of its expression, or `default` if it has neither.
pub fn choose(
    literal: &str,
    expression: &str,
    default: &str,
    values: &Values,
) -> Result<String, Problem> {
    match (literal, expression) {
        ("", "") => Ok(default.to_owned()),
        ("", expression) => value(values, expression),
        (literal, _) => Ok(literal.to_owned()),
    }
}

/// The spec for one target, but for its upstream, downstream and delegate.
pub fn fill(template: &VariantTemplate, values: &Values) -> Result<PackageVariantSpec, Problem> {
    filled(template, &|expression| value(values, expression))
}

fn value(values: &Values, expression: &str) -> Result<String, Problem> {
    let result =
        values.get(expression).cloned().unwrap_or_else(|| Err("it was not evaluated".into()));
    result.map_err(|cause| invalid(format!("{expression:?}: {cause}")))
}

fn filled(template: &VariantTemplate, evaluate: Evaluate) -> Result<PackageVariantSpec, Problem> {
    let context = &template.package_context;
    let mut remove_keys = context
        .remove_key_exprs
        .iter()
        .map(|expression| evaluate(expression))
        .collect::<Result<BTreeSet<_>, _>>()?;
    remove_keys.extend(context.remove_keys.iter().cloned());
    let functions = |list: &[FunctionTemplate]| {
        let function = |entry: &FunctionTemplate| {
            Ok(Function {
                config_map: map(&entry.function.config_map, &entry.config_map_exprs, evaluate)?,
                ..entry.function.clone()
            })
        };
        list.iter().map(function).collect::<Result<_, Problem>>()
    };
    let injector = |entry: &InjectorTemplate| {
        ensure(
            !entry.name.is_empty() || !entry.name_expr.is_empty(),
            "an injector needs name or nameExpr",
        )?;
        let InjectorTemplate { namespace, group, version, kind, .. } = entry.clone();
        Ok(Injector {
            name: either(("name", &entry.name), &entry.name_expr, evaluate)?,
            namespace,
            group,
            version,
            kind,
        })
    };
    Ok(PackageVariantSpec {
        adoption_policy: template.adoption_policy,
        deletion_policy: template.deletion_policy,
        labels: map(&template.labels, &template.label_exprs, evaluate)?,
        annotations: map(&template.annotations, &template.annotation_exprs, evaluate)?,
        package_context: PackageContext {
            data: map(&context.data, &context.data_exprs, evaluate)?,
            remove_keys: remove_keys.into_iter().collect(),
        },
        pipeline: Pipeline {
            mutators: functions(&template.pipeline.mutators)?,
            validators: functions(&template.pipeline.validators)?,
        },
        injectors: template.injectors.iter().map(injector).collect::<Result<_, Problem>>()?,
        ..PackageVariantSpec::default()
    })
}

fn map(
    literals: &BTreeMap<String, String>,
    entries: &[MapExpr],
    evaluate: Evaluate,
) -> Result<BTreeMap<String, String>, Problem> {
    let mut map = literals.clone();
    for MapExpr { key, key_expr, value, value_expr } in entries {
        map.insert(
            either(("key", key), key_expr, evaluate)?,
            either(("value", value), value_expr, evaluate)?,
        );
    }
    Ok(map)
}

fn either(
    (field, literal): (&str, &str),
    expression: &str,
    evaluate: Evaluate,
) -> Result<String, Problem> {
    ensure(
        literal.is_empty() || expression.is_empty(),
        format_args!("give only one of {field} and {field}Expr"),
    )?;
    if expression.is_empty() { Ok(literal.to_owned()) } else { evaluate(expression) }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::expressions::{ObjectView, TargetView, Variables, evaluate_here};
    use super::*;

    fn spec(template: Value) -> Result<Value, String> {
        let target = ObjectView {
            name: "edge".into(),
            labels: [("site".into(), "oslo".into())].into(),
            ..ObjectView::default()
        };
        let variables = Variables {
            repo_default: "edge".into(),
            package_default: "web".into(),
            upstream: ObjectView::default(),
            repository: None,
            target: TargetView::Selected(target),
        };
        let template = serde_json::from_value(template).unwrap();
        let filled = expressions(&template)
            .and_then(|asked| fill(&template, &evaluate_here(&asked, &[variables])[0]));
        filled.map(|spec| json!(spec)).map_err(|problem| problem.to_string())
    }

    #[test]
    fn expressions_override_literals_and_later_ones_earlier() {
        let template = json!({
            "labels": {"a": "literal", "b": "literal"},
            "labelExprs": [{"key": "a", "value": "first"}, {"keyExpr": "'a'", "valueExpr": "target.labels['site']"}, {"key": "c"}],
            "packageContext": {"removeKeys": ["z", "web"], "removeKeyExprs": ["packageDefault"]},
            "pipeline": {"mutators": [{"image": "f", "configMapExprs": [{"key": "k", "valueExpr": "repoDefault + '-1'"}]}]},
            "injectors": [{"nameExpr": "target.name", "group": "", "namespace": "inventory"}],
        });
        let expected = json!({
            "labels": {"a": "oslo", "b": "literal", "c": ""},
            "packageContext": {"removeKeys": ["web", "z"]},
            "pipeline": {"mutators": [{"image": "f", "configMap": {"k": "edge-1"}}]},
            "injectors": [{"name": "edge", "group": "", "namespace": "inventory"}],
        });
        assert_eq!(spec(template), Ok(expected));
    }

    #[test]
    fn a_bad_expression_is_quoted() {
        let cases = [
            (json!({"name": "a", "nameExpr": "'a'"}), "give only one of name and nameExpr"),
            (json!({}), "an injector needs name or nameExpr"),
            (json!({"nameExpr": "1 + 1"}), "\"1 + 1\": it must give a string"),
            (json!({"nameExpr": "target.spec"}), "\"target.spec\": No such key: spec"),
            (json!({"nameExpr": "repository.name"}), "\"repository.name\": Undeclared reference"),
            (json!({"nameExpr": "'a' +"}), "\"'a' +\": ERROR"),
        ];
        for (injector, start) in cases {
            let error = spec(json!({"injectors": [injector]})).unwrap_err();
            assert!(error.starts_with(start), "{error}");
        }
    }
}
