//! The annotations by which a workload asks for a Secret. No I/O.

use lanyard_api::onepassword::{AUTO_RESTART, ITEM_NAME, LAST_RESTARTED, PREFIX};
use lanyard_runtime::names::is_dns_subdomain;

use crate::engine::writer::StringMap;

/// The annotations that ask for a Secret: the workload's `own`, or if it has none, its template's.
pub fn declaration(own: &StringMap, template: &StringMap) -> StringMap {
    let declaring = |annotations: &StringMap| -> StringMap {
        let declares =
            |key: &str| key.starts_with(PREFIX) && key != AUTO_RESTART && key != LAST_RESTARTED;
        let entries = annotations.iter().filter(|(key, _)| declares(key));
        entries.map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    Some(declaring(own)).filter(|own| !own.is_empty()).unwrap_or_else(|| declaring(template))
}

/// The name of the Secret that a workload's [`declaration`] asks for.
pub fn declared_secret(own: &StringMap, template: &StringMap) -> Option<String> {
    let declaration = declaration(own, template);
    declaration.get(ITEM_NAME).filter(|name| !name.is_empty()).map(|name| secret_name(name))
}

/// The Secret's name for an `item-name`, which need not be a valid one.
fn secret_name(item_name: &str) -> String {
    if is_dns_subdomain(item_name) {
        return item_name.to_owned();
    }
    let lowered = item_name.to_lowercase();
    let runs = lowered.split(|c: char| !matches!(c, 'a'..='z' | '0'..='9' | '.' | '-'));
    let mut name = runs.filter(|run| !run.is_empty()).collect::<Vec<_>>().join("-");
    name.truncate(253);
    name.trim_matches(['-', '.']).to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_template_declares_only_if_the_workload_does_not() {
        let template = [(ITEM_NAME.into(), "inner".into())].into();
        let cases = [
            (json!({ITEM_NAME: "outer"}), Some("outer")),
            (json!({AUTO_RESTART: "true", "other": "x"}), Some("inner")),
            (json!({"operator.1password.io/inject": "app"}), None),
        ];
        for (own, expected) in cases {
            let own = serde_json::from_value(own).unwrap();
            assert_eq!(declared_secret(&own, &template).as_deref(), expected);
        }
    }

    #[test]
    fn an_item_name_becomes_a_valid_name() {
        for (item_name, name) in
            [("db.v1", "db.v1"), ("My Secret", "my-secret"), ("-A__b!.", "a-b"), ("ключ", "")]
        {
            assert_eq!(secret_name(item_name), name);
        }
    }
}
