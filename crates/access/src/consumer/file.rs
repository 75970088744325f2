//! The provider file: which plugins a consumer has.

use std::collections::BTreeMap;
use std::path::Path;

use lanyard_api::multicluster::{ClusterProfile, Endpoint};
use lanyard_document::{Document, Error, shown};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::exec::ApiVersion;

/// The providers of a consumer, in the order in which it prefers them.
#[derive(Clone, Debug, Default)]
pub struct ProviderFile {
    providers: Vec<Provider>,
    warnings: Vec<String>,
}

/// A provider file that cannot be used. It quotes no value, since `env` may hold secrets.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct FileError(String);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Provider {
    pub name: String,
    pub api_version: ApiVersion,
    pub command: String,
    pub args: Vec<String>,
    pub env: Variables,
    pub provide_cluster_info: bool,
    pub args_policy: ArgsPolicy,
    pub env_policy: EnvPolicy,
    /// The only variables that a profile may set, if there is a list.
    pub profile_env_allowed: Option<Vec<String>>,
    /// The only variables that are inherited, if there is a list.
    pub inherit_env: Option<Vec<String>>,
    pub allow_insecure: bool,
}

/// Variables whose values may be secrets.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Variables(pub BTreeMap<String, String>);

impl std::fmt::Debug for Variables {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(crate) enum ArgsPolicy {
    #[default]
    #[serde(alias = "")]
    Ignore,
    Append,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(crate) enum EnvPolicy {
    #[default]
    #[serde(alias = "")]
    Ignore,
    AppendIfNotExists,
    Replace,
    #[serde(other)]
    Unknown,
}

/// One object of the file. Go matches keys whatever their case, so files in use have any.
struct Object<'a> {
    document: &'a Document,
    /// As the file spells it; empty for the root.
    path: String,
    fields: BTreeMap<String, (&'a str, &'a Value)>,
}

impl ProviderFile {
    /// Reads the file at `path`.
    pub fn load(path: &Path) -> Result<Self, FileError> {
        let parsed = Document::read(path).and_then(|document| Self::from_document(&document));
        parsed.map_err(|error| FileError(format!("provider file {}: {error}", path.display())))
    }

    /// Reads a provider file's text: JSON, or the same in YAML.
    pub fn parse(text: &str) -> Result<Self, FileError> {
        let parsed =
            Document::parse(text.as_bytes()).and_then(|document| Self::from_document(&document));
        parsed.map_err(|error| FileError(error.to_string()))
    }

    fn from_document(document: &Document) -> Result<Self, Error> {
        let root: Value = document.decode()?;
        let mut file = Self::default();
        let mut root = Object::new(document, String::new(), &root)?;
        for entry in root.objects("providers")?.ok_or_else(|| root.lacks("providers"))? {
            let provider = provider(entry, &mut file.warnings)?;
            if file.names().contains(&provider.name.as_str()) {
                file.warnings.push(format!(
                    "provider {} is listed again; only the first is used",
                    provider.name
                ));
            }
            file.providers.push(provider);
        }
        root.finish(&mut file.warnings);
        Ok(file)
    }

    /// What was odd about the file, such as keys that mean nothing.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The providers' names.
    pub fn names(&self) -> Vec<&str> {
        self.providers.iter().map(|provider| provider.name.as_str()).collect()
    }

    /// The file's order decides, not the profile's.
    pub(crate) fn choose<'a>(
        &'a self,
        profile: &'a ClusterProfile,
    ) -> Option<(&'a Provider, &'a Endpoint)> {
        self.providers.iter().find_map(|provider| {
            Some((provider, profile.provider(&provider.name)?.cluster.as_ref()?))
        })
    }
}

fn provider(mut entry: Object, warnings: &mut Vec<String>) -> Result<Provider, Error> {
    let mut exec = entry.object("execConfig")?;
    let mut env = Variables::default();
    for mut variable in exec.objects("env")?.unwrap_or_default() {
        env.0
            .insert(variable.word("name")?, variable.get("value", "a string")?.unwrap_or_default());
        variable.finish(warnings);
    }
    let versions = "client.authentication.k8s.io/v1 or client.authentication.k8s.io/v1beta1";
    let provider = Provider {
        name: entry.word("name")?,
        api_version: exec.get("apiVersion", versions)?.ok_or_else(|| exec.lacks("apiVersion"))?,
        command: exec.word("command")?,
        args: exec.get("args", "a list of strings")?.unwrap_or_default(),
        env,
        provide_cluster_info: exec.get("provideClusterInfo", "true or false")?.unwrap_or_default(),
        args_policy: entry.get("profileSourcedCLIArgsPolicy", "a string")?.unwrap_or_default(),
        env_policy: entry.get("profileSourcedEnvVarsPolicy", "a string")?.unwrap_or_default(),
        profile_env_allowed: entry.get("profileSourcedEnvVarsAllowed", "a list of names")?,
        inherit_env: entry.get("inheritEnv", "a list of names")?,
        allow_insecure: entry.get("allowInsecure", "true or false")?.unwrap_or_default(),
    };
    if provider.args_policy == ArgsPolicy::Unknown || provider.env_policy == EnvPolicy::Unknown {
        warnings.push(format!(
            "{} has an unknown policy, so a profile with that extension will be refused",
            entry.path
        ));
    }
    // A controller has nobody to ask, so these mean nothing.
    for key in ["interactiveMode", "installHint"] {
        exec.get::<IgnoredAny>(key, "anything")?;
    }
    exec.finish(warnings);
    entry.finish(warnings);
    Ok(provider)
}

