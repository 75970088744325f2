//! What an unquoted word means to Kubernetes, and how to write one so that it stays text.

use crate::node::Value;

/// What a word without quotes is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are YAML's own")]
pub enum Word {
    Null,
    Bool(bool),
    Integer(i128),
    Float,
    Text,
}

impl Word {
    /// What Kubernetes takes `text` for.
    pub fn of(text: &str) -> Self {
        match plain(text) {
            Value::Null => Self::Null,
            Value::Bool(truth) => Self::Bool(truth),
            Value::Integer(number) => Self::Integer(number),
            Value::Float(_) => Self::Float,
            Value::Text(_) | Value::List(_) | Value::Map(_) => Self::Text,
        }
    }
}

/// `text` as a YAML value outside brackets, quoted if a parser could take it for anything else.
pub fn quote(text: &str) -> String {
    let safe = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with(':')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./+=:".contains(c))
        && matches!(plain(text), Value::Text(_));
    if safe {
        return text.to_owned();
    }
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            ' '..='~' => quoted.push(c),
            _ => quoted.push_str(&format!("\\U{:08x}", u32::from(c))),
        }
    }
    quoted.push('"');
    quoted
}

pub(super) fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Value::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Value::Bool(false)
        }
        ".nan" | ".NaN" | ".NAN" => Value::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Value::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Value::Float(f64::NEG_INFINITY),
        _ => number(text).unwrap_or_else(|| Value::Text(text.to_owned().into())),
    }
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    // Go's parser allows a sign after `0b`, and nowhere else inside.
    let signed_inside = digits.starts_with(['+', '-']) && !text.starts_with("0b");
    match i128::from_str_radix(digits, radix) {
        Ok(size) if !signed_inside => {
            Some(Value::Integer(if text.starts_with('-') { -size } else { size }))
        }
        // Rust would also read `+inf` and `-nan`.
        _ if text.contains(['i', 'n']) => None,
        _ => text.parse().ok().map(Value::Float),
    }
}
