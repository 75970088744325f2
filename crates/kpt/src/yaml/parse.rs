//! From one document's text to its tree, and to the position of each value in the text.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::IndexMap;
use serde_saphyr::granit_parser::{
    ErrorKind, Event, Parser, ScalarStyle, Span, StrInput, StructureStyle,
};

use super::node::{Node, Value};
use super::size::{self, COLLECTION, TEXT, Tally, measure};

/// How many mappings and lists may stand inside one another.
pub const DEPTH_LIMIT: usize = 128;
const TOO_DEEP: &str = "it is nested deeper than the limit of 128";
/// How many values aliases may add to a document.
const ALIAS_BUDGET: usize = 100_000;

#[cfg(test)]
thread_local! {
    /// How many documents this thread has parsed.
    pub static PARSES: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

/// Why a document cannot be read.
#[derive(Debug)]
pub struct ParseError {
    /// Counted from 1, within the document.
    pub line: usize,
    pub cause: String,
}

/// Where a value is in the text, and how it is written.
#[derive(Debug)]
pub struct Syntax {
    pub span: Range<usize>,
    pub form: Form,
}

#[derive(Debug)]
pub enum Form {
    Scalar(ScalarStyle),
    Flow,
    /// A mapping or a list, with a slot for each of its members.
    Block(Vec<Slot>),
    /// An alias, an anchor or a tag, whose editing could change other places.
    Shared,
}

/// A field, or an item.
#[derive(Debug)]
pub struct Slot {
    /// Where its name or its dash is.
    pub start: usize,
    /// Just past its colon or its dash.
    pub opened: usize,
    pub syntax: Syntax,
}

impl Slot {
    pub fn end(&self) -> usize {
        self.syntax.span.end.max(self.opened)
    }

    /// The rest of the line on which its comment would be.
    pub fn margin(&self, text: &str) -> Option<Range<usize>> {
        let start = match self.syntax.form {
            Form::Scalar(ScalarStyle::Literal | ScalarStyle::Folded) => return None,
            Form::Block(_) => self.opened,
            _ => self.end(),
        };
        let margin = start..line_end(text, start);
        let rest = text.get(margin.clone())?.trim_start();
        (rest.is_empty() || rest.starts_with('#')).then_some(margin)
    }
}

/// The document in `text`; `None` if there are only comments.
pub fn parse(text: &str) -> Result<Option<(Node, Syntax)>, ParseError> {
    let mut tally = Tally::default();
    tally
        .add(text.len() / TEXT)
        .map_err(|cause| ParseError { line: 1, cause: cause.to_owned() })?;
    parse_counting(text, &mut tally)
}

/// [`parse`], adding its values to `tally`. The caller has added the text.
pub fn parse_counting(text: &str, tally: &mut Tally) -> Result<Option<(Node, Syntax)>, ParseError> {
    #[cfg(test)]
    PARSES.set(PARSES.get() + 1);
    let parser = Parser::new_from_str(text);
    let mut builder =
        TreeBuilder { text, parser, tally, anchors: BTreeMap::new(), anchored: 0, aliased: 0 };
    let root = builder.node(0, 0)?;
    match builder.event()? {
        Some((_, span)) => Err(parse_error(span, "a second document must start with ---")),
        None => Ok(root),
    }
}

pub fn line_end(text: &str, from: usize) -> usize {
    text.get(from..).and_then(|rest| rest.find('\n')).map_or(text.len(), |at| from + at)
}

struct TreeBuilder<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    tally: &'a mut Tally,
    /// Anchors can nest, so their copies have a budget too. Those past it are `None`.
    anchors: BTreeMap<usize, Option<Node>>,
    anchored: usize,
    aliased: usize,
}

