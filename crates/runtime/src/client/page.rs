//! One page of a list, taken apart as it arrives, so that only one object is in memory. No I/O.
//!
//! The size of a page cannot do that alone: it counts objects, and a server may ignore it.

use kube::core::ListMeta;
use serde::Deserialize;

use crate::Fault;

/// Several times what etcd stores as one object.
const OBJECT_LIMIT: usize = 16 << 20;

/// Finds where each item starts and ends. Checking the JSON is left to those who decode the parts.
#[derive(Default)]
pub(super) struct Page {
    /// All that is no item, without the space between its words.
    envelope: Vec<u8>,
    /// What has arrived of the current item.
    item: Vec<u8>,
    place: Place,
    text: Text,
    /// How many objects and arrays are open.
    depth: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Envelope,
    BetweenItems,
    Item,
    EndOfItem,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Text {
    #[default]
    Outside,
    Inside,
    AfterBackslash,
}

impl Page {
    /// Takes bytes from `input` up to the end of the next item, and returns that item.
    pub fn next_item(&mut self, input: &mut &[u8]) -> Result<Option<&[u8]>, Fault> {
        if self.place == Place::EndOfItem {
            self.item.clear();
            self.place = Place::BetweenItems;
        }
        while !input.is_empty() && self.place != Place::EndOfItem {
            let taken = match self.place {
                Place::Item => self.read_item(input),
                _ => self.read_envelope(input[0]),
            };
            *input = &input[taken..];
        }
        if self.item.len().max(self.envelope.len()) > OBJECT_LIMIT {
            let limit = OBJECT_LIMIT >> 20;
            return Err(Fault::Malformed(format!("an object is over the limit of {limit} MiB")));
        }
        Ok((self.place == Place::EndOfItem).then_some(&self.item[..]))
    }

    /// The page's metadata, if the page is whole and every item has been returned.
    pub fn finish(self) -> Result<ListMeta, Fault> {
        #[derive(Deserialize)]
        struct Envelope {
            #[serde(default)]
            kind: String,
            metadata: ListMeta,
            /// Anything that is left here would be an object that goes missing.
            items: Option<[(); 0]>,
        }

        match serde_json::from_slice::<Envelope>(&self.envelope) {
            // Kubernetes 1.30 leaves `items` out of the empty lists of some kinds.
            Ok(list) if list.items.is_some() || list.kind.ends_with("List") => Ok(list.metadata),
            Ok(_) => Err(Fault::Malformed("the reply is not a list".to_owned())),
            Err(error) if error.is_eof() => {
                Err(Fault::Unreachable("the API server's reply broke off".to_owned()))
            }
            Err(error) => Err(Fault::of_decoding(&error)),
        }
    }

    fn read_item(&mut self, input: &[u8]) -> usize {
        let mut taken = 0;
        while taken < input.len() && self.place == Place::Item {
            if self.text == Text::Inside {
                // Nearly all of a large object is text.
                let rest = &input[taken..];
                let plain = rest.iter().position(|byte| matches!(byte, b'"' | b'\\'));
                taken += plain.unwrap_or(rest.len() - 1);
            }
            self.follow(input[taken]);
            taken += 1;
            if self.depth == 2 {
                self.place = Place::EndOfItem;
            }
        }
        self.item.extend_from_slice(&input[..taken]);
        taken
    }

    fn read_envelope(&mut self, byte: u8) -> usize {
        let is_syntax = self.text == Text::Outside;
        self.follow(byte);
        match (self.place, byte) {
            _ if !is_syntax => {}
            (_, b' ' | b'\t' | b'\r' | b'\n') | (Place::BetweenItems, b',') => return 1,
            (Place::BetweenItems, b'{') if self.depth == 3 => {
                self.place = Place::Item;
                self.item.push(byte);
                return 1;
            }
            (Place::BetweenItems, _) => self.place = Place::Envelope,
            (_, b'[') if self.depth == 2 && self.envelope.ends_with(br#""items":"#) => {
                self.place = Place::BetweenItems;
            }
            _ => {}
        }
        self.envelope.push(byte);
        1
    }

