//! Depends on every dependency of the workspace, and has no code.
//!
//! Cargo chooses a dependency's features from the packages that it is asked to build. Each crate has
//! this one as a dev-dependency, so `cargo test -p NAME` reuses what `cargo test --workspace` built.
