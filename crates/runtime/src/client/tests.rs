//! The client against a real HTTP server in memory, on a paused clock.

mod calls;
mod connections;
mod lists;
mod plugins;
