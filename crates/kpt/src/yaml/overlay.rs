//! Restoring the comments and quotes that a function's output has lost.

use super::node::{Node, Value};

/// How many comparisons may go into finding the items of one list that have moved.
const MOST_COMPARISONS: usize = 1_000_000;

impl Node {
    /// Takes from `old` the comments, quotes and spellings of numbers that it lacks.
    pub(crate) fn inherit(&mut self, old: &Self) {
        self.note = self.note.take().or_else(|| old.note.clone());
        self.quoted = old.quoted;
        match (&mut self.value, &old.value) {
            (Value::Map(fields), Value::Map(olds)) => {
                for (name, field) in fields {
                    olds.get(name).into_iter().for_each(|old| field.inherit(old));
                }
            }
            (Value::List(items), Value::List(olds)) => {
                for (from, item) in pair(olds, items).into_iter().zip(items) {
                    from.into_iter().for_each(|from| item.inherit(&olds[from]));
                }
            }
            (Value::Float(_) | Value::Integer(_), Value::Float(written)) => {
                let number = self.scalar().and_then(|text| text.parse::<f64>().ok());
                if number.is_some() && number == written.parse().ok() {
                    self.value = old.value.clone();
                }
            }
            _ => {}
        }
    }
}

/// For each of `news`, which of `olds` it was: an equal one, one of its name, or one in its place.
pub fn pair(olds: &[Node], news: &[Node]) -> Vec<Option<usize>> {
    let same = |(old, new): &(&Node, &Node)| old == new;
    let head = olds.iter().zip(news).take_while(same).count();
    let tail = olds[head..].iter().rev().zip(news[head..].iter().rev()).take_while(same).count();
    let (old_end, new_end) = (olds.len() - tail, news.len() - tail);

    let mut free = Vec::from_iter((0..olds.len()).map(|at| (head..old_end).contains(&at)));
    let mut pairs = Vec::from_iter((0..head).map(Some));
    pairs.resize(new_end, None);
    let namesakes: fn(&Node, &Node) -> bool =
        |old, new| old.at(&["name"]).is_some_and(|name| Some(name) == new.at(&["name"]));
    if (old_end - head).saturating_mul(new_end - head) <= MOST_COMPARISONS {
        for alike in [Node::eq, namesakes] {
            for (pair, new) in pairs.iter_mut().zip(news).filter(|(pair, _)| pair.is_none()) {
                *pair = (head..old_end).find(|&at| free[at] && alike(&olds[at], new));
                pair.iter().for_each(|&at| free[at] = false);
            }
        }
    }
    let mut next = 0;
    for pair in &mut pairs {
        if pair.is_none() && free.get_mut(next).is_some_and(std::mem::take) {
            *pair = Some(next);
        }
        next = pair.map_or(next, |at| at + 1);
    }
    pairs.extend((old_end..olds.len()).map(Some));
    pairs
}
