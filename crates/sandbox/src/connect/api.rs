//! Which request gets which reply.

use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{Method, Uri};
use url::form_urlencoded;

use super::id::is_id;
use super::reply::{self, ErrorReply, Reply};
use super::store::Store;
use super::vault::{Stored, Vault};

const HEALTH: &str = r#"{"name":"1Password Connect API","version":"1.7.1","dependencies":[{"service":"sqlite","status":"ACTIVE"},{"service":"sync","status":"ACTIVE"}]}"#;

type Answer = Result<Reply, ErrorReply>;

/// What a healthy server says to `request`.
pub(super) fn answer(store: &Store, request: &Parts) -> Answer {
    if request.method != Method::GET {
        return Err(ErrorReply::new(405, "this server answers only reads"));
    }
    let segments: Vec<_> = request.uri.path().split('/').skip(1).collect();
    match segments[..] {
        ["heartbeat"] => Ok(reply::ok("text/plain", ".")),
        ["health"] => Ok(reply::json(HEALTH)),
        ["v1", "vaults"] => list_vaults(store, scope(store, request)?, &request.uri),
        ["v1", "vaults", id, ref rest @ ..] => {
            let vault = find_vault(store, scope(store, request)?, id)?;
            match rest {
                [] => Ok(reply::json(vault.to_json())),
                ["items"] => list_items(vault, &request.uri),
                ["items", id, rest @ ..] => read_item(vault, id, rest),
                _ => Err(no_route()),
            }
        }
        _ => Err(no_route()),
    }
}

/// The IDs of the vaults that the request's token can read.
fn scope<'a>(store: &'a Store, request: &Parts) -> Result<&'a [String], ErrorReply> {
    let header = request.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let scope = header.and_then(|header| store.scope(header.strip_prefix("Bearer ")?));
    scope.ok_or_else(|| ErrorReply::new(401, "the bearer token is missing or invalid"))
}

fn list_vaults(store: &Store, scope: &[String], uri: &Uri) -> Answer {
    // The description says `name`, but 1Password's Go SDK sends `title`.
    let name = filter(uri, &["name", "title"])?;
    let vaults = store.vaults().filter(|vault| {
        scope.contains(&vault.history.id) && name.as_ref().is_none_or(|name| *name == vault.name)
    });
    Ok(reply::array(vaults.map(Vault::to_json)))
}

fn find_vault<'a>(store: &'a Store, scope: &[String], id: &str) -> Result<&'a Vault, ErrorReply> {
    check_id("vault", id)?;
    let vault = store.vaults().find(|vault| vault.history.id == id);
    let vault = vault.ok_or_else(|| missing("vault", id))?;
    if !scope.contains(&vault.history.id) {
        return Err(ErrorReply::new(403, format!("the token has no access to vault {id}")));
    }
    Ok(vault)
}

fn list_items(vault: &Vault, uri: &Uri) -> Answer {
    Ok(match filter(uri, &["title"])? {
        Some(title) => reply::array(vault.titled(&title).map(|stored| &stored.summary)),
        None => reply::array(vault.items().map(|stored| &stored.summary)),
    })
}

fn read_item(vault: &Vault, id: &str, rest: &[&str]) -> Answer {
    check_id("item", id)?;
    let stored = vault.item(id).ok_or_else(|| missing("item", id))?;
    match *rest {
        [] => Ok(reply::json(stored.full.clone())),
        ["files"] => Ok(reply::array(stored.files.iter())),
        ["files", id, ref rest @ ..] => read_file(stored, id, rest),
        _ => Err(no_route()),
    }
}

fn read_file(stored: &Stored, id: &str, rest: &[&str]) -> Answer {
    let found = stored.item.files.iter().zip(&stored.files).find(|(file, _)| file.id == id);
    let (file, details) = found.ok_or_else(|| missing("file", id))?;
    match rest {
        [] => Ok(reply::json(details.clone())),
        ["content"] => Ok(reply::ok("application/octet-stream", file.content.clone())),
        _ => Err(no_route()),
    }
}

/// The value in `filter=<attribute> eq "<value>"`, if the query has a filter.
fn filter(uri: &Uri, attributes: &[&str]) -> Result<Option<String>, ErrorReply> {
    let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let Some((_, filter)) = query.find(|(name, _)| name == "filter") else {
        return Ok(None);
    };
    let value = filter
        .split_once(" eq \"")
        .filter(|(attribute, _)| attributes.contains(attribute))
        .and_then(|(_, rest)| rest.strip_suffix('"'))
        // No way to escape a quote is documented.
        .filter(|value| !value.contains('"'))
        .ok_or_else(|| ErrorReply::new(400, "the filter is malformed"))?;
    Ok(Some(value.to_owned()))
}

fn check_id(kind: &str, id: &str) -> Result<(), ErrorReply> {
    if is_id(id) {
        Ok(())
    } else {
        Err(ErrorReply::new(400, format!("the {kind} ID is malformed")))
    }
}

fn missing(kind: &str, id: &str) -> ErrorReply {
    ErrorReply::new(404, format!("there is no {kind} {id}"))
}

fn no_route() -> ErrorReply {
    ErrorReply::new(404, "there is no such path")
}
