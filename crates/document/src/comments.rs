//! Comments in the style of C, which some editors allow in JSON.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use crate::error::Error;

/// Refuses `// note` and `/* note */` between brackets. YAML reads one as the start of the next
/// field's name, and so would lose that field. Any other mistake is left to the parser.
pub fn check_comments(text: &str) -> Result<(), Error> {
    let mut open = Vec::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        match event {
            Event::SequenceStart(style, ..) | Event::MappingStart(style, ..) => open.push(style),
            Event::SequenceEnd | Event::MappingEnd => _ = open.pop(),
            Event::Scalar(word, ScalarStyle::Plain, ..)
                if matches!(open.last(), Some(StructureStyle::Flow))
                    && (word.starts_with("//") || word.starts_with("/*"))
                    && word.contains(char::is_whitespace) =>
            {
                let cause = "this is not a comment in JSON or YAML; delete it, or quote the value";
                return Err(Error::at(span.start.into(), cause));
            }
            _ => {}
        }
    }
    Ok(())
}
