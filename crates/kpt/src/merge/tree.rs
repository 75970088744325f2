//! Merging one object.

use indexmap::{IndexMap, IndexSet};

use super::keys::{Keys, Members};
use crate::error::Error;
use crate::yaml::{Node, Value};

/// Base, upstream and local.
type Sides<'a> = [Option<&'a Node>; 3];

#[derive(Default)]
pub struct Merger {
    /// The path of each local change that was overridden, and what was there.
    pub lost: Vec<(String, Option<Node>)>,
}

impl Merger {
    /// The merged value; `None` if there is to be none. A null is a value like any other.
    pub fn merge(&mut self, sides: Sides, keys: Keys, path: &str) -> Result<Option<Node>, Error> {
        let [base, theirs, ours] = sides;
        let (Some(new), Some(own)) = (theirs, ours) else { return Ok(self.whole(sides, path)) };
        let value = match (&new.value, &own.value) {
            _ if theirs == base || theirs == ours => own.value.clone(),
            (Value::Map(_), Value::Map(_)) => {
                let fields = sides.map(|side| side.and_then(Node::fields).into_iter().flatten());
                let fields =
                    fields.map(|side| side.map(|(name, node)| (name.clone(), node)).collect());
                Value::Map(self.members(&fields, path, |name| (keys.field(name), step(name)))?)
            }
            (Value::List(_), Value::List(_)) => {
                match keys.items(sides.map(|side| side.map_or(&[][..], Node::items))) {
                    Some(items) => Value::List(
                        self.members(&items, path, |key| (keys.item(), key.to_owned()))?
                            .into_values()
                            .collect(),
                    ),
                    None => return Ok(self.whole(sides, path)),
                }
            }
            (Value::Null, _) | (_, Value::Null) => return Ok(self.whole(sides, path)),
            _ if ours == base || (new.scalar().is_some() && own.scalar().is_some()) => {
                return Ok(self.whole(sides, path));
            }
            _ => {
                return Err(Error::new(format!(
                    "{path} is of one kind here and of another upstream"
                )));
            }
        };
        Ok(Some(Node { value, note: note(sides), quoted: own.quoted }))
    }

    /// Local members keep their order, and upstream's new ones follow.
    fn members<'k>(
        &mut self,
        sides: &[Members; 3],
        path: &str,
        enter: impl Fn(&str) -> (Keys<'k>, String),
    ) -> Result<IndexMap<String, Node>, Error> {
        let mut merged = IndexMap::new();
        for name in sides[2].keys().chain(sides[1].keys()).collect::<IndexSet<_>>() {
            let (keys, step) = enter(name);
            let path = if path.is_empty() { step } else { format!("{path}.{step}") };
            let member =
                self.merge(sides.each_ref().map(|side| side.get(name).copied()), keys, &path)?;
            merged.extend(member.map(|member| (name.clone(), member)));
        }
        Ok(merged)
    }

    fn whole(&mut self, sides @ [base, theirs, ours]: Sides, path: &str) -> Option<Node> {
        if theirs == base || theirs == ours {
            return ours.cloned();
        }
        if ours != base {
            self.lost.push((path.to_owned(), ours.cloned()));
        }
        Some(Node { note: note(sides), ..theirs?.clone() })
    }
}

/// A comment merges as a value does, except that none is ever removed.
fn note(sides: Sides) -> Option<String> {
    let [base, theirs, ours] = sides.map(|side| side?.note.clone());
    if ours == base { theirs.or(ours) } else { ours }
}

fn step(name: &str) -> String {
    if name.contains('.') { format!("[{name}]") } else { name.to_owned() }
}
