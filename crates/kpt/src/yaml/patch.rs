//! Changing a document's text as little as makes it mean another tree.

use std::ops::Range;

use serde_saphyr::granit_parser::ScalarStyle;

use super::parse::{Form, Shape, Slot, line_end, parse};
use super::{Node, Value, emit};
use crate::Error;

/// `text`, changed to mean `wanted`. The result is read again, and refused if it does not.
pub fn patch(text: &str, wanted: &Node) -> Result<String, Error> {
    let read = |text: &str| parse(text).ok().flatten();
    let unsafe_edit = || Error::new("it cannot be edited safely; write the changed fields plainly");
    let (old, shape) = read(text).ok_or_else(unsafe_edit)?;
    let mut editor = Editor { text, edits: Vec::new() };
    if !editor.members(&old, &shape, wanted)? && old != *wanted {
        editor.edits.push((shape.span.clone(), emit::flow(wanted)));
    }
    if editor.edits.is_empty() {
        return Ok(text.to_owned());
    }
    editor.edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut patched, mut cursor) = (String::with_capacity(text.len()), 0);
    for (range, replacement) in &editor.edits {
        patched.push_str(text.get(cursor..range.start.max(cursor)).ok_or_else(unsafe_edit)?);
        patched.push_str(replacement);
        cursor = cursor.max(range.end);
    }
    patched.push_str(text.get(cursor..).ok_or_else(unsafe_edit)?);
    let faithful = read(&patched).is_some_and(|(root, _)| root == *wanted);
    faithful.then_some(patched).ok_or_else(unsafe_edit)
}

struct Editor<'a> {
    text: &'a str,
    edits: Vec<(Range<usize>, String)>,
}

impl Editor<'_> {
    /// Edits a block collection member by member. False if it has to be replaced whole.
    fn members(&mut self, old: &Node, shape: &Shape, new: &Node) -> Result<bool, Error> {
        let slots = match &shape.form {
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
                    kept.next().filter(|(_, it)| !crowded || it.start == first.start)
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
                let same = |(old, new): &(&Node, &Node)| old == new;
                let head = olds.iter().zip(news).take_while(same).count();
                let tails = olds[head..].iter().rev().zip(news[head..].iter().rev());
                let tail = tails.take_while(same).count();
                // Those before the common tail pair up, and the rest are added or removed.
                let (old_end, new_end) = (olds.len() - tail, news.len() - tail);
                let paired = old_end.min(new_end);
                if crowded && paired == 0 && old_end != new_end {
                    return Ok(false);
                }
                let pairs = (0..paired).zip(0..).chain((old_end..olds.len()).zip(new_end..));
                for (old, new) in pairs {
                    self.slot(&olds[old], &slots[old], &news[new], emit::after_dash)?;
                }
                slots[paired..old_end].iter().for_each(|slot| self.remove(slot));
                let added: String =
                    news[paired..new_end].iter().map(|it| emit::item(it, indent)).collect();
                match paired.checked_sub(1) {
                    _ if added.is_empty() => {}
                    Some(last) => self.append(&slots[last], added),
                    None => {
                        let start = self.line_start(first.start);
                        self.edits.push((start..start, format!("{}\n", &added[1..])));
                    }
                }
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
        let Shape { span, form } = &slot.shape;
        if !self.members(old, &slot.shape, new)? && old != new {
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