impl<'a> TreeBuilder<'a> {
    fn event(&mut self) -> Result<Option<(Event<'a>, Span)>, ParseError> {
        for next in self.parser.by_ref() {
            let (event, span) = next.map_err(|error| ParseError {
                line: error.marker().line(),
                cause: match error.kind() {
                    ErrorKind::RecursionLimitExceeded => TOO_DEEP.to_owned(),
                    kind => kind.to_string(),
                },
            })?;
            if event.is_node() || matches!(event, Event::SequenceEnd | Event::MappingEnd) {
                return Ok(Some((event, span)));
            }
        }
        Ok(None)
    }

    /// The next value, which stands after `from`; `None` at the end of a collection.
    fn node(&mut self, from: usize, depth: usize) -> Result<Option<(Node, Syntax)>, ParseError> {
        self.event()?.map_or(Ok(None), |(event, span)| self.finish(&event, span, from, depth))
    }

    fn finish(
        &mut self,
        event: &Event,
        span: Span,
        from: usize,
        depth: usize,
    ) -> Result<Option<(Node, Syntax)>, ParseError> {
        let opens = matches!(event, Event::SequenceStart(..) | Event::MappingStart(..));
        if depth + usize::from(opens) > DEPTH_LIMIT {
            return Err(parse_error(span, TOO_DEEP));
        }
        let (mut node, mut syntax) = match event {
            Event::Scalar(text, style, _, tag) => {
                self.count(1, span)?;
                let quoted = *style != ScalarStyle::Plain
                    || tag.as_ref().is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let value = if quoted { Value::from(&**text) } else { Value::plain(text) };
                let written = self.trimmed(span).filter(|range| {
                    quoted
                        || self.text[range.clone()].starts_with(text.chars().next().unwrap_or(' '))
                });
                let syntax =
                    Syntax { span: written.unwrap_or(from..from), form: Form::Scalar(*style) };
                (Node { value, note: None, quoted }, syntax)
            }
            Event::SequenceStart(style, ..) => {
                self.collection(Value::List(Vec::new()), *style, span, from, depth)?
            }
            Event::MappingStart(style, ..) => {
                self.collection(Value::Map(IndexMap::new()), *style, span, from, depth)?
            }
            Event::Alias(id) => {
                let node = self
                    .anchors
                    .get(id)
                    .ok_or_else(|| parse_error(span, "an alias is inside its anchor"))?;
                let over = || {
                    parse_error(
                        span,
                        "its aliases expand past the limit of 100,000 values, 128 deep",
                    )
                };
                let node = node.as_ref().ok_or_else(over)?;
                let (weight, height) = measure(node);
                self.aliased += weight;
                if self.aliased > ALIAS_BUDGET || depth + height > DEPTH_LIMIT {
                    return Err(over());
                }
                self.tally.add(weight).map_err(|cause| parse_error(span, cause))?;
                (
                    node.clone(),
                    Syntax { span: self.trimmed(span).unwrap_or(from..from), form: Form::Shared },
                )
            }
            _ => return Ok(None),
        };
        node.note = None;
        if let Some(id) = event.anchor_id() {
            let anchored = self.anchored + measure(&node).0;
            let fits = anchored <= ALIAS_BUDGET;
            if fits {
                size::spend(anchored - self.anchored).map_err(|cause| parse_error(span, cause))?;
                self.anchored = anchored;
            }
            self.anchors.insert(id, fits.then(|| node.clone()));
        }
        if event.anchor_id().is_some() || event.tag().is_some() {
            syntax.form = Form::Shared;
        }
        Ok(Some((node, syntax)))
    }

