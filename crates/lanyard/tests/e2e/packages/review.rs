//! `lanyard package`, as a person uses it.
