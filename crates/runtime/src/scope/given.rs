//! The scope flags on a command line.

use super::flags::{NAME, NAMESPACE, WATCH_NAMESPACES, WATCH_SELECTOR};
use super::namespaces::Namespaces;
use super::value::Scope;
use crate::error::UsageError;
use crate::key::Key;
use crate::module::Modules;
use crate::settings::{Flag, Values};

/// The variable that holds the watch list where no flag does.
pub const WATCH_VARIABLE: &str = "WATCH_NAMESPACE";

/// What [`WATCH_VARIABLE`] says, if it is set.
pub fn watch_variable() -> Option<Namespaces> {
    std::env::var(WATCH_VARIABLE).ok().map(|list| Namespaces::or_all(list.split(',')))
}

/// The scope flags that were given. The others come from their defaults, or from an instance.
#[derive(Clone)]
pub struct ScopeFlags {
    modules: &'static Modules,
    given: Values,
}

impl ScopeFlags {
    /// The scope flags among `given`.
    pub fn new(modules: &'static Modules, given: Values) -> Self {
        Self { modules, given }
    }

    /// `--name`, if it was given.
    pub fn name(&self) -> Option<&str> {
        self.value(&NAME.flag)
    }

    /// `--namespace`, if it was given.
    pub fn namespace(&self) -> Option<&str> {
        self.value(&NAMESPACE.flag)
    }

    /// Whether `--name` and `--namespace` allow this instance.
    pub fn chooses(&self, name: &str, namespace: &str) -> bool {
        self.name().is_none_or(|given| given == name)
            && self.namespace().is_none_or(|given| given == namespace)
    }

    /// The instance that the flags name, or else the default one.
    pub fn key(&self) -> Key {
        let default = Scope::default();
        Key::new(
            self.namespace().unwrap_or(&default.namespace),
            self.name().unwrap_or(&default.name),
        )
    }

    /// The scope that the flags describe by themselves.
    pub fn scope(&self) -> Result<Scope, UsageError> {
        self.over(&self.defaults())
    }

    /// [`ScopeFlags::scope`] with each flag checked by itself, for a command that has yet to learn
    /// the rest from an instance.
    pub fn check_each(&self) -> Result<Scope, UsageError> {
        let scope = self.applied(self.defaults())?;
        self.modules.check_each(&scope).map(|()| scope)
    }

    /// The instance `base`, with the settings that were given in place of its own.
    pub fn over(&self, base: &Scope) -> Result<Scope, UsageError> {
        let scope = self.applied(base.clone())?;
        self.modules.check(&scope).map(|()| scope)
    }

    fn defaults(&self) -> Scope {
        let Key { namespace, name } = self.key();
        let watch = watch_variable().unwrap_or(Namespaces::All);
        Scope {
            name,
            inventory: [namespace.clone()].into(),
            namespace,
            watch,
            ..self.modules.default_scope()
        }
    }

    fn applied(&self, mut scope: Scope) -> Result<Scope, UsageError> {
        let identity = [NAME.flag.name, NAMESPACE.flag.name];
        for flag in self.modules.scope_flags() {
            if let Some(text) = self.value(flag).filter(|_| !identity.contains(&flag.name)) {
                self.modules.set(&mut scope, flag, text)?;
            }
        }
        // An unset shell variable must not turn into permissions over the whole cluster.
        if self.given.has(WATCH_NAMESPACES.flag.name) && scope.watch == Namespaces::All {
            return Err(UsageError(
                "--watch-namespaces is empty; list the namespaces, or leave the flag out".into(),
            ));
        }
        if self.value(&WATCH_SELECTOR.flag) == Some("") {
            return Err(UsageError(
                "--watch-selector is empty; give a selector, or leave the flag out. `lanyard \
                 install --reset=watch-selector` removes a recorded one"
                    .into(),
            ));
        }
        Ok(scope)
    }

    fn value(&self, flag: &Flag) -> Option<&str> {
        self.given.given(flag.name).last().map(String::as_str)
    }
}
