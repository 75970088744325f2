//! What tells one version from another, for `pollVersions`. No I/O.
//!
//! A secret that is deleted and made again has a version 1 again, so a stamp needs the version's
//! time too. An access does not give that time. A read therefore takes its stamp from the last
//! description that came before it. After a start there is none, and each secret is accessed twice.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::cloud::{Stamp, Target};

/// Beyond this many all are forgotten, which costs only reads.
const LIMIT: usize = 4096;

/// An enabled version, as `GetSecretVersion` describes it.
#[derive(Clone)]
pub struct Description {
    pub number: u64,
    pub create_time: String,
}

impl Description {
    pub fn stamp(&self) -> Stamp {
        Stamp(format!("{} of {}", self.number, self.create_time))
    }
}

/// The last description of each target.
#[derive(Default)]
pub struct Descriptions(Mutex<HashMap<Target, Description>>);

impl Descriptions {
    pub fn get(&self, target: &Target) -> Option<Description> {
        self.0.lock().get(target).cloned()
    }

    pub fn set(&self, target: &Target, description: Description) {
        let mut all = self.0.lock();
        if all.len() >= LIMIT {
            all.clear();
        }
        all.insert(target.clone(), description);
    }
}

/// The stamp of an access that gave version `number`. With no `earlier` description of that version
/// it equals none, and only makes the next poll ask for one.
pub fn of_access(number: u64, earlier: Option<Description>) -> Stamp {
    match earlier {
        Some(description) if description.number == number => description.stamp(),
        _ => Stamp(number.to_string()),
    }
}
