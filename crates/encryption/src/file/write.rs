//! From entries to YAML. Servers are compared by the digest of this text, so it must not vary.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lanyard_document::quote;
use lanyard_runtime::duration;
use zeroize::Zeroizing;

use super::entry::{API_VERSION, Entry, KIND};
use crate::key::{Key, Kms, KmsVersion};

struct Yaml(Zeroizing<String>);

pub(super) fn yaml(entries: &[Entry]) -> Zeroizing<String> {
    // Room for any usual file, since growing would leave a copy of the keys behind.
    let mut yaml = Yaml(String::with_capacity(16 << 10).into());
    yaml.value("apiVersion:", API_VERSION);
    yaml.value("kind:", KIND);
    yaml.line("resources:");
    for entry in entries {
        yaml.line("- resources:");
        for selector in &entry.selectors {
            yaml.value("  -", &selector.to_string());
        }
        yaml.line("  providers:");
        yaml.providers(&entry.keys);
    }
    yaml.0
}

impl Yaml {
    fn providers(&mut self, keys: &[Key]) {
        let mut open = None;
        for key in keys {
            let previous = open.take();
            match key {
                Key::Identity => self.line("  - identity: {}"),
                Key::Kms(kms) => self.kms(kms),
                Key::Local(key) => {
                    open = Some(key.cipher);
                    if open != previous {
                        self.line(&format!("  - {}:", key.cipher.name()));
                        self.line("      keys:");
                    }
                    self.value("      - name:", &key.name);
                    self.value("        secret:", &Zeroizing::new(STANDARD.encode(&key.secret.0)));
                }
            }
        }
    }

    fn kms(&mut self, kms: &Kms) {
        self.line("  - kms:");
        self.value("      apiVersion:", if kms.version == KmsVersion::V1 { "v1" } else { "v2" });
        self.value("      name:", &kms.name);
        self.value("      endpoint:", &kms.endpoint);
        if let Some(timeout) = kms.timeout {
            self.line(&format!("      timeout: {}", duration::format_go(timeout)));
        }
        if let Some(size) = kms.cache_size {
            self.line(&format!("      cachesize: {size}"));
        }
    }

    fn value(&mut self, lead: &str, value: &str) {
        self.0.extend([lead, " ", Zeroizing::new(quote(value)).as_str(), "\n"]);
    }

    fn line(&mut self, line: &str) {
        self.0.extend([line, "\n"]);
    }
}
