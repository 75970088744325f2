//! From a request and the items that it has read to the Secret's data. No I/O.

pub mod forms;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use lanyard_api::lanyard::SourceStatus;
use lanyard_runtime::{Problem, Reason};

use super::merged::{MergedItems, Part};
use super::problem::ComposeError;
use super::request::{IfAmbiguous, IfEmpty, ItemRequest, KeysKept, Transform};
use super::sources::{Item, Naming};
use crate::data::{self, Data, DataWithWarnings, NAME_LIMIT, WARNING_LIMIT};

/// An item that was read for an entry of a request. A folder gives several.
#[derive(Clone, Debug)]
pub struct Input {
    /// The entry's index in the request.
    pub entry: usize,
    /// See [`SourceStatus::path`].
    pub path: String,
    /// Its path within the folder, if the entry is one.
    pub member: Option<String>,
    pub item: Arc<Item>,
}

impl Input {
    pub fn is_same(&self, other: &Self) -> bool {
        (self.entry, &self.path) == (other.entry, &other.path)
            && Arc::ptr_eq(&self.item, &other.item)
    }

    /// Whether it stands for an optional entry that is skipped.
    fn is_missing(&self) -> bool {
        self.item.version().as_deref() == Some(SourceStatus::MISSING)
    }

    fn lacks_key(&self, problem: Problem) -> ComposeError {
        let is_unnamed =
            (self.item.naming, problem.reason) == (Naming::Unnamed, Reason::KeyNotFound);
        let fix = "its one key is value; for the members of a JSON object, set extract: true";
        self.failed(if is_unnamed { problem.fix(fix) } else { problem })
    }

    fn failed(&self, problem: Problem) -> ComposeError {
        ComposeError::of_item(self.entry, problem.about(&self.path))
    }
}

/// Each input with the entry that asks for it.
fn with_requests<'a>(
    requests: &'a [ItemRequest],
    inputs: &'a [Input],
) -> impl Iterator<Item = (&'a ItemRequest, &'a Input)> {
    inputs.iter().filter_map(|input| Some((requests.get(input.entry)?, input)))
}

/// What a status says of the `inputs`.
pub fn describe(requests: &[ItemRequest], inputs: &[Input]) -> Vec<SourceStatus> {
    let number = |count: usize| count.try_into().unwrap_or(u32::MAX);
    let described = with_requests(requests, inputs).map(|(request, input)| SourceStatus {
        entry: number(input.entry),
        source: request.origin.source_name().to_owned(),
        path: input.path.clone(),
        version: input.item.version(),
        written: input
            .item
            .metadata
            .sequence
            .and_then(|sequence| Some(sequence.written?.to_string())),
        keys: number(input.item.content.key_count()),
    });
    described.collect()
}

/// Applies each request's rules for ambiguous paths and empty items. `accepted` is what the status
/// says of the items. The result is [`super::writer::Safeguards::emptied`].
pub fn check_items(
    requests: &[ItemRequest],
    inputs: &[Input],
    accepted: &[SourceStatus],
) -> Result<Option<Problem>, ComposeError> {
    let mut emptied = None;
    for (request, input @ Input { item, path, .. }) in with_requests(requests, inputs) {
        if let (Some(namesakes), IfAmbiguous::Refuse) = (item.ambiguity(), request.if_ambiguous) {
            let problem = Problem::new(Reason::InvalidSpec, namesakes);
            return Err(input.failed(problem.fix("put the ID of the right one in the path")));
        }
        let selects = !request.keys.is_empty();
        if item.is_frozen()
            || item.content.key_count() > 0
            || (selects && item.content.has_values())
        {
            continue;
        }
        match &request.if_empty {
            IfEmpty::Accept => {}
            IfEmpty::RefuseLossOfKeys(problem) => emptied = Some(problem.clone()),
            // A mistyped path or label must not take away the keys that the right one gave.
            IfEmpty::AsBefore if input.is_missing() => {
                let was_missing = accepted.iter().any(|old| old.is_missing() && old.path == *path);
                if !was_missing || inputs.iter().all(Input::is_missing) {
                    let cause =
                        format!("{path} is not found, and without it the Secret would lose keys");
                    let problem = Problem::new(Reason::InvalidData, cause);
                    emptied = Some(problem.fix("correct the path, or set target.allowEmpty: true"));
                }
            }
            IfEmpty::AsBefore => {
                let cause = format!("{path} has no keys now, so the data stays as it is");
                let problem = Problem::new(Reason::InvalidData, cause)
                    .fix("restore them, or set target.allowEmpty: true");
                let source = request.origin.source_name();
                let same = accepted.iter().filter(|old| old.source == source && old.path == *path);
                match same.map(|old| old.keys).min() {
                    Some(0) => {}
                    Some(_) => return Err(ComposeError::of_item(input.entry, problem)),
                    None => emptied = Some(problem),
                }
            }
        }
    }
    Ok(emptied)
}