    fn collection(
        &mut self,
        mut value: Value,
        style: StructureStyle,
        opening: Span,
        from: usize,
        depth: usize,
    ) -> Result<(Node, Syntax), ParseError> {
        self.count(COLLECTION, opening)?;
        let block = matches!(style, StructureStyle::Block);
        let (mut slots, mut inherited) = (Vec::<Slot>::new(), None);
        let closing = loop {
            let cursor = slots.last().map_or(from, Slot::end);
            let Some((event, span)) = self.event()? else { break opening };
            let (name, start, opened, member) = match (&event, &value) {
                (Event::SequenceEnd | Event::MappingEnd, _) => break span,
                (_, Value::List(_)) => {
                    let dash = if block { self.sign(cursor, '-') } else { cursor };
                    let opened = self.text.ceil_char_boundary(dash + 1);
                    (None, dash, opened, self.finish(&event, span, opened, depth + 1)?)
                }
                (Event::Scalar(name, ..), _) => {
                    let key = self.trimmed(span).unwrap_or(cursor..cursor);
                    let opened = if block {
                        self.text.ceil_char_boundary(self.sign(key.end, ':') + 1)
                    } else {
                        key.end
                    };
                    (Some(name.to_string()), key.start, opened, self.node(opened, depth + 1)?)
                }
                _ => return Err(parse_error(span, "a field's name must be plain text")),
            };
            let (mut node, syntax) =
                member.ok_or_else(|| parse_error(span, "a value is missing"))?;
            let slot = Slot { start, opened, syntax };
            // Looking for the end of one long line after each of its members would be quadratic.
            let margin = if block { slot.margin(self.text) } else { None };
            let note = margin.and_then(|margin| self.text[margin].trim().strip_prefix('#'));
            node.note = note.map(|note| note.trim().to_owned());
            slots.push(slot);
            match (&mut value, name) {
                (Value::Map(_), Some(name)) if name == "<<" => inherited = Some(node),
                (Value::Map(fields), Some(name)) if fields.contains_key(&name) => {
                    let name = lanyard_document::shown(&name);
                    return Err(parse_error(span, &format!("the field {name} is given twice")));
                }
                (Value::Map(fields), Some(name)) => _ = fields.insert(name, node),
                (Value::List(items), _) => items.push(node),
                _ => {}
            }
        };
        let span =
            match (slots.first().zip(slots.last()), opening.byte_range().zip(closing.byte_range()))
            {
                (Some((first, last)), _) if block => first.start..last.end(),
                (_, Some((opening, closing))) => {
                    opening.start..self.text.ceil_char_boundary(closing.start + 1)
                }
                _ => from..from,
            };
        let mut form = if block { Form::Block(slots) } else { Form::Flow };
        if let (Value::Map(fields), Some(inherited)) = (&mut value, inherited) {
            let sources = std::iter::once(&inherited).chain(inherited.items());
            for (name, node) in sources.filter_map(Node::fields).flatten() {
                fields.entry(name.clone()).or_insert_with(|| node.clone());
            }
            form = Form::Shared;
        }
        Ok((value.into(), Syntax { span, form }))
    }

    fn count(&mut self, values: usize, span: Span) -> Result<(), ParseError> {
        self.tally.add(values).map_err(|cause| parse_error(span, cause))
    }

    /// The bytes of `span` without the blanks after them, if there are any.
    fn trimmed(&self, span: Span) -> Option<Range<usize>> {
        let range = span.byte_range()?;
        let length = self.text.get(range.clone())?.trim_end_matches([' ', '\t', '\n']).len();
        (length > 0).then(|| range.start..range.start + length)
    }

    /// The next `wanted` after `from` that is in no comment, anchor or tag.
    fn sign(&self, from: usize, wanted: char) -> usize {
        let mut skipping: &[char] = &[];
        for (at, c) in self.text.get(from..).unwrap_or_default().char_indices() {
            match c {
                _ if skipping.contains(&c) => skipping = &[],
                _ if !skipping.is_empty() => {}
                '#' => skipping = &['\n'],
                '&' | '!' => skipping = &[' ', '\n'],
                _ if c == wanted => return from + at,
                _ => {}
            }
        }
        from
    }
}

fn parse_error(span: Span, cause: &str) -> ParseError {
    ParseError { line: span.start.line(), cause: cause.to_owned() }
}
