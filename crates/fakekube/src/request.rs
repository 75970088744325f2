//! What a request asks for.

use http::Method;
use serde_json::Value;

/// The verbs that the server knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are Kubernetes' own words")]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
}

/// The objects that a request is about. An empty namespace or name stands for all.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

pub struct Request {
    pub verb: Verb,
    pub address: Address,
    pub subresource: Option<String>,
    selector: String,
    fields: String,
    /// Where a watch starts.
    pub version: usize,
    pub body: Value,
}

impl Request {
    /// `None` for a path that is no object's, such as `/livez`.
    pub fn parse(method: &Method, uri: &http::Uri, body: &[u8]) -> Option<Self> {
        let segments = Vec::from_iter(uri.path().split('/').skip(1));
        let (["api", _, rest @ ..] | ["apis", _, _, rest @ ..]) = &segments[..] else {
            return None;
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let query = |name: &str| {
            let mut pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
            pairs
                .find(|(key, _)| key == name)
                .map(|(_, value)| value.into_owned())
                .unwrap_or_default()
        };
        let name = rest.get(1).copied().unwrap_or_default();
        let verb = match *method {
            Method::POST => Verb::Create,
            Method::PUT => Verb::Update,
            Method::PATCH => Verb::Patch,
            Method::DELETE => Verb::Delete,
            _ if query("watch") == "true" => Verb::Watch,
            _ if name.is_empty() => Verb::List,
            _ => Verb::Get,
        };
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let name = if name.is_empty() {
            body["metadata"]["name"].as_str().unwrap_or_default()
        } else {
            name
        };
        Some(Self {
            verb,
            address: Address {
                resource: (*rest.first()?).into(),
                namespace: namespace.into(),
                name: name.into(),
            },
            subresource: rest.get(2).map(ToString::to_string),
            selector: query("labelSelector"),
            fields: query("fieldSelector"),
            version: query("resourceVersion").parse().unwrap_or_default(),
            body,
        })
    }

    /// Whether a list or a watch includes `object`, which is at `address`.
    pub fn selects(&self, address: &Address, object: &Value) -> bool {
        let label = |key: &str| object["metadata"]["labels"][key].as_str();
        let holds = |term: &str| match (
            term.split_once("!="),
            term.split_once('='),
            term.strip_prefix('!'),
        ) {
            (Some((key, value)), ..) => label(key) != Some(value),
            (_, Some((key, value)), _) => label(key) == Some(value),
            (.., Some(key)) => label(key).is_none(),
            _ => label(term).is_some(),
        };
        let field =
            |path: &str| path.split('.').fold(object, |parent, name| &parent[name]).as_str();
        let field_holds = |term: &str| match (term.split_once("!="), term.split_once('=')) {
            (Some((path, value)), _) => field(path) != Some(value),
            (_, Some((path, value))) => field(path) == Some(value),
            _ => false,
        };
        address.resource == self.address.resource
            && (self.address.namespace.is_empty() || address.namespace == self.address.namespace)
            && self.selector.split_terminator(',').all(holds)
            && self.fields.split_terminator(',').all(field_holds)
    }
}
