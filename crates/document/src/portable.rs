//! Where our parser, of YAML 1.2, is more lenient than Kubernetes' parser of YAML 1.1, or differs.

use serde_saphyr::granit_parser::{Event, ScalarStyle, StructureStyle};

use crate::error::{Error, Position};

/// Whom a file is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    /// Somebody is handing it to us, so what looks like a mistake is refused.
    Lanyard,
    /// A Kubernetes component has it already, so only what that component reads matters.
    Kubernetes,
}

pub(super) const MERGE: &str = "Kubernetes may merge differently; write the fields out";

/// `root` is where the content starts.
pub(super) fn check_text(text: &str, root: Position, audience: Audience) -> Option<Error> {
    let (mut at, mut in_comment) = (Position { line: 1, column: 1 }, false);
    // Kubernetes takes a tab anywhere but in a line's indentation, of which dashes are a part.
    let mut in_indentation = true;
    for (index, c) in text.char_indices() {
        let rest = &text[index..];
        let cause = match c {
            '\t' if !in_comment && (in_indentation || audience == Audience::Lanyard) => {
                Some("Kubernetes refuses some tabs; use spaces")
            }
            '\t' | '\r' | '\n' => None,
            // Some end a line in YAML 1.1, so that the rest of a comment would be content.
            _ if c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c) => {
                Some("Kubernetes may misread this invisible character; delete it")
            }
            '%' if at.column == 1 => Some("Kubernetes refuses most directives; delete this line"),
            '.' if at.column == 1 && at.line < root.line && rest.starts_with("...") => {
                Some("Kubernetes refuses an end marker before the content; delete this line")
            }
            _ => None,
        };
        if let Some(cause) = cause {
            return Some(Error::at(at, cause));
        }
        if c == '\n' || (c == '\r' && !rest.starts_with("\r\n")) {
            (at, in_comment) = (Position { line: at.line + 1, column: 1 }, false);
            in_indentation = true;
        } else {
            in_indentation &= " -?:".contains(c);
            at.column += 1;
            in_comment |= c == '#';
        }
    }
    None
}

/// `source` is the event's own text.
pub(super) fn check_event(
    event: &Event,
    source: &str,
    within: StructureStyle,
) -> Option<&'static str> {
    let word = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    match event {
        Event::Anchor(_, name) if !name.chars().all(word) => {
            Some("Kubernetes may misread this anchor; name it with letters, digits, - and _")
        }
        Event::Scalar(text, ScalarStyle::Plain, ..)
            if matches!(within, StructureStyle::Flow)
                && (text.contains('?') || text.starts_with(':')) =>
        {
            Some("Kubernetes may misread this value between brackets; quote it")
        }
        Event::Scalar(_, ScalarStyle::DoubleQuoted, ..)
            if ["\\/", "\\ud", "\\uD"].iter().any(|escape| source.contains(escape)) =>
        {
            Some("Kubernetes refuses an escape in this value; write the character itself")
        }
        _ => None,
    }
}
