//! What `doctor`, `explain` and `map` learn from this module.
