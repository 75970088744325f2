//! Writing a tree that has no text yet.

use lanyard_document::quote;

use super::node::{Node, Value};

/// A whole document.
pub fn document(root: &Node) -> String {
    let text = members(root, 0).unwrap_or_else(|| flow(root));
    format!("{}\n", text.trim_start_matches('\n'))
}

/// A field whose name is at column `indent`, with the line break before it.
pub fn field(name: &str, node: &Node, indent: usize) -> String {
    format!("\n{:indent$}{}:{}", "", quote(name), after_colon(node, indent))
}

/// An item whose dash is at column `indent`, with the line break before it.
pub fn item(node: &Node, indent: usize) -> String {
    format!("\n{:indent$}-{}", "", after_dash(node, indent))
}

pub fn after_colon(node: &Node, indent: usize) -> String {
    let inner = if matches!(node.value, Value::List(_)) { indent } else { indent + 2 };
    match members(node, inner) {
        Some(members) => note(node) + &members,
        None => leaf(node, indent + 2),
    }
}

pub fn after_dash(node: &Node, indent: usize) -> String {
    match members(node, indent + 2) {
        Some(members) => format!(" {}", members.trim_start()),
        None => leaf(node, indent + 2),
    }
}

/// A value on one line.
pub fn flow(node: &Node) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    // Inside brackets a colon can end a word.
    let word = |text: &str| if text.contains(':') { quoted(text) } else { quote(text) };
    let member = |node: &Node| match &node.value {
        Value::Text(text) if !node.quoted => word(text),
        _ => flow(node),
    };
    match &node.value {
        Value::Null => "null".to_owned(),
        Value::Text(text) if node.quoted => quoted(text),
        Value::Text(text) if is_quantity(text) => text.clone(),
        Value::Text(text) => quote(text),
        Value::List(items) => format!("[{}]", joined(items.iter().map(member).collect())),
        Value::Map(fields) => {
            let pairs =
                fields.iter().map(|(name, field)| format!("{}: {}", word(name), member(field)));
            format!("{{{}}}", joined(pairs.collect()))
        }
        _ => node.scalar().unwrap_or_default(),
    }
}

/// Whether a value takes one line.
pub fn is_inline(node: &Node) -> bool {
    literal(node).is_none()
        && node.items().is_empty()
        && node.fields().is_none_or(|fields| fields.is_empty())
}

pub fn note(node: &Node) -> String {
    node.note.as_ref().map_or(String::new(), |note| format!(" # {}", note.replace('\n', " ")))
}

fn members(node: &Node, indent: usize) -> Option<String> {
    let fields =
        node.fields().into_iter().flatten().map(|(name, child)| field(name, child, indent));
    let lines: String =
        fields.chain(node.items().iter().map(|child| item(child, indent))).collect();
    Some(lines).filter(|lines| !lines.is_empty())
}

fn leaf(node: &Node, indent: usize) -> String {
    let Some((header, body)) = literal(node) else {
        return format!(" {}{}", flow(node), note(node));
    };
    let line = |line: &str| {
        if line.is_empty() { "\n".to_owned() } else { format!("\n{:indent$}{line}", "") }
    };
    format!(" {header}{}", body.split('\n').map(line).collect::<String>())
}

/// The header and the lines of text that reads well, and safely, as a literal block.
fn literal(node: &Node) -> Option<(&'static str, &str)> {
    let Value::Text(text) = &node.value else { return None };
    let (header, body) = text.strip_suffix('\n').map_or(("|-", &**text), |body| ("|", body));
    let tame = |c: char| c == '\n' || c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric();
    let trimmed = body.trim() == body && !body.is_empty();
    (text.contains('\n') && trimmed && body.chars().all(tame) && node.note.is_none())
        .then_some((header, body))
}

/// Such as `60G`, which starts with a digit and is text to every parser all the same.
fn is_quantity(text: &str) -> bool {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    unit != text && ["m", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti"].contains(&unit)
}

fn quoted(text: &str) -> String {
    let written = quote(text);
    if written.starts_with('"') { written } else { format!("\"{written}\"") }
}
