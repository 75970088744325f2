//! Looking at a hub with the caller's own permissions, and what modules find there.
