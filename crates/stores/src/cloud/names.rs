//! From a path to the name of a cloud's secret, and back. No I/O.

use lanyard_runtime::{Problem, Reason, text};

use super::api::Target;
use crate::item::ItemRef;
use crate::layout::ItemLayout;
use crate::store::Child;

const VERSION_LIMIT: usize = 256;

/// What a store allows in a name.
#[derive(Clone, Copy)]
pub struct NameRules {
    /// What the `/` of a path becomes. A store whose names have no `/` has no subfolders.
    pub separator: char,
    /// The characters besides letters and digits.
    pub others: &'static str,
    pub longest: usize,
    pub ignores_case: bool,
    /// Whether a path may be an ARN, where there is no prefix.
    pub takes_arns: bool,
}

/// The names that one source can read.
#[derive(Clone)]
pub struct Names {
    pub rules: NameRules,
    /// What every name starts with, a separator included.
    pub prefix: String,
}

impl Names {
    /// The secret that `item` means. It is never outside the prefix.
    pub fn target(&self, item: &ItemRef) -> Result<Target, Problem> {
        let version = item.version().cloned();
        if let Some(version) = &version {
            let text = &version.0;
            if !is_made_of(text, "-_.")
                || text.len() > VERSION_LIMIT
                || text.trim_matches('.').is_empty()
            {
                return Err(invalid("version", text).fix("use letters, digits and -_."));
            }
        }
        Ok(Target { name: self.name(&item.path)?, version })
    }

    /// What the name of every secret in `folder` starts with.
    pub fn start_of(&self, folder: &str) -> Result<String, Problem> {
        Ok(format!("{}{}", self.below_prefix(folder)?, self.rules.separator))
    }

    /// The entries that `names` give the folder whose names have this `start`.
    pub fn children<'a>(&self, start: &str, names: impl Iterator<Item = &'a String>) -> Vec<Child> {
        let rests = names.filter_map(|name| self.strip(name, start));
        // No path can name a secret such as `a//b` or `a/`.
        let children =
            rests.filter(|rest| has_plain_segments(rest)).map(|rest| match rest.split_once('/') {
                Some((folder, _)) => Child::Folder(folder.to_owned()),
                None => Child::Item(rest.to_owned()),
            });
        children.collect()
    }

    /// Refuses a prefix, from `field`, that no name can have or that does not end a word.
    pub fn check_prefix(&self, field: &str) -> Result<(), Problem> {
        let (prefix, NameRules { separator, others, .. }) = (&self.prefix, self.rules);
        let inner = prefix.strip_prefix('/').unwrap_or(prefix);
        if !is_made_of(prefix, others) {
            Err(invalid(field, prefix).fix(format!("use letters, digits and {others}")))
        } else if prefix.ends_with(|c: char| c.is_ascii_alphanumeric()) {
            let cause = format!("{field} {prefix} would also cover the names of {prefix}2");
            Err(Problem::new(Reason::InvalidSpec, cause).fix(format!("write {prefix}{separator}")))
        } else if inner.strip_suffix('/').is_some_and(|folder| !has_plain_segments(folder)) {
            Err(invalid(field, prefix).fix("write it with no '//', and no '.' or '..' segment"))
        } else {
            Ok(())
        }
    }

    /// The one spelling of `name`.
    pub fn folded(&self, name: &str) -> String {
        if self.rules.ignores_case { name.to_ascii_lowercase() } else { name.to_owned() }
    }

    fn name(&self, path: &str) -> Result<String, Problem> {
        if !(self.rules.takes_arns && path.starts_with("arn:")) {
            return self.below_prefix(path);
        }
        if !self.prefix.trim_matches('/').is_empty() {
            return Err(Problem::new(
                Reason::InvalidSpec,
                "an ARN could leave the source's pathPrefix",
            )
            .fix("write the name below the prefix, or use a source that has none"));
        }
        // A further colon would select a version.
        match path.splitn(8, ':').collect::<Vec<_>>()[..] {
            [_, _, _, _, _, "secret", name] | [_, _, _, _, _, name]
                if is_made_of(name, self.rules.others) =>
            {
                Ok(path.to_owned())
            }
            _ => {
                Err(invalid("ARN", path).fix("copy the whole ARN, and put a version in versionId"))
            }
        }
    }

    fn below_prefix(&self, path: &str) -> Result<String, Problem> {
        let (name, NameRules { others, longest, .. }) = (self.joined(path), self.rules);
        if !has_plain_segments(path) {
            Err(invalid("path", path)
                .fix("write it with no '/' at either end, no '//' and no '.' or '..'"))
        } else if !is_made_of(&name, others) || name.len() > longest {
            let fix =
                format!("use at most {longest} letters, digits and {others}, the prefix included");
            Err(invalid("path", path).fix(fix))
        } else {
            Ok(name)
        }
    }

    fn joined(&self, path: &str) -> String {
        let path = path.replace('/', &self.rules.separator.to_string());
        self.folded(&format!("{}{path}", self.prefix))
    }

    /// The rest of `name` as it is spelled there, if it has this `start`.
    fn strip<'a>(&self, name: &'a str, start: &str) -> Option<&'a str> {
        let (head, rest) = name.split_at_checked(start.len())?;
        let is_same =
            head == start || (self.rules.ignores_case && head.eq_ignore_ascii_case(start));
        is_same.then_some(rest)
    }
}

