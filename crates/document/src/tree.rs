//! From the parser's events to a tree that knows where each value stood.

use std::collections::{BTreeMap, BTreeSet};

use serde_saphyr::granit_parser::{
    Event, Options, Parser, ScalarStyle, Span, StrInput, StructureStyle,
};

use crate::error::{Error, Position};
use crate::mistake::{DEPTH_LIMIT, repeated, syntax, too_deep};
use crate::node::{Field, Node, Value};
use crate::portable::{self, Audience};
use crate::scalar;

/// How many bytes of memory, roughly, anchors and aliases may add.
const ALIAS_BUDGET: usize = 16 << 20;

struct Builder<'a> {
    text: &'a str,
    audience: Audience,
    parser: Parser<'a, StrInput<'a>>,
    anchors: BTreeMap<usize, Node>,
    spent: usize,
    unportable: Option<Error>,
}

/// The only document in `text`, and the first part of it that is not portable.
pub(super) fn build(text: &str, audience: Audience) -> Result<(Node, Option<Error>), Error> {
    let mut options = Options::default();
    options.emit_anchor_events = true;
    options.emit_comments = false;
    let parser = Parser::new_from_str_with_options(text, options);
    let mut builder =
        Builder { text, audience, parser, anchors: BTreeMap::new(), spent: 0, unportable: None };
    let root = builder.node(0, StructureStyle::Block)?;
    while audience == Audience::Lanyard
        && let Some(next) = builder.node(0, StructureStyle::Block)?
    {
        if !matches!(next.value, Value::Null) {
            return Err(Error::at(next.at, "a second document starts here; keep only one"));
        }
    }
    let root = root.filter(|root| !matches!(root.value, Value::Null));
    Ok((root.ok_or_else(|| Error::new("it is empty"))?, builder.unportable))
}

impl<'a> Builder<'a> {
    /// The next event that starts or ends a node.
    fn event(&mut self, within: StructureStyle) -> Result<Option<(Event<'a>, Span)>, Error> {
        while let Some(next) = self.parser.next_event() {
            let (event, span) = next.map_err(|error| syntax(&error, self.text))?;
            let source = span.slice(self.text).unwrap_or_default();
            if let Some(cause) = portable::check_event(&event, source, within) {
                self.unportable.get_or_insert_with(|| Error::at(span.start.into(), cause));
            }
            if event.is_node() || matches!(event, Event::SequenceEnd | Event::MappingEnd) {
                return Ok(Some((event, span)));
            }
        }
        Ok(None)
    }

    /// The next node, or `None` at the end of a collection or of the text.
    fn node(&mut self, depth: usize, within: StructureStyle) -> Result<Option<Node>, Error> {
        self.event(within)?.map_or(Ok(None), |(event, span)| self.finish(&event, span, depth))
    }

    fn finish(&mut self, event: &Event, span: Span, depth: usize) -> Result<Option<Node>, Error> {
        let at = span.start.into();
        let tagged = event.tag().map(|tag| tag.is_yaml_core_schema_tag("str"));
        if tagged.is_some_and(|is_string| !is_string || event.scalar().is_none()) {
            return Err(Error::at(at, "tags are not supported; quote a value that starts with !"));
        }
        let value = match event {
            Event::Scalar(text, ScalarStyle::Plain, ..) if tagged.is_none() => scalar::plain(text),
            Event::Scalar(text, ..) => Value::Text(text.to_string().into()),
            Event::SequenceStart(style, ..) => {
                let (depth, mut items) = (nest(depth, 1, at)?, Vec::new());
                while let Some(item) = self.node(depth, *style)? {
                    items.push(item);
                }
                Value::List(items)
            }
            Event::MappingStart(style, ..) => Value::Map(self.fields(nest(depth, 1, at)?, *style)?),
            Event::Alias(id) => {
                let node = self.anchors.get(id).cloned();
                let node =
                    node.ok_or_else(|| Error::at(at, "an alias is inside its own anchor"))?;
                nest(depth, node.height(), at)?;
                self.spend(&node, at)?;
                node.value
            }
            _ => return Ok(None),
        };
        let node = Node { at, value };
        if let Some(id) = event.anchor_id() {
            self.spend(&node, at)?;
            self.anchors.insert(id, node.clone());
        }
        Ok(Some(node))
    }

    fn fields(&mut self, depth: usize, within: StructureStyle) -> Result<Vec<Field>, Error> {
        let (mut fields, mut names, mut merged) = (Vec::new(), BTreeSet::new(), Vec::new());
        while let Some((event, span)) = self.event(within)? {
            let Some(Node { at, .. }) = self.finish(&event, span, depth)? else { break };
            let unnamed = || Error::at(at, "a field's name must be plain text");
            let (name, style) = event.scalar().ok_or_else(unnamed)?;
            let node = self.node(depth, within)?.ok_or_else(unnamed)?;
            if !names.insert(name.to_owned()) {
                return Err(repeated(at, name));
            }
            if (name, style) != ("<<", ScalarStyle::Plain) {
                fields.push(Field { at, name: name.to_owned(), node });
                continue;
            }
            if self.audience == Audience::Lanyard {
                self.unportable.get_or_insert_with(|| Error::at(at, portable::MERGE));
            }
            merged = merge(node)?;
            // Parsers disagree on whether a merge overrides what stands before it.
            if let Some(field) = merged.iter().find(|field| names.contains(&field.name)) {
                return Err(repeated(at, &field.name));
            }
        }
        fields.extend(merged.into_iter().filter(|field| names.insert(field.name.clone())));
        Ok(fields)
    }

    fn spend(&mut self, node: &Node, at: Position) -> Result<(), Error> {
        self.spent += node.weight();
        if self.spent > ALIAS_BUDGET {
            return Err(Error::at(at, "aliases expand to more than 16 MiB; use fewer"));
        }
        Ok(())
    }
}

/// The fields that `<<: node` brings, the first of each name winning.
fn merge(node: Node) -> Result<Vec<Field>, Error> {
    let sources = if let Value::List(items) = node.value { items } else { vec![node] };
    let mut merged = Vec::new();
    for source in sources {
        let Value::Map(fields) = source.value else {
            return Err(Error::at(source.at, "only a mapping can be merged"));
        };
        merged.extend(fields);
    }
    Ok(merged)
}

fn nest(depth: usize, more: usize, at: Position) -> Result<usize, Error> {
    Some(depth + more).filter(|depth| *depth <= DEPTH_LIMIT).ok_or_else(|| too_deep(at))
}
