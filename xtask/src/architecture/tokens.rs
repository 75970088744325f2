//! Rust source as words and punctuation, which is enough to follow its paths.

/// The tokens of `code`, without its comments and literals. `::` is one token.
pub fn tokens(mut code: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = code.chars().next() {
        if let Some(rest) = after_comment_or_literal(code) {
            code = rest;
            continue;
        }
        let word = code.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(code.len());
        let length = if code.starts_with("::") { 2 } else { word.max(first.len_utf8()) };
        let token;
        (token, code) = code.split_at(length);
        tokens.extend((!first.is_whitespace()).then_some(token));
    }
    tokens
}

/// `tokens` without the items that only tests have.
pub fn without_tests<'a>(mut tokens: &[&'a str]) -> Vec<&'a str> {
    let mut kept = Vec::new();
    loop {
        match tokens {
            [] => return kept,
            ["#", "[", "cfg", "(", "test", ..]
            | ["#", "[", "cfg", "(", "all" | "any", "(", "test", ..] => tokens = after_item(tokens),
            [token, rest @ ..] => {
                kept.push(*token);
                tokens = rest;
            }
        }
    }
}

/// What follows the item that `tokens` start with. A field or a variant ends with its type's braces.
fn after_item<'a, 'b>(tokens: &'a [&'b str]) -> &'a [&'b str] {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        match *token {
            "{" | "(" | "[" => depth += 1,
            "}" | ")" | "]" if depth == 0 => return &tokens[index..],
            "}" | ")" | "]" => depth -= 1,
            _ => {}
        }
        if depth == 0 && [";", "}"].contains(token) {
            return &tokens[index + 1..];
        }
    }
    &[]
}

/// What follows the comment, string or character that `code` starts with, if it does.
fn after_comment_or_literal(code: &str) -> Option<&str> {
    if code.starts_with("//") {
        return Some(code.split_once('\n').map_or("", |(_, rest)| rest));
    }
    if let Some(raw) = code.strip_prefix('r').or_else(|| code.strip_prefix("br")) {
        let body = raw.trim_start_matches('#');
        let end = format!("\"{}", &raw[..raw.len() - body.len()]);
        return Some(body.strip_prefix('"')?.split_once(&end)?.1);
    }
    let mut rest = code.chars();
    let quote = rest.next().filter(|first| ['"', '\''].contains(first))?;
    loop {
        match rest.next()? {
            '\\' => _ = rest.next(),
            next if next == quote => return Some(rest.as_str()),
            // A lifetime has no closing quote.
            _ if quote == '\'' && !code.starts_with("'\\") && !rest.as_str().starts_with(quote) => {
                return None;
            }
            _ => {}
        }
    }
}
