//! The rules by which the API server refuses a spec that cannot work.
//!
//! The operator checks all of this again, so a rule may let a rare mistake pass, but must never
//! refuse what works. Rules are CEL, whose message can name the fix, wherever lists and strings are
//! bounded tightly enough for the API server's estimate of their cost.

use schemars::Schema;
use serde_json::{Value, json};

/// The Secret types that Kubernetes turns into credentials for the cluster itself.
pub const MINTING_TYPES: [&str; 2] =
    ["kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token"];

/// The most `secretRef` entries in one SyncedSecret. Admission asks the authorizer about each, and
/// the API server allows a policy 28 such questions.
pub const SECRET_REF_LIMIT: usize = 16;

const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const DNS_LABEL_FIX: &str =
    "use lower-case letters, digits and '-', with a letter or digit at each end";

const KEY: &str = "^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$";
const KEY_FIX: &str = "use at most 253 letters, digits, '-', '_' and '.' for a key, but not '.' alone or '..' at the start";

/// `\x27` is a single quote, which would end the CEL string.
const CLUSTER_FIELD: &str =
    r#"[{][{]\s*cluster[.](name|labels([.]\w+|\["[^"]+"\]|\[\x27[^\x27]+\x27\]))\s*[}][}]"#;

/// Every spelling of each unit that the operator reads, with its seconds.
const UNITS: [(&str, u32); 7] = [
    ("s|secs?|seconds?", 1),
    ("m|mins?|minutes?", 60),
    ("h|hrs?|hours?", 3600),
    ("d|days?", 86_400),
    ("w|wks?|weeks?", 604_800),
    ("M|months?", 2_630_016),
    ("y|yrs?|years?", 31_557_600),
];
const MILLISECONDS: &str = "ms|msec|millis";
const SMALLER_UNITS: &str = "[nuµ]s|[nu]sec|nanos";

/// The shortest that a duration may be.
#[derive(Clone, Copy)]
enum Shortest {
    Zero,
    Second,
}

pub fn spec(schema: &mut Schema) {
    let is_per_cluster = "self.from.exists(it, (has(it.path) && it.path.contains('{{')) || \
                          (has(it.folder) && it.folder.contains('{{')))";
    let sets_local = "has(self.target) && has(self.target.local)";
    let rules = [
        (
            "!has(self.rollout) || has(self.clusters)".to_owned(),
            "rollout needs clusters; set clusters, or remove rollout",
        ),
        (
            format!("!({sets_local} && !self.target.local) || has(self.clusters)"),
            "target.local is false and there are no clusters; set clusters, or remove target.local",
        ),
        (
            format!("has(self.clusters) || !{is_per_cluster}"),
            "a path with a cluster's name or label in it needs clusters; set clusters",
        ),
        (
            format!("!({sets_local} && self.target.local) || !{is_per_cluster}"),
            "the hub has no value for a path with a cluster's name or label in it; remove target.local",
        ),
    ];
    for (rule, message) in rules {
        require(schema, &rule, message);
    }
}

pub fn entries(schema: &mut Schema) {
    require(
        schema,
        &format!("self.filter(it, has(it.secretRef)).size() <= {SECRET_REF_LIMIT}"),
        &format!("use at most {SECRET_REF_LIMIT} secretRef entries"),
    );
    require(
        schema,
        "self.all(a, !has(a.generate) || \
         self.exists_one(b, has(b.generate) && b.generate.key == a.generate.key))",
        "two entries generate the same key; give each a key of its own",
    );
}

pub fn entry(schema: &mut Schema) {
    let kinds = ["path", "folder", "issue", "secretRef", "generate"];
    let count = kinds.map(|kind| format!("(has(self.{kind}) ? 1 : 0)")).join(" + ");
    require(
        schema,
        &format!("{count} == 1"),
        "set exactly one of path, folder, issue, secretRef and generate",
    );
    let rules = [
        (
            "has(self.sourceRef) || !(has(self.path) || has(self.folder))",
            "path and folder are read from a SecretSource; name it in sourceRef",
        ),
        (
            "has(self.sourceRef) || !has(self.issue)",
            "issue needs a SecretSource; name it in sourceRef",
        ),
        (
            "!has(self.sourceRef) || !(has(self.secretRef) || has(self.generate))",
            "sourceRef goes only with path, folder or issue; remove it",
        ),
        ("!has(self.version) || has(self.path)", "version goes only with path; remove it"),
        ("!has(self.versionId) || has(self.path)", "versionId goes only with path; remove it"),
        (
            "!has(self.version) || !has(self.versionId)",
            "version and versionId both name a version; keep one",
        ),
        (
            "!has(self.extract) || has(self.path) || has(self.folder)",
            "extract goes only with path or folder; remove it",
        ),
        (
            "!has(self.keys) || has(self.path) || has(self.issue) || has(self.secretRef)",
            "keys goes only with path, issue or secretRef; remove it",
        ),
        (
            "!has(self.optional) || !has(self.generate)",
            "a generated value is never missing; remove optional",
        ),
        (
            "!has(self.optional) || !has(self.issue)",
            "an issued credential is never skipped; remove optional",
        ),
    ];
    for (rule, message) in rules {
        require(schema, rule, message);
    }
}

