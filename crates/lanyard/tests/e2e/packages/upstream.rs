//! Packages and repositories that other projects wrote.
