//! The ledger and its rules, on a paused clock.
