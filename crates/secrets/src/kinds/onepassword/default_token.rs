//! The operator's own Connect token.
