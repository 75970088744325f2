//! YAML as a tree, and changes to the tree as changes to the text.

mod emit;
mod node;
mod overlay;
mod parse;
mod patch;
pub(crate) mod size;
#[cfg(test)]
mod tests;

pub(crate) use self::emit::{document as emit, flow};
pub(crate) use self::node::IfMissing;
pub use self::node::{Node, Value};
#[cfg(test)]
pub(crate) use self::parse::PARSES;
pub(crate) use self::parse::{DEPTH_LIMIT, parse};
pub(crate) use self::patch::Document;
