//! The YAML parser's errors, reworded so that they name the cause and quote no value.

use serde_saphyr::ExternalMessageSource;
use serde_saphyr::granit_parser::{ErrorKind, ScanError};

use crate::error::{Error, Position, shown};

pub(crate) const DEPTH_LIMIT: usize = 128;

const CHECK_FIELD: &str = "check the syntax here, and the field's name and type";

/// Rewords the `error` that another library got from `serde_saphyr` for `text`. The error's own
/// message quotes the lines around the mistake, and those may hold a credential.
pub fn reword(error: &serde_saphyr::Error, text: &str) -> Error {
    use serde_saphyr::Error::{
        DuplicateMappingKey, ExternalMessage, SerdeMissingField, Unexpected,
    };
    let Some(location) = error.location() else {
        return Error::new("it is too large or nested too deep");
    };
    let count = |number: u64| usize::try_from(number).unwrap_or(usize::MAX);
    let at = Position { line: count(location.line()), column: count(location.column()) };
    match error.without_snippet() {
        ExternalMessage { source, .. } => match &**source {
            ExternalMessageSource::Parser(error) => syntax(error, text),
            _ => Error::at(at, CHECK_FIELD),
        },
        DuplicateMappingKey { key, .. } => repeated(at, key.as_deref().unwrap_or_default()),
        SerdeMissingField { field, .. } => {
            Error::at(at, format_args!("the field {field} is missing"))
        }
        Unexpected { expected: "sequence start", .. } => Error::at(at, "expected a list"),
        Unexpected { expected: "mapping start", .. } => Error::at(at, "expected a mapping"),
        Unexpected { expected: "string scalar", .. } => Error::at(at, "expected a string"),
        _ => Error::at(at, CHECK_FIELD),
    }
}

pub(crate) fn too_deep(at: Position) -> Error {
    Error::at(at, format_args!("this is nested more than {DEPTH_LIMIT} deep"))
}

pub(crate) fn repeated(at: Position, name: &str) -> Error {
    Error::at(at, format_args!("the field {} is given twice; keep one", shown(name)))
}

pub(crate) fn syntax(error: &ScanError, text: &str) -> Error {
    // The parser may stumble only on the line after the mistake.
    let near = |slip: fn(&str) -> bool| {
        let lines = text.lines().take(error.marker().line());
        lines.skip(error.marker().line().saturating_sub(2)).any(slip)
    };
    let cause = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep((*error.marker()).into()),
        _ if near(|line| line.starts_with("```")) => "delete the Markdown fence".to_owned(),
        _ if near(|line| line.contains('\u{a0}')) => {
            "this line or the one before has a no-break space; use a plain one".to_owned()
        }
        _ if text.trim_start().starts_with("//") => "JSON has no comments; delete them".to_owned(),
        ErrorKind::UnexpectedCharacter { .. } | ErrorKind::Custom(_) => {
            "a character is out of place".to_owned()
        }
        ErrorKind::UnknownAnchor => {
            "an alias has no anchor; quote a value that starts with *".to_owned()
        }
        ErrorKind::MappingValueNotAllowed
        | ErrorKind::ExpectedBlockMappingKey
        | ErrorKind::ExpectedBlockSequenceEntry => {
            format!("{}; check the indentation", error.kind())
        }
        kind => kind.to_string(),
    };
    Error::at((*error.marker()).into(), format_args!("this is neither JSON nor YAML: {cause}"))
}
