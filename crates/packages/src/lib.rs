//! x
mod declaration;
pub use declaration::DECLARATION;
