//! What `doctor`, `explain` and `map` say about clusters.
