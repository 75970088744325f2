//! The references in a spec, and what the operator makes of each.