/// A configuration of a cloud's store.
pub trait NamedSecrets {
    fn names(&self) -> Names;

    /// What tells this store's secrets from their namesakes elsewhere. An item is this and a name.
    fn home(&self) -> String;

    /// The name in `text`, if that is the ARN or the URL of one of this store's secrets.
    fn name_in<'a>(&self, text: &'a str) -> Option<&'a str>;
}

impl<C: NamedSecrets> ItemLayout for C {
    fn item(&self, path: &str) -> String {
        match self.name_in(path) {
            Some(name) => format!("{}{name}", self.home()),
            None => format!("{}{}", self.home(), self.names().joined(path)),
        }
    }

    fn item_spelled(&self, text: &str) -> Option<String> {
        let (home, names) = (self.home(), self.names());
        let name = text.strip_prefix(&home).or_else(|| self.name_in(text)).unwrap_or(text);
        is_made_of(name, names.rules.others).then(|| format!("{home}{}", names.folded(name)))
    }

    fn path(&self, item: &str) -> Option<String> {
        let names = self.names();
        let path = names.strip(item.strip_prefix(&self.home())?, &names.prefix)?;
        has_plain_segments(path).then(|| path.to_owned())
    }

    fn folder_start(&self, folder: &str) -> String {
        format!("{}{}", self.item(folder), self.names().rules.separator)
    }
}

fn is_made_of(text: &str, others: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn has_plain_segments(path: &str) -> bool {
    path.split('/').all(|segment| !matches!(segment, "" | "." | ".."))
}

fn invalid(what: &str, value: &str) -> Problem {
    Problem::new(Reason::InvalidSpec, format!("{what} {:?} is not valid", text::clip(value, 100)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::item::Version;

    const NESTED: NameRules = NameRules {
        separator: '/',
        others: "/_.-",
        longest: 20,
        ignores_case: false,
        takes_arns: true,
    };
    const FLAT: NameRules = NameRules {
        separator: '-',
        others: "-",
        longest: 20,
        ignores_case: true,
        takes_arns: false,
    };

    fn names(rules: NameRules, prefix: &str) -> Names {
        Names { rules, prefix: prefix.to_owned() }
    }

    #[test]
    fn no_path_leaves_the_prefix_or_selects_a_version() {
        let arn = "arn:aws:secretsmanager:eu-west-1:1:secret:db-AbCdEf";
        let parameter = "arn:aws:ssm:eu-west-1:1:parameter/db";
        let cases = [
            (NESTED, "team/", "apps/Db", Some("team/apps/Db")),
            (NESTED, "team/", "../other/db", None),
            (NESTED, "team/", "/db", None),
            (NESTED, "team/", "db:3", None),
            (NESTED, "team/", "a-name-that-is-too-long", None),
            (NESTED, "team/", arn, None),
            (NESTED, "", arn, Some(arn)),
            (NESTED, "/", parameter, Some(parameter)),
            (NESTED, "/", "arn:aws:ssm:eu-west-1:1:parameter/db:3", None),
            (FLAT, "Team-", "apps/Db", Some("team-apps-db")),
            (FLAT, "team-", "db?x=1", None),
            (FLAT, "", arn, None),
        ];
        for (rules, prefix, path, expected) in cases {
            let name = names(rules, prefix).target(&ItemRef::latest(path)).ok().map(|it| it.name);
            assert_eq!(name.as_deref(), expected, "{path}");
        }
        for version in ["", "..", "1/../../other", "1:access"] {
            assert!(names(FLAT, "").target(&ItemRef::at("db", Version(version.into()))).is_err());
        }
    }

    #[test]
    fn a_prefix_ends_a_word() {
        for (rules, prefix, is_valid) in [
            (FLAT, "", true),
            (FLAT, "team-a-", true),
            (FLAT, "team-a", false),
            (FLAT, "team/", false),
            (NESTED, "/", true),
            (NESTED, "/team/a/", true),
            (NESTED, "team/../", false),
        ] {
            assert_eq!(names(rules, prefix).check_prefix("prefix").is_ok(), is_valid, "{prefix}");
        }
    }

    #[test]
    fn a_folder_has_the_names_that_go_on_after_its_separator() {
        let listed = ["web", "web2/db", "web/db", "web/a/b", "web//c", "WEB-Api-key", "web-"]
            .map(String::from);
        let item = |name: &str| Child::Item(name.to_owned());
        let nested = names(NESTED, "").children("web/", listed.iter());
        assert_eq!(nested, [item("db"), Child::Folder("a".to_owned())]);
        assert_eq!(names(FLAT, "").children("web-", listed.iter()), [item("Api-key")]);
    }
}