    fn follow(&mut self, byte: u8) {
        match (self.text, byte) {
            (Text::AfterBackslash, _) | (Text::Outside, b'"') => self.text = Text::Inside,
            (Text::Inside, b'\\') => self.text = Text::AfterBackslash,
            (Text::Inside, b'"') => self.text = Text::Outside,
            (Text::Outside, b'{' | b'[') => self.depth += 1,
            (Text::Outside, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn read(json: &[u8], chunk: usize) -> Result<(Vec<Value>, ListMeta), Fault> {
        let (mut page, mut items) = (Page::default(), Vec::new());
        for mut input in json.chunks(chunk) {
            while let Some(item) = page.next_item(&mut input)? {
                items.push(serde_json::from_slice(item).unwrap());
            }
        }
        Ok((items, page.finish()?))
    }

    #[test]
    fn a_page_that_is_cut_anywhere_is_not_taken_for_a_shorter_one() {
        for json in [
            r#"{"metadata":{"resourceVersion":"7"},"items":[{"a":"}"},{"b":[{}]}]}"#,
            r#"{"items":[{"a":"}"},{"b":[{}]}],"metadata":{"resourceVersion":"7"}}"#,
        ] {
            assert_eq!(read(json.as_bytes(), 5).unwrap().0.len(), 2);
            for end in 0..json.len() {
                let fault = read(&json.as_bytes()[..end], 5).unwrap_err();
                assert!(matches!(fault, Fault::Unreachable(_)), "{}", &json[..end]);
            }
        }
    }

    #[test]
    fn no_item_is_passed_over() {
        for json in [
            r#"{"metadata":{},"items":[]}"#,
            r#"{"kind":"PartialObjectMetadataList","metadata":{},"items":null}"#,
            r#"{"kind":"ValidatingAdmissionPolicyList","metadata":{}}"#,
        ] {
            assert_eq!(read(json.as_bytes(), 3).unwrap().0.len(), 0, "{json}");
        }
        for json in [
            r#"{"metadata":{},"items":[1,{}]}"#,
            r#"{"metadata":{},"items":[{},null]}"#,
            r#"{"metadata":{},"items":[[{}]]}"#,
            r#"{"metadata":{},"item\u0073":[{}]}"#,
            r#"{"items":[]}"#,
            r#"{"kind":"Status","metadata":{}}"#,
            "<html>",
        ] {
            assert!(matches!(read(json.as_bytes(), 3), Err(Fault::Malformed(_))), "{json}");
        }
    }

    #[test]
    fn memory_follows_the_largest_object_and_that_has_a_limit() {
        let item = format!(r#"{{"data":"{}"}},"#, "x".repeat(100_000));
        let mut page = Page::default();
        assert_eq!(page.next_item(&mut &br#"{"items":["#[..]), Ok(None));
        for _ in 0..20 {
            assert!(page.next_item(&mut item.as_bytes()).unwrap().is_some());
        }
        assert!(page.item.capacity() + page.envelope.capacity() < 3 * item.len());

        let endless = format!(r#"{{"data":"{}"#, "x".repeat(OBJECT_LIMIT));
        let fault = page.next_item(&mut endless.as_bytes()).unwrap_err();
        assert_eq!(fault.to_string(), "an object is over the limit of 16 MiB");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_items_are_the_same_wherever_the_chunks_end(
            texts in prop::collection::vec(r#"["\\{}\[\],: aä]{0,12}"#, 0..5),
            token in r#"["\\{\[ a]{0,8}"#,
            chunk in 1..40usize,
        ) {
            let items = Vec::from_iter(texts.iter().map(|text| json!({text: [text, {"items": [{}]}]})));
            let metadata = json!({"continue": token, "items": [{}]});
            let list = json!({"a": [{}], "items": items, "metadata": metadata});
            for json in [list.to_string(), format!("{list:#}")] {
                let (found, metadata) = read(json.as_bytes(), chunk).unwrap();
                prop_assert_eq!(&found, &items);
                prop_assert_eq!(metadata.continue_.as_ref(), Some(&token));
            }
        }
    }
}
