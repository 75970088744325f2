//! What `explain` and `map` say of Repositories, PackageVariants and their sets.
//!
//! No Git server is called. What only Git knows comes from the status that the operator wrote.

mod explain;
mod injection;
mod map;
mod references;
mod repository;

use lanyard_authority::inspect::{ExplainedKind, Inspector, Mapper, ReferringKind, ServedIn};

pub use self::injection::KindHint;
pub use self::map::PackagesMapper;

/// The packages module, as the commands see it.
pub struct PackagesInspector;

impl Inspector for PackagesInspector {
    fn explained_kinds(&self) -> Vec<ExplainedKind> {
        vec![
            ExplainedKind::of(Some(ServedIn::Readable), repository::explain),
            ExplainedKind::of(Some(ServedIn::Watched), explain::variant),
            ExplainedKind::of(Some(ServedIn::Watched), explain::set),
        ]
    }

    fn referring_kinds(&self) -> Vec<ReferringKind> {
        vec![ReferringKind::of(references::of_variant), ReferringKind::of(references::of_set)]
    }

    fn mapper(&self) -> Option<Box<dyn Mapper>> {
        Some(Box::<PackagesMapper>::default())
    }
}
