//! The manual: its pages agree with the checkout, and its examples work.

mod dry_run;
mod files;
mod gitops;
mod markdown;
mod pages;
mod pull_secret;

/// The text of a file of the checkout, with each placeholder replaced.
fn example(path: &str, replacements: &[(&str, &str)]) -> String {
    let text = std::fs::read_to_string(markdown::root().join(path)).expect(path);
    replacements.iter().fold(text, |text, (placeholder, real)| {
        assert!(text.contains(placeholder), "{path} has no {placeholder}");
        text.replace(placeholder, real)
    })
}
