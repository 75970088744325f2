//! How a store spells the items that a source reads. No I/O.

/// The part of a store that one source covers. An *item* here is one spelling of a secret's place,
/// which is the same through every source of that store.
pub trait ItemLayout {
    /// The item that a spec calls `path`.
    fn item(&self, path: &str) -> String;

    /// The same for `text`, if that is how the store's own tools or policies spell an item.
    fn item_spelled(&self, text: &str) -> Option<String>;

    /// What a spec calls `item`, if the source covers it.
    fn path(&self, item: &str) -> Option<String>;

    /// What every item in the folder that a spec calls `folder` starts with.
    fn folder_start(&self, folder: &str) -> String {
        format!("{}/", self.item(folder))
    }
}

/// The rest of `path`, if it is in `folder`.
pub fn below<'p>(folder: &str, path: &'p str) -> Option<&'p str> {
    path.strip_prefix(folder)?.strip_prefix('/')
}
