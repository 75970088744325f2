//! The flags that name an instance, for the commands that need no more of its scope.

use lanyard_runtime::scope::flags::{HUB_ID, NAME, NAMESPACE};

use super::declared::help;

/// The flags that name an instance.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Scope")]
pub struct InstanceArgs {
    #[arg(long = "name", id = "instance", value_name = "NAME", help = NAME.flag.help, default_value = NAME.flag.default)]
    pub name: String,
    #[arg(long, short, help = NAMESPACE.flag.help, default_value = NAMESPACE.flag.default)]
    pub namespace: String,
    #[arg(long, value_name = "ID", help = help(&HUB_ID.flag))]
    pub hub_id: Option<String>,
}
