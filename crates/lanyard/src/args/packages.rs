//! The flag that `package render` shares with the operator.

use std::path::PathBuf;

/// The programs that stand in for functions' images.
#[derive(clap::Args)]
pub struct FunctionArgs {
    /// A program that speaks the KRM function protocol and stands in for an image; may be repeated
    #[arg(long = "function", value_name = "IMAGE=PATH", value_parser = lanyard_packages::flags::function)]
    pub functions: Vec<(String, PathBuf)>,
}
