//! The drafts that a variant makes and updates.