/// An item's path, or a folder's.
pub fn path(schema: &mut Schema) {
    schema.insert("maxLength".into(), 2048.into());
    require(
        schema,
        "!self.matches('^$|^/|/$|//')",
        "write it as apps/db: not empty, with no '/' at either end, and with no '//'",
    );
    // In 1Password those can be titles.
    require(
        schema,
        "!self.matches('(^|/)[.][.]?(/|$)') || self.matches('^vaults/[^/]+/items/[^/]+$')",
        "write it from the top of the source, with no '.' or '..' segment",
    );
    require(
        schema,
        &["self.matches(r'^([^{]|[{][^{]|", CLUSTER_FIELD, ")*[{]?$')"].concat(),
        r#"between double braces write cluster.name, cluster.labels.region or cluster.labels["example.com/zone"]"#,
    );
}

pub fn issue_path(schema: &mut Schema) {
    schema.insert("maxLength".into(), 1024.into());
    require(
        schema,
        "!self.matches('^$|(^|/)[.]{0,2}(/|$)')",
        "write it as database/creds/app: with no '/' at either end, and no empty, '.' or '..' segment",
    );
    require(
        schema,
        "!self.contains('{{')",
        "all clusters share one issued credential; remove the double braces",
    );
}

pub fn issue_parameters(schema: &mut Schema) {
    schema.insert("maxProperties".into(), 32.into());
    schema.insert("additionalProperties".into(), json!({"type": "string", "maxLength": 4096}));
}

/// The name of a Secret or a SecretSource.
pub fn name(schema: &mut Schema) {
    schema.insert("maxLength".into(), 253.into());
    require(
        schema,
        &format!("self.matches('^{DNS_LABEL}([.]{DNS_LABEL})*$')"),
        "use lower-case letters, digits, '-' and '.', with a letter or digit at each end and beside each '.'",
    );
}

pub fn namespace(schema: &mut Schema) {
    schema.insert("maxLength".into(), 63.into());
    require(schema, &format!("self.matches('^{DNS_LABEL}$')"), DNS_LABEL_FIX);
}

/// An empty one stands for the object's own.
pub fn namespace_or_empty(schema: &mut Schema) {
    schema.insert("maxLength".into(), 63.into());
    require(schema, &format!("self.matches('^({DNS_LABEL})?$')"), DNS_LABEL_FIX);
}

pub fn namespace_list(schema: &mut Schema) {
    within(schema, "/items", namespace);
}

pub fn namespace_selection(schema: &mut Schema) {
    require(
        schema,
        "(has(self.names) && size(self.names) > 0) || has(self.selector)",
        "set names or selector, or remove namespaces to use the SyncedSecret's own",
    );
}

pub fn key(schema: &mut Schema) {
    schema.insert("maxLength".into(), 253.into());
    require(schema, &format!("self.matches('{KEY}')"), KEY_FIX);
}

/// A map whose values are keys. It has no bound, which rules CEL out.
pub fn renamed_keys(schema: &mut Schema) {
    let value = json!({"type": "string", "maxLength": 253, "pattern": KEY});
    schema.insert("additionalProperties".into(), value);
}

pub fn templates(schema: &mut Schema) {
    schema.insert("maxProperties".into(), 10_000.into());
    require(schema, &format!("self.all(it, size(it) <= 253 && it.matches('{KEY}'))"), KEY_FIX);
}

pub fn secret_type(schema: &mut Schema) {
    require(
        schema,
        &MINTING_TYPES.map(|type_| format!("self != '{type_}'")).join(" && "),
        "a Secret of this type mints credentials; choose another type",
    );
    require(
        schema,
        &format!("!self.startsWith('{}/')", crate::GROUP),
        "Lanyard's own types are reserved; choose another type",
    );
}

