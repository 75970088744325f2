//! Settings, each declared once.
//!
//! The flags of `lanyard run` and `lanyard install`, the operator's Deployment and the chart's values
//! are all made from the same [`Setting`]s.

mod flag;
mod values;

pub use self::flag::{
    ChartValue, Declared, Flag, Form, IMAGE, MountedFile, Passing, Setting, VolumeSource,
};
pub use self::values::{Values, each_in_list, switch};
