//! How the demo prints its steps.

/// Starts a section, after an empty line.
pub fn heading(text: &str) {
    println!("\n{text}");
}

/// Prints each line of `text`, indented under the heading.
pub fn say(text: impl AsRef<str>) {
    text.as_ref().lines().for_each(|line| println!("  {line}"));
}