impl<'a> Object<'a> {
    fn new(document: &'a Document, path: String, value: &'a Value) -> Result<Self, Error> {
        let mut object = Self { document, path, fields: BTreeMap::new() };
        let Some(fields) = value.as_object() else {
            let cause = format!("{} must be an object", object.name());
            return Err(document.error_at(&object.path, cause));
        };
        let fields = fields.iter().map(|(key, value)| (key.to_lowercase(), (key.as_str(), value)));
        object.fields.extend(fields);
        Ok(object)
    }

    fn name(&self) -> &str {
        if self.path.is_empty() { "the file" } else { &self.path }
    }

    fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    /// A field's path and its value.
    fn take(&mut self, key: &str) -> Option<(String, &'a Value)> {
        let (spelled, value) = self.fields.remove(&key.to_lowercase())?;
        (!value.is_null()).then(|| (self.path_of(spelled), value))
    }

    fn get<T: Deserialize<'a>>(&mut self, key: &str, expected: &str) -> Result<Option<T>, Error> {
        let Some((path, value)) = self.take(key) else { return Ok(None) };
        T::deserialize(value).map(Some).map_err(|_| self.mistyped(&path, key, expected))
    }

    fn word(&mut self, key: &str) -> Result<String, Error> {
        self.get::<String>(key, "a string")?
            .filter(|word| !word.is_empty())
            .ok_or_else(|| self.lacks(key))
    }

    fn object(&mut self, key: &str) -> Result<Self, Error> {
        let (path, value) = self.take(key).ok_or_else(|| self.lacks(key))?;
        Self::new(self.document, path, value)
    }

    fn objects(&mut self, key: &str) -> Result<Option<Vec<Self>>, Error> {
        let Some((path, value)) = self.take(key) else { return Ok(None) };
        let list = value.as_array().ok_or_else(|| self.mistyped(&path, key, "a list"))?;
        list.iter()
            .enumerate()
            .map(|(index, value)| Self::new(self.document, format!("{path}[{index}]"), value))
            .collect::<Result<_, _>>()
            .map(Some)
    }

    fn mistyped(&self, path: &str, key: &str, expected: &str) -> Error {
        self.document.error_at(path, format!("{key} of {} must be {expected}", self.name()))
    }

    fn lacks(&self, key: &str) -> Error {
        self.document.error_at(&self.path_of(key), format!("{} needs {key}", self.name()))
    }

    fn finish(self, warnings: &mut Vec<String>) {
        warnings.extend(self.fields.values().map(|(key, _)| {
            let cause =
                format!("{} has the unknown key {}, which is ignored", self.name(), shown(key));
            self.document.error_at(&self.path_of(key), cause).to_string()
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"{"providers": [{"name": "a", "execConfig": {
        "apiVersion": "client.authentication.k8s.io/v1", "command": "plugin", "args": null,
        "env": [{"name": "KEY", "value": "hunter2"}], "interactiveMode": "Always"}}]}"#;

    #[test]
    fn spelling_and_encoding_change_nothing() {
        let yaml = "# a comment\nproviders:\n- name: a\n  execConfig:\n    apiVersion: client.authentication.k8s.io/v1\n    \
                    command: plugin\n    env: [{name: KEY, value: hunter2}]\n  profileSourcedCLIArgsPolicy: ''";
        let variants = [
            format!("\u{feff}{}", FILE.replace('\n', "\r\n\t")),
            FILE.replace("apiVersion", "APIVersion")
                .replace("command", "Command")
                .replace("value", "Value"),
            yaml.to_owned(),
        ];
        for text in variants {
            let file = ProviderFile::parse(&text).unwrap();
            assert_eq!(
                (&file.providers, file.warnings()),
                (&ProviderFile::parse(FILE).unwrap().providers, &[][..]),
                "{text}"
            );
            assert!(!format!("{file:?}").contains("hunter2"));
        }
    }

    #[test]
    fn a_mistake_is_located_and_not_quoted() {
        let unclosed = "line 3, column 83: a file that opens with a brace must be JSON, with no \
                        comment or trailing comma: expected `,` or `}`";
        let cases = [
            (FILE.replace("\"Always\"}", "\"Always\""), unclosed),
            (
                FILE.replace("\"plugin\"", "\"\""),
                "line 2, column 69: providers[0].execConfig needs command",
            ),
            (
                FILE.replace("null", "\"hunter2\""),
                "line 2, column 87: args of providers[0].execConfig must be a list of strings",
            ),
            (
                FILE.replace("/v1", "/v1alpha1"),
                "line 2, column 23: apiVersion of providers[0].execConfig must be client",
            ),
            (FILE.replace("providers", "provider"), "line 1, column 1: the file needs providers"),
            (String::new(), "it is empty"),
        ];
        for (text, expected) in cases {
            let error = ProviderFile::parse(&text).unwrap_err().to_string();
            assert!(error.starts_with(expected) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn an_unknown_key_is_a_warning() {
        let file = ProviderFile::parse(&FILE.replace("\"args\"", "\"arguments\"")).unwrap();
        assert_eq!(
            file.warnings(),
            [
                "line 2, column 92: providers[0].execConfig has the unknown key arguments, which is ignored"
            ]
        );
    }
}