pub fn selector(schema: &mut Schema) {
    within(schema, "/properties/matchExpressions/items", |expression| {
        within(expression, "/properties/operator", |operator| {
            operator.insert("enum".into(), json!(["In", "NotIn", "Exists", "DoesNotExist"]));
        });
        require(
            expression,
            "has(self.values) || (self.operator != 'In' && self.operator != 'NotIn')",
            "In and NotIn need values; list them, or use Exists or DoesNotExist",
        );
    });
}

/// Not for `clusters.selector`, where manifests with unknown fields have always been accepted.
pub fn strict_selector(schema: &mut Schema) {
    selector(schema);
    refuse_unknown_selector_fields(schema);
}

/// The API server drops unknown fields, which would turn a misspelled selector into `{}` and match
/// everything. This keeps them, so that it can refuse them.
pub fn refuse_unknown_selector_fields(schema: &mut Schema) {
    let forms = json!([
        {"required": ["matchLabels"], "maxProperties": 1},
        {"required": ["matchExpressions"], "maxProperties": 1},
        {"required": ["matchLabels", "matchExpressions"], "maxProperties": 2},
        {"maxProperties": 0},
    ]);
    schema.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    schema.insert("anyOf".into(), forms);
}

/// From `0s` to `720h`.
pub fn delay(schema: &mut Schema) {
    duration(schema, Shortest::Zero, 720 * 3600, "use a duration from 0s to 720h, such as 1h");
}

pub fn timeout(schema: &mut Schema) {
    duration(schema, Shortest::Second, 24 * 3600, "use a duration from 1s to 24h, such as 10m");
}

pub fn rotation(schema: &mut Schema) {
    duration(schema, Shortest::Second, 315_576_000, "use a duration from 1s to 10y, such as 720h");
}

pub fn issue_paths(schema: &mut Schema) {
    schema.insert("maxItems".into(), 256.into());
    within(schema, "/items", |path| {
        path.insert("maxLength".into(), 512.into());
        require(
            path,
            "self.matches('^[^*+]+/(creds|static-creds?|issue)/[^*+/]+/?$')",
            "write MOUNT/creds/ROLE, MOUNT/static-creds/ROLE or MOUNT/issue/ROLE, with no wildcard",
        );
    });
}

pub fn refresh_interval(schema: &mut Schema) {
    duration(schema, Shortest::Second, 720 * 3600, "use a duration from 1s to 720h, such as 60s");
}

/// CEL's own `duration` knows neither `30d` nor `1h 30m`, so the units are added up here.
fn duration(schema: &mut Schema, shortest: Shortest, longest_seconds: u32, fix: &str) {
    let units = UNITS.map(|(spellings, _)| spellings).join("|");
    let term = format!(r"[0-9][0-9\s]*([.][0-9\s]+)?({units}|{MILLISECONDS}|{SMALLER_UNITS})");
    let seconds = UNITS.map(|(spellings, seconds)| {
        let term = format!(r"self.find(r'[0-9][0-9.]*\s*({spellings})([^a-zA-Z]|$)')");
        format!("double('0' + {term}.find('[0-9.]+')) * {seconds}.0")
    });
    let mut rule = format!(
        r"self.matches(r'^(0|\s*({term}\s*)+)$') && {} <= {longest_seconds}.0",
        seconds.join(" + ")
    );
    if let Shortest::Second = shortest {
        let too_short = [
            r"(0+\s*[a-zA-Z]*\s*)+".to_owned(),
            r"0+[.][0-9]+\s*s[a-z]*".to_owned(),
            format!(r"[0-9]{{1,3}}\s*({MILLISECONDS})"),
            format!(r"[0-9]{{1,6}}\s*({SMALLER_UNITS})"),
        ];
        rule += &format!(r" && !self.matches(r'^\s*({})\s*$')", too_short.join("|"));
    }
    schema.insert("maxLength".into(), 128.into());
    require(schema, &rule, fix);
}

pub fn require(schema: &mut Schema, rule: &str, message: &str) {
    let rules = schema.ensure_object().entry("x-kubernetes-validations").or_insert(json!([]));
    if let Value::Array(rules) = rules {
        rules.push(json!({"rule": rule, "message": message}));
    }
}

fn within(schema: &mut Schema, pointer: &str, change: impl FnOnce(&mut Schema)) {
    let inner = schema.pointer_mut(pointer).and_then(|inner| <&mut Schema>::try_from(inner).ok());
    if let Some(inner) = inner {
        change(inner);
    }
}
