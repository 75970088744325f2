//! kpt packages as data. This knows no cluster and no Git, and does no I/O.
//!
//! A [`Package`] is files. Its [`Object`]s are trees that are edited freely; storing them changes
//! only the text of what differs, and checks the result by reading it again.

mod functions;
mod gates;
mod identity;
mod image;
mod kptfile;
mod merge;
mod object;
mod package;
mod path;
mod render;
mod resource_list;
mod script;
mod summary;
mod variant;
mod yaml;

pub use gates::Gate;
pub use image::{canonical_image, is_starlark};
pub use merge::{Loss, merge};
pub use object::Object;
pub use package::{File, Package};
pub use render::{Programs, render};
pub use script::run_starlark;
pub use summary::Summary;
pub use variant::{Blueprint, Injected, Origin, Point, Variant, points};
pub use yaml::{Node, Value};

/// What is wrong with a package, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(cause: impl std::fmt::Display) -> Self {
        Self(cause.to_string())
    }

    fn about(self, subject: impl std::fmt::Display) -> Self {
        Self(format!("{subject}: {}", self.0))
    }
}
