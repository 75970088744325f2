//! The secret stores that Lanyard reads, behind one trait.
