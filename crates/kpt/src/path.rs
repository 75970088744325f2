//! Paths to fields, such as `spec.containers.[name=app].args.0` and `metadata.labels.[a.b/c]`.

use crate::yaml::{IfMissing, Node, Value};

/// The node at `path`. [`IfMissing::Create`] also adds a list item that a step selects.
pub fn find<'a>(root: &'a mut Node, path: &str, missing: IfMissing) -> Option<&'a mut Node> {
    steps(path).into_iter().try_fold(root, |node, step| descend(node, step, missing))
}

/// Splits at the dots that are outside brackets.
pub fn steps(path: &str) -> Vec<&str> {
    let mut inside = false;
    let steps = path.split(|c| {
        inside = (inside || c == '[') && c != ']';
        c == '.' && !inside
    });
    steps.filter(|step| !step.is_empty()).collect()
}

fn descend<'a>(node: &'a mut Node, step: &str, missing: IfMissing) -> Option<&'a mut Node> {
    let create = missing == IfMissing::Create;
    let bracketed = step.strip_prefix('[').and_then(|step| step.strip_suffix(']'));
    let condition = bracketed.and_then(|step| step.split_once('='));
    if create && condition.is_some() && node.value == Value::Null {
        node.value = Value::List(Vec::new());
    }
    if !matches!(node.value, Value::List(_)) {
        return node.field(bracketed.unwrap_or(step), missing);
    }
    let Value::List(items) = &mut node.value else { return None };
    let Some((key, wanted)) = condition else { return items.get_mut(step.parse::<usize>().ok()?) };
    let matches = |item: &Node| {
        let field = if key.is_empty() { Some(item) } else { item.at(&[key]) };
        field.and_then(Node::scalar).is_some_and(|found| found == wanted)
    };
    if create && !items.iter().any(matches) {
        let value = Node::from(Value::from(wanted));
        items.push(if key.is_empty() {
            value
        } else {
            Value::Map([(key.to_owned(), value)].into()).into()
        });
    }
    items.iter_mut().find(|item| matches(item))
}
