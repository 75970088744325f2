//! The functions of kpt's catalogue that are built in, and so need no container.

mod budget;
mod config;
mod metadata;
mod namespace;
mod replacements;
mod setters;
#[cfg(test)]
mod tests;

pub use self::budget::Budget;
pub use self::config::Config;
use crate::error::Error;
use crate::image;
use crate::object::Object;

/// A function, which edits the objects that it is given.
pub type Code = fn(&Config, &mut [&mut Object], &mut Budget) -> Result<(), Error>;

/// The code that stands in for `image`, whatever its version.
pub fn built_in(image: &str) -> Option<Code> {
    Some(match image::in_catalogue(image)? {
        "apply-replacements" => replacements::apply,
        "apply-setters" => setters::apply,
        "set-annotations" => metadata::set_annotations,
        "set-labels" => metadata::set_labels,
        "set-namespace" => namespace::set,
        _ => return None,
    })
}
