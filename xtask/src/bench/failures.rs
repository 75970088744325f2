//! The measurements that could not be finished.

use anyhow::{Result, ensure};

/// Their names. Each is explained where it happens, and the benchmark goes on.
#[derive(Default)]
pub struct Failures(Vec<String>);

impl Failures {
    /// Prints the error of the measurement `name`, or else returns its figures.
    pub fn note<T>(&mut self, name: &str, outcome: Result<T>) -> Option<T> {
        let note = |error| {
            println!("\n**Not finished: {name}.**\n\n```text\n{error:#}\n```");
            self.0.push(name.to_owned());
        };
        outcome.map_err(note).ok()
    }

    pub fn finish(self) -> Result<()> {
        ensure!(self.0.is_empty(), "these did not finish: {}", self.0.join("; "));
        Ok(())
    }
}
