//! `doctor`, `explain` and `map`: they gather and render what the modules find.
