//! The modules of this binary, and the parts of a scope that only their descriptions explain.

use super::description::{Module, Requirement};
use crate::error::UsageError;
use crate::permissions::{Declaration, RUNTIME};
use crate::scope::flags::{self, DELEGATE_ACCOUNTS, INVENTORY_NAMESPACES, TOKEN_AUDIENCES};
use crate::scope::flags::{HUB_ID, NAME, NAMESPACE, RBAC_SCOPE, WATCH_NAMESPACES};
use crate::scope::{Namespaces, RbacScope, Scope};
use crate::settings::{Declared, Flag, Form, Passing, Setting};
use crate::text::commas;

/// All the modules that there are.
pub struct Modules {
    /// In the order in which a scope lists them.
    pub all: &'static [&'static Module],
    /// The flag `--modules`, whose help and default name some of them.
    pub flag: &'static Setting<String>,
    /// The settings that belong to no one module.
    pub common: &'static [&'static dyn Declared],
}

impl Modules {
    /// The modules that an instance runs.
    pub fn of(&self, scope: &Scope) -> Vec<&'static Module> {
        self.all.iter().copied().filter(|module| scope.runs(module)).collect()
    }

    /// All that an instance needs from its cluster.
    pub fn declarations(&self, scope: &Scope) -> Vec<Declaration> {
        let declared = self.of(scope).into_iter().flat_map(|module| module.declarations);
        [&RUNTIME].into_iter().chain(declared).copied().collect()
    }

    /// The common settings and those of `modules`, each once.
    pub fn settings_of(&self, modules: &[&'static Module]) -> Vec<&'static dyn Declared> {
        let mut settings = self.common.to_vec();
        for &setting in modules.iter().flat_map(|module| module.settings) {
            if !settings.iter().any(|known| known.flag().name == setting.flag().name) {
                settings.push(setting);
            }
        }
        settings
    }

    /// The flags that make up a scope.
    pub fn scope_flags(&self) -> Vec<&'static Flag> {
        let before = [&NAME.flag, &NAMESPACE.flag, &HUB_ID.flag, &self.flag.flag];
        let after = [
            &WATCH_NAMESPACES,
            &RBAC_SCOPE,
            &INVENTORY_NAMESPACES,
            &DELEGATE_ACCOUNTS,
            &TOKEN_AUDIENCES,
        ];
        let of_modules = self.scope_settings().into_iter().map(Declared::flag);
        before.into_iter().chain(after.map(|setting| &setting.flag)).chain(of_modules).collect()
    }

    /// The scope of an instance that is given no flags.
    pub fn default_scope(&self) -> Scope {
        let mut scope = Scope {
            modules: self.named(self.flag.flag.default.unwrap_or_default()).0,
            ..Scope::default()
        };
        for flag in self.scope_settings().into_iter().map(Declared::flag) {
            scope.settings.insert(flag.name, flag.default.unwrap_or_default().to_owned());
        }
        scope
    }

    /// Gives one of the [`Modules::scope_flags`] a value. If a part of it is refused, `scope` has the
    /// rest.
    pub fn set(&self, scope: &mut Scope, flag: &Flag, text: &str) -> Result<(), UsageError> {
        let refuse = |why: String| Err(UsageError(format!("--{}: {why}", flag.name)));
        if flag.name == self.flag.flag.name {
            let unknown;
            (scope.modules, unknown) = self.named(text);
            return unknown.map_or(Ok(()), |name| {
                refuse(format!("there is no {name:?}; {}", self.choices()))
            });
        }
        match flag.name {
            name if name == NAME.flag.name => text.clone_into(&mut scope.name),
            name if name == NAMESPACE.flag.name => text.clone_into(&mut scope.namespace),
            name if name == HUB_ID.flag.name => {
                scope.hub_id = (!text.is_empty()).then(|| text.to_owned())
            }
            name if name == WATCH_NAMESPACES.flag.name => {
                scope.watch = Namespaces::or_all(text.split(','))
            }
            name if name == RBAC_SCOPE.flag.name => match text.parse::<RbacScope>() {
                Ok(rbac) => scope.rbac = rbac,
                Err(why) => return refuse(why),
            },
            name if name == INVENTORY_NAMESPACES.flag.name => {
                scope.inventory = flags::items(text).collect();
                if scope.inventory.is_empty() {
                    scope.inventory.insert(scope.namespace.clone());
                }
            }
            name if name == DELEGATE_ACCOUNTS.flag.name => {
                scope.delegate_accounts = flags::items(text).collect()
            }
            name if name == TOKEN_AUDIENCES.flag.name => {
                scope.token_audiences = flags::items(text).collect()
            }
            name if flag.form == Form::List => {
                scope.settings.insert(
                    name,
                    commas(std::collections::BTreeSet::from_iter(flags::items(text))),
                );
            }
            name => _ = scope.settings.insert(name, text.to_owned()),
        }
        Ok(())
    }

    /// Checks each setting of a scope by itself.
    pub fn check_each(&self, scope: &Scope) -> Result<(), UsageError> {
        scope.check_each()?;
        for setting in self.scope_settings() {
            let flag = setting.flag();
            setting
                .check(scope.value(flag))
                .map_err(|why| UsageError(format!("--{}: {why}", flag.name)))?;
        }
        if scope.modules.is_empty() {
            return Err(UsageError(format!("--modules: name at least one; {}", self.choices())));
        }
        Ok(())
    }

    /// Checks the settings of a scope against Kubernetes' rules and against each other.
    pub fn check(&self, scope: &Scope) -> Result<(), UsageError> {
        self.check_each(scope)?;
        check_selector(scope)?;
        if let Some((flag, name)) = self.first_unwatched(scope, &scope.watch) {
            return Err(UsageError(format!(
                "--{}: {name} is not watched; add it to --watch-namespaces, or leave it out",
                flag.name
            )));
        }
        if scope.rbac == RbacScope::Namespaces && scope.watch == Namespaces::All {
            return Err(UsageError(
                "--rbac-scope=namespaces needs --watch-namespaces; list the namespaces, or use \
                 --rbac-scope=cluster to watch them all"
                    .into(),
            ));
        }
        let is_wide = |module: &&Module| module.requires.contains(&Requirement::ClusterWideBinding);
        match self.of(scope).into_iter().find(is_wide) {
            Some(module) if scope.bound() != Namespaces::All => Err(UsageError(format!(
                "--modules: {module} needs permissions across the cluster, which RoleBindings cannot \
                 give; add --rbac-scope=cluster to the watch list, or leave that module out"
            ))),
            _ => Ok(()),
        }
    }

    /// A namespace in one of the [`Module::watched_lists`] that is not among `watched`, with its flag.
    pub fn first_unwatched(
        &self,
        scope: &Scope,
        watched: &Namespaces,
    ) -> Option<(&'static Flag, String)> {
        self.of(scope).into_iter().flat_map(|module| module.watched_lists).find_map(|&flag| {
            Some((flag, scope.items(flag).into_iter().find(|name| !watched.contains(name))?))
        })
    }

    fn scope_settings(&self) -> Vec<&'static dyn Declared> {
        let mut settings = self.settings_of(self.all);
        settings.retain(|setting| setting.flag().passing == Passing::Scope);
        settings
    }

    /// The modules that a value of `--modules` stands for, and its first unknown name.
    fn named(&self, text: &str) -> (Vec<&'static str>, Option<String>) {
        let answers =
            |module: &Module, name: &str| module.name == name || module.alias == Some(name);
        let chosen =
            self.all.iter().filter(|module| flags::items(text).any(|name| answers(module, &name)));
        let unknown =
            flags::items(text).find(|name| !self.all.iter().any(|module| answers(module, name)));
        (chosen.map(|module| module.name).collect(), unknown)
    }

    fn choices(&self) -> String {
        let mut aliases = Vec::from_iter(self.all.iter().filter_map(|module| module.alias));
        aliases.dedup();
        let names = self.all.iter().map(|module| module.name).chain(aliases);
        format!("this version has the modules {}", Vec::from_iter(names).join(", "))
    }
}

fn check_selector(scope: &Scope) -> Result<(), UsageError> {
    if scope.watch_selector().is_none() {
        return Ok(());
    }
    if scope.watch != Namespaces::All {
        return Err(UsageError(
            "--watch-selector and a watch list both choose the namespaces; leave out the selector, \
             or --watch-namespaces and WATCH_NAMESPACE"
                .into(),
        ));
    }
    if scope.rbac == RbacScope::Namespaces {
        return Err(UsageError(
            "--watch-selector needs permissions in namespaces that are labelled later, which \
             RoleBindings cannot give; use --rbac-scope=cluster, or --watch-namespaces in its place"
                .into(),
        ));
    }
    Ok(())
}
