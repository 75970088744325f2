//! What `doctor`, `explain` and `map` learn of peerings.