/// Takes from the items what `requests` ask for, in their order. Except in a folder, the work does
/// not grow with the size of an item.
pub fn merge(
    requests: &[ItemRequest],
    inputs: &[Input],
    transform: &Transform,
) -> Result<MergedItems, ComposeError> {
    let (mut parts, mentioned) = (Vec::new(), mentioned_names(transform));
    let mut in_folders = HashMap::new();
    for (request, input @ Input { item, .. }) in with_requests(requests, inputs) {
        if input.is_missing() {
            continue;
        }
        let mut selected = Data::new();
        if let Some(member) = &input.member {
            for (key, value) in &item.content.data {
                let key = folder_key(member, key).map_err(|problem| input.failed(problem))?;
                if let Some(other) = in_folders.insert((input.entry, key.clone()), &input.path) {
                    let cause = format!("it gives the key {key}, and so does {other}");
                    let problem = Problem::new(Reason::InvalidData, cause);
                    return Err(input.failed(problem.fix("rename one of the items or keys")));
                }
                selected.insert(key, value.clone());
            }
        } else if request.keys.is_empty() {
            parts.push(Part::Whole(item.clone()));
            let named =
                mentioned.iter().filter_map(|name| item.content.own_names.get_key_value(*name));
            selected.extend(named.map(|(name, value)| (name.clone(), value.clone())));
        }
        for (label, renamed) in &request.keys {
            let value = item.content.select(label).map_err(|problem| input.lacks_key(problem))?;
            selected.insert(renamed.clone(), value.clone());
        }
        parts.extend((!selected.is_empty()).then_some(Part::Selected(selected)));
    }
    Ok(MergedItems::new(parts))
}

/// The Secret's key for `key` of the item at `member` in a folder.
fn folder_key(member: &str, key: &str) -> Result<String, Problem> {
    let name = data::key_for(&member.replace('/', "_"));
    name.map(|name| format!("{name}_{key}")).filter(|key| data::is_key(key)).ok_or_else(|| {
        Problem::new(Reason::InvalidData, format!("its name and {key} make no valid key"))
            .fix("give the item a shorter name of letters, digits and -_.")
    })
}

/// The names that are no valid keys, and that a template has in quotes or a registry selects. Only
/// those join the keys, so that a loop over `data` sees no others.
fn mentioned_names(transform: &Transform) -> BTreeSet<&str> {
    let sources = transform.templates.values();
    let quoted = sources.flat_map(|source| source.split('"').chain(source.split('\'')));
    let registries = transform.registries.iter();
    let selected = registries.flat_map(|registry| [&registry.username_key, &registry.password_key]);
    let names = quoted.chain(selected.flatten().map(String::as_str));
    names.filter(|name| name.len() <= NAME_LIMIT && !data::is_key(name)).collect()
}

/// What the templates `rendered`, and what the registries make.
pub fn generate(
    transform: &Transform,
    merged: &MergedItems,
    mut rendered: Data,
) -> Result<Data, Problem> {
    if !transform.registries.is_empty() {
        let config = forms::docker_config(&transform.registries, &merged.to_data())?;
        rendered.insert(forms::REGISTRY_KEY.to_owned(), config);
    }
    Ok(rendered)
}

