//! Changing a document's text as little as makes it mean another tree.

use std::borrow::Cow;
use std::ops::Range;

use serde_saphyr::granit_parser::ScalarStyle;

use super::emit;
use super::node::{Node, Value};
use super::overlay::pair;
use super::parse::{Form, ParseError, Slot, Syntax, line_end, parse, parse_counting};
use super::size::Tally;
use crate::error::Error;

/// A document's text and what it was read as, so that an edit need not read it again.
#[derive(Debug)]
pub struct Document {
    text: String,
    tree: Option<(Node, Syntax)>,
}

impl Document {
    pub fn read(text: String, tally: &mut Tally) -> Result<Self, ParseError> {
        Ok(Self { tree: parse_counting(&text, tally)?, text })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its data; `None` if there are only comments.
    pub fn root(&self) -> Option<&Node> {
        self.tree.as_ref().map(|(root, _)| root)
    }

    /// Its text, changed to mean `wanted`. The result is read again, and refused if it does not.
    pub fn patch(&self, wanted: &Node) -> Result<Cow<'_, str>, Error> {
        let unsafe_edit =
            || Error::new("it cannot be edited safely; write the changed fields plainly");
        let (text, (old, syntax)) = (self.text(), self.tree.as_ref().ok_or_else(unsafe_edit)?);
        let mut editor = Editor { text, edits: Vec::new() };
        if !editor.members(old, syntax, wanted)? && old != wanted {
            editor.edits.push((syntax.span.clone(), emit::flow(wanted)));
        }
        if editor.edits.is_empty() {
            return Ok(text.into());
        }
        editor.edits.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut patched, mut cursor) = (String::with_capacity(text.len()), 0);
        for (range, replacement) in &editor.edits {
            patched.push_str(text.get(cursor..range.start.max(cursor)).ok_or_else(unsafe_edit)?);
            patched.push_str(replacement);
            cursor = cursor.max(range.end);
        }
        patched.push_str(text.get(cursor..).ok_or_else(unsafe_edit)?);
        let faithful = parse(&patched).ok().flatten().is_some_and(|(root, _)| root == *wanted);
        faithful.then_some(patched.into()).ok_or_else(unsafe_edit)
    }
}

struct Editor<'a> {
    text: &'a str,
    edits: Vec<(Range<usize>, String)>,
}

impl Editor<'_> {
    /// Edits a block collection member by member. False if it has to be replaced whole.
    fn members(&mut self, old: &Node, syntax: &Syntax, new: &Node) -> Result<bool, Error> {
        let slots = match &syntax.form {
            Form::Block(slots) => slots,
            Form::Shared if old != new => {
                return Err(Error::new(
                    "a value with an anchor, alias or tag would change; write it out",
                ));
            }
            _ => return Ok(false),
        };
        let Some(first) = slots.first() else { return Ok(false) };
        let indent = self.column(first.start);
        // After a dash, the first member has no line of its own to give up or to follow.
        let crowded = !self.text[self.line_start(first.start)..first.start].trim().is_empty();
        match (&old.value, &new.value) {
            (Value::Map(olds), Value::Map(news)) => {
                let mut kept = olds.keys().zip(slots).filter(|(name, _)| news.contains_key(*name));
                let Some((_, leading)) =
                    kept.next().filter(|(_, slot)| !crowded || slot.start == first.start)
                else {
                    return Ok(false);
                };
                for ((name, old), slot) in olds.iter().zip(slots) {
                    match news.get(name) {
                        Some(new) => self.slot(old, slot, new, emit::after_colon)?,
                        None => self.remove(slot),
                    }
                }
                let mut previous = leading;
                for (name, new) in news {
                    match olds.get_index_of(name).and_then(|at| slots.get(at)) {
                        Some(slot) => previous = slot,
                        None => self.append(previous, emit::field(name, new, indent)),
                    }
                }
            }
            (Value::List(olds), Value::List(news)) if !news.is_empty() => {
                // An item that has moved up past another is written afresh.
                let (mut pairs, mut next) = (pair(olds, news), 0);
                for pair in &mut pairs {
                    *pair = pair.filter(|&at| at >= next);
                    next = pair.map_or(next, |at| at + 1);
                }
                let leading = pairs.iter().flatten().next();
                let Some(&leading) = leading.filter(|_| !crowded || pairs[0] == Some(0)) else {
                    return Ok(false);
                };
                let mut next = 0;
                for (pair, new) in pairs.into_iter().zip(news) {
                    match pair {
                        Some(at) => {
                            slots[next..at].iter().for_each(|slot| self.remove(slot));
                            self.slot(&olds[at], &slots[at], new, emit::after_dash)?;
                            next = at + 1;
                        }
                        None if next > 0 => self.append(&slots[next - 1], emit::item(new, indent)),
                        None => {
                            let start = self.line_start(slots[leading].start);
                            let lines = format!("{}\n", &emit::item(new, indent)[1..]);
                            self.edits.push((start..start, lines));
                        }
                    }
                }
                slots[next..].iter().for_each(|slot| self.remove(slot));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn slot(
        &mut self,
        old: &Node,
        slot: &Slot,
        new: &Node,
        write: fn(&Node, usize) -> String,
    ) -> Result<(), Error> {
        let Syntax { span, form } = &slot.syntax;
        if !self.members(old, &slot.syntax, new)? && old != new {
            let inline = match form {
                Form::Scalar(ScalarStyle::Literal | ScalarStyle::Folded) => false,
                Form::Scalar(_) => !span.is_empty() && emit::is_inline(new),
                Form::Flow => {
                    emit::is_inline(new) || (!emit::is_inline(old) && new.scalar().is_none())
                }
                Form::Block(_) | Form::Shared => false,
            };
            if !inline {
                let new = Node { note: new.note.clone().or(old.note.clone()), ..new.clone() };
                let whole = slot.opened..line_end(self.text, slot.end());
                self.edits.push((whole, write(&new, self.column(slot.start))));
                return Ok(());
            }
            let written = match (&new.value, form) {
                (Value::Text(text), Form::Scalar(ScalarStyle::SingleQuoted))
                    if is_printable(text) =>
                {
                    format!("'{}'", text.replace('\'', "''"))
                }
                _ => emit::flow(&Node { quoted: old.quoted, ..new.clone() }),
            };
            self.edits.push((span.clone(), written));
        }
        if let Some(margin) =
            slot.margin(self.text).filter(|_| new.note.is_some() && new.note != old.note)
        {
            self.edits.push((margin, emit::note(new)));
        }
        Ok(())
    }

    fn append(&mut self, slot: &Slot, lines: String) {
        let end = line_end(self.text, slot.end());
        self.edits.push((end..end, lines));
    }

    /// Takes its lines with the break before them, or at the top with the one after.
    fn remove(&mut self, slot: &Slot) {
        let (start, end) = (self.line_start(slot.start), line_end(self.text, slot.end()));
        let range = start.checked_sub(1).map_or(0..end + 1, |before| before..end);
        self.edits.push((range, String::new()));
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |before| before + 1)
    }

    fn column(&self, at: usize) -> usize {
        at - self.line_start(at)
    }
}

fn is_printable(text: &str) -> bool {
    text.chars().all(|c| c == ' ' || c.is_ascii_graphic())
}
