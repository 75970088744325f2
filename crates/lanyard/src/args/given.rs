//! Telling the scope flags that were given from their defaults.

use std::collections::BTreeSet;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use lanyard_runtime::{Key, Scope};

use super::{InstanceArgs, ScopeArgs, UsageError};

/// The scope flags, for a command that takes from an installed instance what they leave out.
pub struct GivenScope {
    instance: InstanceArgs,
    flags: ScopeArgs,
    /// The IDs of those on the command line.
    given: BTreeSet<String>,
}

impl GivenScope {
    /// `--name`, if it was given.
    pub fn name(&self) -> Option<&str> {
        self.given.contains("instance").then_some(&self.instance.name)
    }

    /// `--namespace`, if it was given.
    pub fn namespace(&self) -> Option<&str> {
        self.given.contains("namespace").then_some(&self.instance.namespace)
    }

    /// Whether `--name` and `--namespace` allow this instance.
    pub fn chooses(&self, name: &str, namespace: &str) -> bool {
        self.name().is_none_or(|it| it == name) && self.namespace().is_none_or(|it| it == namespace)
    }

    /// The instance that the flags name, or else the default one.
    pub fn key(&self) -> Key {
        Key::new(&self.instance.namespace, &self.instance.name)
    }

    /// Refuses a value that no installed scope could make right.
    pub fn check_each(&self) -> Result<(), UsageError> {
        self.flags.clone().each_checked().map(drop)
    }

    /// The instance `base`, with the settings that were given in place of its own.
    pub fn over(&self, base: &Scope) -> Result<Scope, UsageError> {
        self.flags.over(base, &self.given)
    }
}

impl FromArgMatches for GivenScope {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let ids = matches.ids().map(|id| id.as_str());
        let given = ids.filter(|id| matches.value_source(id) == Some(ValueSource::CommandLine));
        let given = given.map(str::to_owned).collect();
        let instance = InstanceArgs::from_arg_matches(matches)?;
        Ok(Self { instance, flags: ScopeArgs::from_arg_matches(matches)?, given })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl Args for GivenScope {
    /// The defaults do not apply here, so the help leaves them out.
    fn augment_args(command: Command) -> Command {
        ScopeArgs::augment_args(command).mut_args(|arg: Arg| {
            if arg.get_help_heading() != Some("Scope") {
                return arg;
            }
            let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
            let help = help.split(" [default").next().unwrap_or_default().to_owned();
            arg.help(help).hide_default_value(true)
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::scope::{Module, Namespaces, RbacScope};

    use super::*;

    #[test]
    fn only_the_flags_that_are_given_replace_a_setting() {
        let over = |flags: &str, base: &Scope| {
            let command = GivenScope::augment_args(Command::new("it").no_binary_name(true));
            let matches = command.get_matches_from(flags.split_whitespace());
            GivenScope::from_arg_matches(&matches).unwrap().over(base)
        };
        let unusual = Scope {
            hub_id: Some("hub".into()),
            modules: [Module::Packages].into(),
            watch: Namespaces::one("a"),
            rbac: RbacScope::Cluster,
            inventory: ["fleet".into()].into(),
            delegate_accounts: ["d".into()].into(),
            token_audiences: vec!["t".into()],
            injectable_kinds: ["k".into()].into(),
            slice_role: "edit".into(),
            ..Scope::default()
        };
        let all = "--hub-id=hub --modules=packages --watch-namespaces=a --rbac-scope=cluster \
                   --inventory-namespaces=fleet --delegate-accounts=d --token-audiences=t \
                   --injectable-kinds=k --slice-role=edit";
        assert_eq!(over(all, &Scope::default()).unwrap(), unusual);
        assert_eq!(over("", &unusual).unwrap(), unusual);
        assert_eq!(over("--rbac-scope=auto", &unusual).unwrap().rbac, RbacScope::Auto);
        assert!(over("--rbac-scope=namespaces", &unusual).is_ok());
        assert!(over("--rbac-scope=namespaces", &Scope::default()).is_err());
    }
}
