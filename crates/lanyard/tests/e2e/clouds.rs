//! Each cloud's store, read with a delegate's real token. The steps are the same for all of them,
//! and a file for each cloud says how its server is set up and what its messages say.

mod aws;
mod azure;
mod cloud;
mod gcp;
mod steps;