/// The memory that [`finish`] needs for the items' keys. Their values are shared with the items.
pub fn key_footprint(transform: &Transform, inputs: &[Input], merged: &MergedItems) -> usize {
    if transform.keeps == KeysKept::OnlyGenerated {
        return 0;
    }
    let empty = inputs.iter().flat_map(|input| &input.item.content.skipped_empty);
    merged.key_footprint() + empty.map(|key| data::key_footprint(key)).sum::<usize>()
}

/// The Secret's data, from the `merged` items and what was `generated` from them.
pub fn finish(
    requests: &[ItemRequest],
    inputs: &[Input],
    transform: &Transform,
    merged: &MergedItems,
    generated: Data,
) -> Result<DataWithWarnings, Problem> {
    let (mut content, keeps_all) = (DataWithWarnings::default(), transform.keeps == KeysKept::All);
    for (request, input @ Input { item, path, .. }) in with_requests(requests, inputs) {
        if input.is_missing() {
            content.warn(format!("{path} is optional and not found"));
        }
        let whole = Some(&item.content).filter(|_| request.keys.is_empty());
        let of_path = item.path_warning(path).into_iter();
        let of_whole = whole.into_iter().flat_map(|whole| whole.warnings.iter().cloned());
        let of_keys = request.keys.keys().filter_map(|label| item.content.selection_warning(label));
        of_path.chain(of_whole).chain(of_keys).for_each(|warning| content.warn(warning));
        if keeps_all && let Some(whole) = whole {
            content.skipped_empty.extend(whole.skipped_empty.iter().cloned());
        }
    }
    for key in merged.overridden_keys().take(WARNING_LIMIT) {
        content.warn(data::shared_key_warning(key));
    }
    if keeps_all {
        content.data = merged.to_data();
        content.data.retain(|name, _| data::is_key(name));
    }
    content.data.extend(generated);
    if transform.checks_tls_pair {
        content.warnings.extend(forms::check_tls(&content.data)?);
    }
    Ok(content)
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::{Blocked, Key};

    use super::*;
    use crate::data::tests::data;
    use crate::engine::per_cluster::ItemPath;
    use crate::engine::request::{IfMissing, Origin};
    use crate::engine::sources::ValueForm;

    fn request(keys: &[(&str, &str)]) -> ItemRequest {
        let source = Key::new("team-a", "vault");
        ItemRequest {
            origin: Origin::Item {
                source,
                path: ItemPath::literal("db"),
                version: None,
                form: ValueForm::AsStored,
            },
            keys: keys.iter().map(|&(key, renamed)| (key.into(), renamed.into())).collect(),
            if_ambiguous: IfAmbiguous::Refuse,
            if_empty: IfEmpty::Accept,
            if_missing: IfMissing::Refuse,
        }
    }

    fn item(pairs: &[(&str, &str)]) -> Arc<Item> {
        let mut content = DataWithWarnings::default();
        pairs.iter().for_each(|&(name, value)| content.add(name, value.into()));
        Arc::new(Item { content: Arc::new(content), ..Item::default() })
    }

    /// One of the `items` for each entry.
    fn inputs(items: &[Arc<Item>]) -> Vec<Input> {
        let input = |(entry, item)| Input { entry, path: "db".into(), member: None, item };
        items.iter().cloned().enumerate().map(input).collect()
    }

    fn compose(
        requests: &[ItemRequest],
        items: &[Arc<Item>],
        transform: &Transform,
    ) -> DataWithWarnings {
        let inputs = inputs(items);
        let merged = merge(requests, &inputs, transform).unwrap();
        let generated = generate(transform, &merged, Data::new()).unwrap();
        finish(requests, &inputs, transform, &merged, generated).unwrap()
    }

    #[test]
    fn a_template_gets_only_the_own_names_that_it_quotes_and_the_secret_none() {
        let templates = [("url".into(), r#"it's {{ data["пароль"] }} {{ data['a b'] }}"#.into())];
        let transform = Transform { templates: templates.into(), ..Default::default() };
        let (requests, items) =
            ([request(&[])], [item(&[("пароль", "p"), ("логин", "l"), ("a b", "x")])]);
        let input = merge(&requests, &inputs(&items), &transform).unwrap().to_data();
        assert_eq!(input, data(&[("пароль", "p"), ("a b", "x"), ("a-b", "x")]));
        assert_eq!(compose(&requests, &items, &transform).data, data(&[("a-b", "x")]));
    }

    #[test]
    fn a_registry_selects_by_an_own_name() {
        let registries = serde_json::json!([{"server": "a", "passwordKey": "пароль"}]);
        let registries = serde_json::from_value(registries).unwrap();
        let transform =
            Transform { registries, keeps: KeysKept::OnlyGenerated, ..Default::default() };
        let content =
            compose(&[request(&[])], &[item(&[("username", "u"), ("пароль", "p")])], &transform);
        let config = r#"{"auths":{"a":{"username":"u","password":"p","auth":"dTpw"}}}"#;
        assert_eq!(content.data, data(&[(forms::REGISTRY_KEY, config)]));
    }

    #[test]
    fn an_item_with_only_own_names_is_empty_unless_keys_select_from_it() {
        let before = describe(&[request(&[])], &inputs(&[item(&[("password", "p")])]));
        let check = |keys: &[(&str, &str)]| {
            let refusing = ItemRequest { if_empty: IfEmpty::AsBefore, ..request(keys) };
            check_items(&[refusing], &inputs(&[item(&[("пароль", "p")])]), &before)
        };
        assert!(check(&[]).is_err());
        assert_eq!(check(&[("пароль", "password")]), Ok(None));
    }

    #[test]
    fn a_templates_input_counts_keys_and_changes_its_digest_with_any_value() {
        let merged = |last| {
            let items = [item(&[("key", ""), ("user", "one")]), item(&[("user", last)])];
            merge(&[request(&[]), request(&[])], &inputs(&items), &Transform::default()).unwrap()
        };
        assert_eq!(merged("b").size(), "keyuserb".len() + 2 * 32);
        assert_eq!(merged("a").digest(), merged("a").digest());
        assert_ne!(merged("a").digest(), merged("b").digest());
    }

    #[test]
    fn keys_select_and_rename_and_a_later_item_wins() {
        let requests = [request(&[("API Key", "TOKEN"), ("user", "user")]), request(&[])];
        let items = [
            item(&[("API-Key", "k"), ("user", "one"), ("unwanted", "x")]),
            item(&[("user", "two")]),
        ];
        let merged = compose(&requests, &items, &Transform::default());
        assert_eq!(merged.data, data(&[("TOKEN", "k"), ("user", "two")]));
        assert_eq!(merged.warnings, ["several entries give the key user"]);
    }

    #[test]
    fn a_key_of_a_value_that_has_none_suggests_extract() {
        let content = item(&[("value", "{}")]).content.clone();
        let items = [Arc::new(Item { content, naming: Naming::Unnamed, ..Item::default() })];
        let requests = [request(&[("password", "p")])];
        let error = merge(&requests, &inputs(&items), &Transform::default()).unwrap_err();
        assert!(error.problem().unwrap().to_string().ends_with("set extract: true"));
    }

    #[test]
    fn an_unknown_key_is_named_beside_the_known_ones() {
        let requests = [request(&[]), request(&[("pasword", "p")])];
        let items = [item(&[]), item(&[("password", "hunter2")])];
        let error = merge(&requests, &inputs(&items), &Transform::default()).unwrap_err();
        let Blocked::By(problem) = error.blocked else { panic!("no problem is reported") };
        assert_eq!((problem.reason, error.item), (Reason::KeyNotFound, Some(1)));
        assert_eq!(
            problem.to_string(),
            r#"db: there is no key "pasword"; the keys are [password]"#
        );
    }
}
