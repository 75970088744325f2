//! Repeating a conditional write that met somebody else's.
