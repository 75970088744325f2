//! The parts of the Helm chart, and of the manual, that are made from the modules' descriptions. A test
//! keeps the files in the repository equal to them.

mod declarations;
mod permissions_table;
mod values;

pub use self::declarations::generated_files;
pub use self::permissions_table::permissions_table;
pub use self::values::{values_schema, values_section};
