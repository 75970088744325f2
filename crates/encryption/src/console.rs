//! How a command talks to the person who runs it.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Where a command reports to its user. No line ever holds a key.
pub trait Console {
    /// Shows one line.
    fn say(&self, line: &str);
    /// Whether plans are only to be shown.
    fn is_dry_run(&self) -> bool;
    /// Succeeds if the plan that was just shown may be carried out.
    fn ask(&self) -> anyhow::Result<()>;
}

impl dyn Console + '_ {
    /// Shows a plan, and says whether to carry it out.
    pub(crate) fn propose(&self, plan: &[String]) -> anyhow::Result<bool> {
        self.say("Plan:");
        for (number, step) in (1..).zip(plan) {
            self.say(&format!("  {number}. {}", step.replace('\n', "\n     ")));
        }
        if self.is_dry_run() { Ok(false) } else { self.ask().map(|()| true) }
    }
}

/// A bar that counts to `total`. Like the spinner, it shows only on a terminal.
pub(crate) fn bar(what: &str, total: u64) -> ProgressBar {
    progress(ProgressBar::new(total), "{msg} {wide_bar} {human_pos}/{human_len}, {eta} left", what)
}

/// A sign of life for a wait of unknown length.
pub(crate) fn spinner(what: &str) -> ProgressBar {
    let spinner = progress(ProgressBar::new_spinner(), "{spinner} {msg} ({elapsed})", what);
    spinner.enable_steady_tick(Duration::from_millis(200));
    spinner
}

fn progress(bar: ProgressBar, template: &str, what: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
    bar.with_style(style).with_message(what.to_owned()).with_finish(ProgressFinish::AndClear)
}

/// The items with commas between them.
pub(crate) fn joined(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
