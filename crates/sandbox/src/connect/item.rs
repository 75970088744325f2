//! An item, as a test describes it.

use bytes::Bytes;

/// The content of a login item.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Item {
    pub(super) id: Option<String>,
    pub(super) title: String,
    pub(super) fields: Vec<Field>,
    pub(super) urls: Vec<Url>,
    pub(super) files: Vec<File>,
    pub(super) tags: Vec<String>,
    pub(super) archived: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub(super) label: String,
    pub(super) value: String,
}

#[derive(Clone, Debug, serde::Serialize)]
pub(super) struct Url {
    #[serde(skip_serializing_if = "String::is_empty")]
    label: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    primary: bool,
    href: String,
}

#[derive(Clone, Debug)]
pub(super) struct File {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) content: Bytes,
}

impl Item {
    /// An item with nothing in it.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// Chooses its ID, which must be 26 characters from `a-z0-9` to be of any use.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Adds a field. `username`, `password` and `notesPlain` are a login's built-in ones.
    pub fn field(mut self, label: impl Into<String>, value: impl Into<String>) -> Self {
        self.fields.push(Field { label: label.into(), value: value.into() });
        self
    }

    /// Adds a website.
    pub fn url(mut self, label: impl Into<String>, href: impl Into<String>, primary: bool) -> Self {
        self.urls.push(Url { label: label.into(), primary, href: href.into() });
        self
    }

    /// Attaches a file.
    pub fn file(mut self, name: impl Into<String>, content: impl AsRef<[u8]>) -> Self {
        let content = Bytes::copy_from_slice(content.as_ref());
        self.files.push(File { id: super::id::new_id(), name: name.into(), content });
        self
    }

    /// Adds a tag.
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.tags.push(tag.into());
        self
    }

    /// Gives it the state `ARCHIVED`. It is still listed and served.
    pub fn archived(mut self) -> Self {
        self.archived = true;
        self
    }
}
