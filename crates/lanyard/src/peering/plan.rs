//! What a dry run prints.

use std::fmt::Display;

use anyhow::Result;

use super::side::Side;
use crate::output;

/// The changes that a command would make, in order.
#[derive(Default)]
pub struct Plan(Vec<String>);

impl Plan {
    /// Adds a change to `side`, such as `create Namespace x`.
    pub fn add(&mut self, side: &Side, change: impl Display) {
        self.0.push(format!("On {}, would {change}.", side.id));
    }

    /// Prints one line for each change.
    pub fn print(self) -> Result<()> {
        let text =
            if self.0.is_empty() { "Nothing would change.".to_owned() } else { self.0.join("\n") };
        Ok(output::line(text)?)
    }
}
