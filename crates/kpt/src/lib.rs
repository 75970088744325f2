//! kpt packages as data. This knows no cluster and no Git, and does no I/O.
//!
//! A [`Package`] is files. Its [`Object`]s are trees that are edited freely; storing them changes
//! only the text of what differs, and checks the result by reading it again.

mod error;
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

pub use error::Error;
pub use gates::Gate;
pub use image::{canonical_image, is_starlark};
pub use merge::{Loss, merge};
pub use object::Object;
pub use package::{File, Package};
pub use render::{Programs, render};
pub use script::run_starlark;
pub use summary::Summary;
pub use variant::{Blueprint, Injected, Origin, Point, Variant, points};
pub use yaml::size::within_values;
pub use yaml::{Node, Value};
