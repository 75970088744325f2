//! Command-line flags, made from the settings that the modules declare.

use std::marker::PhantomData;

use clap::builder::PossibleValuesParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use lanyard_install::flags::{DEPLOYMENT, SKIP_CRDS};
use lanyard_modules::ALL;
use lanyard_runtime::scope::ScopeFlags;
use lanyard_runtime::scope::flags::NAMESPACE;
use lanyard_runtime::settings::{Declared, Flag, Form, Passing, Values};

/// The scope flags, with their defaults.
pub type ScopeArgs = Given<WholeScope>;

/// The scope flags, for a command that takes from an installed instance what they leave out.
pub type GivenScope = Given<ScopeChanges>;

/// The values that the flags of `G` were given.
pub struct Given<G> {
    pub values: Values,
    group: PhantomData<G>,
}

/// Some of the declared flags.
pub trait Group {
    /// Each flag, with its definition for clap.
    fn arguments() -> Vec<(&'static Flag, Arg)>;
}

/// See [`ScopeArgs`].
pub struct WholeScope;
/// See [`GivenScope`].
pub struct ScopeChanges;
/// The flags that decide which objects make up an instance.
pub struct InstallSettings;
/// The modules' flags of `lanyard run`.
pub struct RunSettings;

impl Group for WholeScope {
    fn arguments() -> Vec<(&'static Flag, Arg)> {
        ALL.scope_flags()
            .into_iter()
            .map(|flag| (flag, argument(flag).help_heading("Scope")))
            .collect()
    }
}

impl Group for ScopeChanges {
    /// The defaults do not apply here, so the help leaves them out.
    fn arguments() -> Vec<(&'static Flag, Arg)> {
        let arguments = WholeScope::arguments().into_iter();
        arguments.map(|(flag, arg)| (flag, arg.help(flag.help).hide_default_value(true))).collect()
    }
}

impl Group for InstallSettings {
    fn arguments() -> Vec<(&'static Flag, Arg)> {
        let skip_crds = (&SKIP_CRDS.flag, argument(&SKIP_CRDS.flag).help_heading(None));
        let others =
            of_modules("Deployment", &[DEPLOYMENT, ALL.common].concat(), Flag::is_for_install);
        [vec![skip_crds], WholeScope::arguments(), others].concat()
    }
}

impl Group for RunSettings {
    fn arguments() -> Vec<(&'static Flag, Arg)> {
        let with_variable = |flag: &Flag, arg: Arg| match (flag.passing, flag.form) {
            // A flag must be able to turn off what the variable turns on.
            (Passing::Variable(name), Form::Switch) => {
                let arg =
                    arg.env(name).action(ArgAction::Set).value_name("BOOL").default_value("false");
                arg.num_args(0..=1).require_equals(true).default_missing_value("true")
            }
            (Passing::Variable(name), _) => arg.env(name),
            _ => arg,
        };
        let arguments = of_modules("Tenants", ALL.common, Flag::is_for_run).into_iter();
        arguments.map(|(flag, arg)| (flag, with_variable(flag, arg))).collect()
    }
}

/// The `common` settings under `heading`, and then those of each module, without the scope's.
fn of_modules(
    heading: &'static str,
    common: &[&'static dyn Declared],
    has: fn(&Flag) -> bool,
) -> Vec<(&'static Flag, Arg)> {
    let groups = ALL.all.iter().map(|module| (module.heading, module.settings));
    let mut arguments = Vec::<(&Flag, Arg)>::new();
    for (heading, settings) in [(heading, common)].into_iter().chain(groups) {
        for flag in settings.iter().map(|&setting| setting.flag()) {
            let is_new = arguments.iter().all(|(known, _)| known.name != flag.name);
            if is_new && has(flag) && flag.passing != Passing::Scope {
                arguments.push((flag, argument(flag).help_heading(heading)));
            }
        }
    }
    arguments
}

/// A flag's help, with what leaving it out means.
pub fn help(flag: &Flag) -> String {
    let when_unset = flag.when_unset.map(|meaning| format!(" [default: {meaning}]"));
    flag.help.to_owned() + &when_unset.unwrap_or_default()
}

fn argument(flag: &'static Flag) -> Arg {
    let short = (flag.name == NAMESPACE.flag.name).then_some('n');
    let arg = Arg::new(flag.name).long(flag.name).short(short).help(help(flag));
    match flag.form {
        Form::Switch => return arg.action(ArgAction::SetTrue),
        Form::One(name) => arg.value_name(name),
        Form::OneOf(name, words) => {
            arg.value_name(name).value_parser(PossibleValuesParser::new(words))
        }
        Form::List => arg.value_name("LIST").action(ArgAction::Append),
        Form::Repeated(name) => arg.value_name(name).action(ArgAction::Append),
    }
    .default_value(flag.default)
}

impl<G> Given<G> {
    /// The scope flags among them.
    pub fn scope_flags(&self) -> ScopeFlags {
        ScopeFlags::new(&ALL, self.values.clone())
    }
}

impl<G: Group> FromArgMatches for Given<G> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut values = Values::default();
        for (flag, arg) in G::arguments() {
            if matches
                .value_source(flag.name)
                .is_none_or(|source| source == ValueSource::DefaultValue)
            {
                continue;
            }
            // A Deployment often sets a variable to nothing, to mean its default.
            let texts =
                matches.get_raw(flag.name).into_iter().flatten().map(|text| text.to_string_lossy());
            for text in texts.filter(|text| !text.is_empty() || arg.get_env().is_none()) {
                values.push(flag, &text);
            }
        }
        Ok(Self { values, group: PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl<G: Group> Args for Given<G> {
    fn augment_args(command: Command) -> Command {
        command.args(G::arguments().into_iter().map(|(_, arg)| arg))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
