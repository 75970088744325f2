//! The ResourceList, which is a function's input and its output.

use crate::error::Error;
use crate::package::Package;
use crate::yaml::{Node, Value, parse};

const KIND: &str = "ResourceList";

pub fn new(items: Vec<Node>, config: Option<Node>) -> Node {
    let mut list = Node::map([("apiVersion", "config.kubernetes.io/v1"), ("kind", KIND)]);
    list.put("items", Some(Value::List(items).into()));
    list.put("functionConfig", config);
    list
}

/// Parses YAML or JSON. The result always has a list of `items`, which may be empty.
pub fn read(bytes: &[u8]) -> Result<Node, Error> {
    if bytes.len() > Package::MOST_BYTES {
        return Err(Error::new("it is over the limit of 64 MiB"));
    }
    let text = str::from_utf8(bytes).map_err(|_| Error::new("it is not UTF-8"))?;
    let list = parse(text.trim_start_matches('\u{feff}'))
        .map_err(|flaw| Error::new(format!("line {}: {}", flaw.line, flaw.cause)))?;
    let list = list.map(|(list, _)| list).filter(|list| list.text_at(&["kind"]) == Some(KIND));
    let mut list = list.ok_or_else(|| Error::new("it is no ResourceList"))?;
    match list.at(&["items"]).map(|items| &items.value) {
        Some(Value::List(_)) => {}
        None | Some(Value::Null) => list.put("items", Some(Value::List(Vec::new()).into())),
        Some(_) => return Err(Error::new("its items are no list")),
    }
    Ok(list)
}

/// Fails with the `results` whose severity is `error`.
pub fn check(list: &Node) -> Result<(), Error> {
    // Older functions put them one level down.
    let results = list.at(&["results", "items"]).or(list.at(&["results"]));
    let describe = |result: &Node| {
        let paths = [["file", "path"], ["resourceRef", "name"], ["field", "path"]];
        let places = paths.iter().filter_map(|path| result.text_at(path));
        let message = result.text_at(&["message"]).unwrap_or("it reports an error");
        Vec::from_iter(places.chain([message])).join(": ")
    };
    let results = results.map_or(&[][..], Node::items).iter();
    let errors = results.filter(|result| result.text_at(&["severity"]) == Some("error"));
    match &Vec::from_iter(errors.map(describe))[..] {
        [] => Ok(()),
        errors => Err(Error::new(errors.join("; "))),
    }
}
