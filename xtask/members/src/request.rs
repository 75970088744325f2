//! What a request's query and headers ask for.

use std::collections::BTreeMap;
use std::time::Duration;

use http::header::ACCEPT;
use http::request::Parts;

use crate::refusal::Refusal;

/// The options of a request.
#[derive(Default)]
pub struct Options {
    pub form: Form,
    pub selector: Selector,
    pub limit: Option<usize>,
    /// Where the last page ended.
    pub after: Option<String>,
    pub is_watch: bool,
    /// Where a watch starts.
    pub version: Option<u64>,
    /// How long a watch lasts.
    pub timeout: Option<Duration>,
}

/// How much of an object is sent.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    #[default]
    Whole,
    Metadata,
}

/// The labels that an object must have, and their values if those matter.
#[derive(Clone, Default)]
pub struct Selector(Vec<(String, Option<String>)>);

impl Options {
    pub fn of(head: &Parts) -> Result<Self, Refusal> {
        let accepted = head.headers.get(ACCEPT).and_then(|value| value.to_str().ok());
        let mut options = Self::default();
        if accepted.is_some_and(|types| types.contains("as=PartialObjectMetadata")) {
            options.form = Form::Metadata;
        }
        let query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        for (name, value) in query.filter(|(_, value)| !value.is_empty()) {
            let number = || value.parse::<u64>().map_err(|_| Refusal::Unsupported);
            match &*name {
                "labelSelector" => options.selector = Selector::parse(&value)?,
                "limit" => options.limit = Some(number()? as usize).filter(|limit| *limit > 0),
                "continue" => options.after = Some(value.to_string()),
                "watch" => options.is_watch = value == "true",
                "resourceVersion" => options.version = Some(number()?),
                "timeoutSeconds" => options.timeout = Some(Duration::from_secs(number()?)),
                "allowWatchBookmarks" | "fieldManager" | "timeout" => {}
                _ => return Err(Refusal::Unsupported),
            }
        }
        Ok(options)
    }
}

impl Selector {
    /// Reads terms of the forms `key` and `key=value`.
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        if text.contains(['!', '(']) || text.contains("==") {
            return Err(Refusal::Unsupported);
        }
        let terms = text.split(',').map(|term| match term.split_once('=') {
            Some((key, value)) => (key.to_owned(), Some(value.to_owned())),
            None => (term.to_owned(), None),
        });
        Ok(Self(terms.collect()))
    }

    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|(key, wanted)| {
            labels.get(key).is_some_and(|value| wanted.as_ref().is_none_or(|only| only == value))
        })
    }
}
