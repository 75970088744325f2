//! Reading and writing documents as Kubernetes reads them.

use anyhow::{Result, ensure};
use lanyard_document::Document;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// The fields of an object that we keep without reading them.
pub(super) type Rest = Map<String, Value>;

pub(super) fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Ok(Document::parse(bytes)?.decode()?)
}

/// The document as YAML with sorted keys, which is how kubeadm writes it.
pub(super) fn write(document: &impl Serialize) -> Result<String> {
    let value = serde_json::to_value(document)?;
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let text = serde_saphyr::to_string_with_options(&value, options)?;
    ensure!(
        read::<Value>(text.as_bytes()).is_ok_and(|reloaded| reloaded == value),
        "the edited document does not read back as it was written; make the change by hand"
    );
    Ok(text)
}
