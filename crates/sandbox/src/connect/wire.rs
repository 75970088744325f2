//! The JSON forms of vaults and items.

use jiff::Timestamp;
use serde::Serialize;

use super::id::new_id;
use super::item::{self, Item};

const EDITOR: &str = "SANDBOXEDITORAAAAAAAAAAAAA";
const SECTION: Section = Section { id: "details", label: "Details" };

/// What the server knows of a vault or item beside its content.
#[derive(Clone)]
pub(super) struct History {
    pub(super) id: String,
    pub(super) version: u64,
    pub(super) created: Timestamp,
    pub(super) updated: Timestamp,
}

impl History {
    /// The first version of something.
    pub(super) fn new(id: String, now: Timestamp) -> Self {
        Self { id, version: 1, created: now, updated: now }
    }

    /// The version after this one.
    pub(super) fn next(&self, now: Timestamp) -> Self {
        Self { version: self.version + 1, updated: now, ..self.clone() }
    }
}

/// A vault.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Vault<'a> {
    id: &'a str,
    name: &'a str,
    description: &'a str,
    attribute_version: u64,
    content_version: u64,
    items: usize,
    r#type: &'a str,
    created_at: Timestamp,
    updated_at: Timestamp,
}

impl<'a> Vault<'a> {
    pub(super) fn new(history: &'a History, name: &'a str, items: usize) -> Self {
        Self {
            id: &history.id,
            name,
            description: "A vault in the sandbox",
            attribute_version: 1,
            content_version: history.version,
            items,
            r#type: "USER_CREATED",
            created_at: history.created,
            updated_at: history.updated,
        }
    }
}

/// An item in a list.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary<'a> {
    id: &'a str,
    title: &'a str,
    vault: Reference<'a>,
    category: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    urls: &'a [item::Url],
    favorite: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tags: &'a [String],
    version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<&'a str>,
    created_at: Timestamp,
    updated_at: Timestamp,
    last_edited_by: &'a str,
}

impl<'a> Summary<'a> {
    pub(super) fn new(vault_id: &'a str, history: &'a History, item: &'a Item) -> Self {
        Self {
            id: &history.id,
            title: &item.title,
            vault: Reference { id: vault_id },
            category: "LOGIN",
            urls: &item.urls,
            favorite: false,
            tags: &item.tags,
            version: history.version,
            state: item.archived.then_some("ARCHIVED"),
            created_at: history.created,
            updated_at: history.updated,
            last_edited_by: EDITOR,
        }
    }
}

/// An item by itself.
#[derive(Serialize)]
pub(super) struct FullItem<'a> {
    #[serde(flatten)]
    summary: &'a Summary<'a>,
    sections: [Section; 1],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<Field<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) files: Vec<File<'a>>,
}

impl<'a> FullItem<'a> {
    pub(super) fn new(summary: &'a Summary<'a>, item: &'a Item) -> Self {
        Self {
            summary,
            sections: [SECTION],
            fields: item.fields.iter().map(Field::new).collect(),
            files: item.files.iter().map(|file| File::new(summary, file)).collect(),
        }
    }
}

#[derive(Serialize)]
struct Reference<'a> {
    id: &'a str,
}

#[derive(Serialize)]
struct Section {
    id: &'static str,
    label: &'static str,
}

#[derive(Serialize)]
struct Field<'a> {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    section: Option<Reference<'a>>,
    r#type: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    purpose: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    label: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    value: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    entropy: Option<f64>,
}

impl<'a> Field<'a> {
    fn new(item::Field { label, value }: &'a item::Field) -> Self {
        let (r#type, purpose) = match label.as_str() {
            "username" => ("STRING", Some("USERNAME")),
            "password" => ("CONCEALED", Some("PASSWORD")),
            "notesPlain" => ("STRING", Some("NOTES")),
            _ => ("CONCEALED", None),
        };
        Self {
            id: if purpose.is_some() { label.clone() } else { new_id() },
            section: purpose.is_none().then_some(Reference { id: SECTION.id }),
            r#type,
            purpose,
            label,
            value,
            entropy: (label == "password").then_some(value.len() as f64 * 5.75),
        }
    }
}

/// A file, without its content.
#[derive(Serialize)]
pub(super) struct File<'a> {
    id: &'a str,
    name: &'a str,
    size: usize,
    content_path: String,
    section: Reference<'a>,
}

impl<'a> File<'a> {
    fn new(Summary { id, vault, .. }: &Summary<'_>, file: &'a item::File) -> Self {
        Self {
            id: &file.id,
            name: &file.name,
            size: file.content.len(),
            // The description has no leading slash here, and a client must cope with that.
            content_path: format!("v1/vaults/{}/items/{id}/files/{}/content", vault.id, file.id),
            section: Reference { id: SECTION.id },
        }
    }
}
