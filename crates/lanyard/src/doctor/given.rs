//! The scope flags that choose and overrule an instance.

pub use crate::args::GivenScope;
