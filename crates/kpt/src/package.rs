//! A package's files, and the objects in them.

use std::collections::BTreeMap;
use std::sync::Arc;

use regex::Regex;

use crate::error::Error;
use crate::kptfile;
use crate::object::Object;
use crate::yaml::size::{TEXT, Tally};
use crate::yaml::{Document, Node};

const MOST_FILES: usize = 10_000;
const IGNORE_FILE: &str = ".krmignore";
/// How many values a line of that file counts as, beside one for each byte, once it is compiled.
const PATTERN: usize = 50;
const BOM: &str = "\u{feff}";

/// The files under a package's root, subpackages included.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Package {
    files: BTreeMap<String, File>,
    bytes: usize,
}

/// A package with the documents of its YAML files, which storing objects then need not read again.
#[derive(Debug)]
pub struct Parsed {
    package: Package,
    documents: BTreeMap<String, Vec<Arc<Document>>>,
    /// What the documents count as.
    pub values: usize,
}

/// A file. One that holds no object, or none that changed, is never touched.
#[derive(Clone, Debug, PartialEq)]
pub struct File {
    /// The content, or for a symbolic link its target.
    pub bytes: Arc<[u8]>,
    /// Its mode, as Git has it.
    pub mode: u32,
}

impl File {
    /// The mode of an ordinary file.
    pub const PLAIN: u32 = 0o100_644;
    /// The mode of a symbolic link, which is carried along and never followed.
    pub const LINK: u32 = 0o120_000;
}

impl Package {
    /// The most that its files may hold together.
    pub const MOST_BYTES: usize = 64 << 20;

    /// The message for a package that is over a limit.
    pub const TOO_LARGE: &str = "the package is over the limit of 64 MiB or 10,000 files";

    /// How many more bytes it can take, so that a larger file need not be read.
    pub fn room(&self) -> usize {
        Self::MOST_BYTES - self.bytes
    }

    /// Adds or replaces a file, unless that would pass a limit.
    pub fn insert(&mut self, path: &str, file: File) -> Result<(), Error> {
        if path.split('/').any(|part| ["", ".", "..", ".git"].contains(&part)) {
            return Err(Error::new(format!("{path} is no path inside a package")));
        }
        let old = self.files.get(path).map(|old| old.bytes.len());
        let bytes = self.bytes - old.unwrap_or(0) + file.bytes.len();
        if bytes > Self::MOST_BYTES || self.files.len() + usize::from(old.is_none()) > MOST_FILES {
            return Err(Error::new(Self::TOO_LARGE));
        }
        self.bytes = bytes;
        self.files.insert(path.to_owned(), file);
        Ok(())
    }

    /// Its files, by path.
    pub fn files(&self) -> &BTreeMap<String, File> {
        &self.files
    }

    /// The objects in its YAML files and Kptfiles, but for those that a `.krmignore` names.
    pub fn objects(&self) -> Result<Vec<Object>, Error> {
        Ok(self.parse()?.objects())
    }

    /// Replaces all objects with these. A file that is left with no object is removed. On an error nothing has changed.
    pub fn store(&mut self, objects: &[Object]) -> Result<(), Error> {
        *self = self.parse()?.with(objects)?;
        Ok(())
    }

    pub(crate) fn parse(&self) -> Result<Parsed, Error> {
        let mut tally = Tally::default();
        let files = self.yaml_files(self.ignored(&mut tally)?);
        let read =
            |(path, file): (&String, _)| Ok((path.clone(), documents(path, file, &mut tally)?));
        let documents = files.map(read).collect::<Result<_, Error>>()?;
        Ok(Parsed { package: self.clone(), documents, values: tally.total() })
    }

    /// Its own Kptfile, for which no other file is read.
    pub(crate) fn kptfile(&self) -> Result<Object, Error> {
        let file = self.files.get(kptfile::NAME).filter(|file| file.mode != File::LINK);
        let read = file
            .map(|file| documents(kptfile::NAME, file, &mut Tally::default()))
            .transpose()?
            .unwrap_or_default();
        kptfile::root(&mut Vec::from_iter(objects_in(kptfile::NAME, &read))).cloned()
    }

    /// Refuses to put objects in a link, in a folder's place or under a file.
    fn check_writable(&self, path: &str) -> Result<(), Error> {
        let folder = format!("{path}/");
        let next = self.files.range(folder.clone()..).next();
        if self.files.get(path).is_some_and(|file| file.mode == File::LINK)
            || next.is_some_and(|(next, _)| next.starts_with(&folder))
            || path.match_indices('/').any(|(at, _)| self.files.contains_key(&path[..at]))
        {
            return Err(Error::new("a link, a folder or another file is in its way").about(path));
        }
        Ok(())
    }

    fn yaml_files(&self, ignored: Vec<Regex>) -> impl Iterator<Item = (&String, &File)> {
        self.files.iter().filter(move |(path, file)| {
            is_yaml(path)
                && file.mode != File::LINK
                && !ignored.iter().any(|pattern| pattern.is_match(path))
        })
    }

    /// A line of a `.krmignore` is a name or a path, in which `*` stands for any part of a name.
    fn ignored(&self, tally: &mut Tally) -> Result<Vec<Regex>, Error> {
        let mut patterns = Vec::new();
        for (path, file) in &self.files {
            let Some(folder) = path.strip_suffix(IGNORE_FILE) else { continue };
            let text = String::from_utf8_lossy(&file.bytes);
            let lines = text.strip_prefix(BOM).unwrap_or(&text).lines().map(str::trim);
            for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
                let values = PATTERN + folder.len() + line.len();
                tally.add(values).map_err(|cause| Error::new(cause).about(path))?;
                let line = line.trim_end_matches('/');
                let anywhere = if line.contains('/') { "" } else { "(.*/)?" };
                let name = regex::escape(line.trim_start_matches('/'))
                    .replace(r"\*\*", ".*")
                    .replace(r"\*", "[^/]*");
                patterns.extend(Regex::new(&format!(
                    "^{}{anywhere}{name}(/|$)",
                    regex::escape(folder)
                )));
            }
        }
        Ok(patterns)
    }
}

impl Parsed {
    /// See [`Package::objects`].
    pub fn objects(&self) -> Vec<Object> {
        self.documents.iter().flat_map(|(path, documents)| objects_in(path, documents)).collect()
    }

    /// The package with these as its objects. Only a document that changes is parsed, to check it.
    pub fn with(&self, objects: &[Object]) -> Result<Package, Error> {
        let mut by_path = BTreeMap::from_iter(self.documents.keys().map(|path| (path, Vec::new())));
        objects.iter().for_each(|object| by_path.entry(&object.path).or_default().push(object));
        let mut stored = self.package.clone();
        for (path, objects) in by_path {
            let old = self.package.files.get(path);
            let file = match self.documents.get(path) {
                Some(before) => rewritten(old, before, objects)?,
                None => {
                    stored.check_writable(path)?;
                    let ignored =
                        old.map(|file| documents(path, file, &mut Tally::default())).transpose()?;
                    rewritten(old, &ignored.unwrap_or_default(), objects)?
                }
            };
            match file {
                Some(file) => stored.insert(path, file)?,
                None => {
                    stored.bytes -= stored.files.remove(path).map_or(0, |file| file.bytes.len())
                }
            }
        }
        Ok(stored)
    }
}

/// Whether a file of this name can hold objects.
pub fn is_yaml(path: &str) -> bool {
    path.ends_with(".yaml") || path.ends_with(".yml") || kptfile::is_at(path)
}

fn objects_in(path: &str, documents: &[Arc<Document>]) -> impl Iterator<Item = Object> {
    documents.iter().enumerate().filter_map(move |(index, document)| {
        let (root, source) = (object_in(document)?.clone(), Some((index, Arc::clone(document))));
        Some(Object { path: path.to_owned(), root, source })
    })
}

/// A document's data, if it is an object.
fn object_in(document: &Document) -> Option<&Node> {
    document
        .root()
        .filter(|root| ["apiVersion", "kind"].iter().all(|field| root.text_at(&[field]).is_some()))
}

/// A file's documents, with LF for line ends and no byte order mark. Their values are added to
/// `tally`.
fn documents(path: &str, file: &File, tally: &mut Tally) -> Result<Vec<Arc<Document>>, Error> {
    let text = str::from_utf8(&file.bytes).map_err(|error| {
        let line = file.bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        Error::new(format!("{path}, line {line}: this is not UTF-8; save the file as that"))
    })?;
    // The text is counted first, and a document as 64 bytes more, since both are copied here.
    let count = text.lines().filter(|line| starts_document(line)).count();
    tally.add(text.len() / TEXT + count).map_err(|cause| Error::new(cause).about(path))?;
    let mut parts: Vec<(usize, String)> = Vec::new();
    for (number, line) in text.strip_prefix(BOM).unwrap_or(text).lines().enumerate() {
        if parts.is_empty() || starts_document(line) {
            parts.push((number, String::new()));
        }
        parts.last_mut().into_iter().for_each(|(_, part)| part.extend([line, "\n"]));
    }
    let read = |(offset, text): (usize, String)| {
        Document::read(text, tally).map(Arc::new).map_err(|error| {
            Error::new(format!("{path}, line {}: {}", offset + error.line, error.cause))
        })
    };
    parts.into_iter().map(read).collect()
}

/// The file that holds `objects` and all else that `old` held; none if its objects are all gone.
fn rewritten(
    old: Option<&File>,
    before: &[Arc<Document>],
    mut objects: Vec<&Object>,
) -> Result<Option<File>, Error> {
    if objects.is_empty() {
        return Ok(old
            .filter(|_| before.iter().all(|document| object_in(document).is_none()))
            .cloned());
    }
    let mut texts = Vec::new();
    for (index, document) in before.iter().enumerate() {
        let here = |object: &&Object| {
            object
                .source
                .as_ref()
                .is_some_and(|source| source.0 == index && source.1.text() == document.text())
        };
        match objects.iter().position(here) {
            Some(at) => texts.push(objects.remove(at).text()?),
            None if object_in(document).is_none() => texts.push(document.text().into()),
            None => {}
        }
    }
    for added in objects {
        texts.push(added.text()?);
    }
    if texts.iter().map(|text| &**text).eq(before.iter().map(|document| document.text())) {
        return Ok(old.cloned());
    }

    let mut text = String::new();
    for part in &texts {
        let marked = text.is_empty() || part.lines().next().is_some_and(starts_document);
        text.extend([if marked { "" } else { "---\n" }, part]);
    }
    let old_bytes = old.map_or(&[][..], |file| &file.bytes);
    if old_bytes.windows(2).any(|pair| pair == b"\r\n") {
        text = text.replace('\n', "\r\n");
    }
    if old_bytes.starts_with(BOM.as_bytes()) {
        text.insert_str(0, BOM);
    }
    Ok(Some(File {
        bytes: text.into_bytes().into(),
        mode: old.map_or(File::PLAIN, |file| file.mode),
    }))
}

fn starts_document(line: &str) -> bool {
    line.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::yaml::IfMissing;

    const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";

    pub fn package(files: &[(&str, &str)]) -> Package {
        let mut package = Package::default();
        for (path, text) in files {
            package.insert(path, File { bytes: text.as_bytes().into(), mode: 0o100_755 }).unwrap();
        }
        package
    }

    #[test]
    fn an_edit_keeps_all_that_it_does_not_concern() {
        let saved = |name: &str| {
            let text = format!(
                "# licence\n---\n{}--- # two\n{MAP}---\nplain: yaml\n",
                MAP.replace(": a", name)
            );
            format!("{BOM}{}", text.replace('\n', "\r\n"))
        };
        let others = [
            ("same.yaml", MAP.trim_end()),
            ("x.md", "a: b: c"),
            ("t/x.yaml", "{{"),
            (".krmignore", "\u{feff}t/\r\n"),
        ];
        let with = |text: &str| package(&[&others[..], &[("a.yaml", text)]].concat());
        let mut edited = with(&saved(": a"));
        let mut objects = edited.objects().unwrap();
        assert_eq!(objects.len(), 3);
        objects[0].set("metadata/name", "b", IfMissing::Skip);
        edited.store(&objects).unwrap();
        assert_eq!(edited, with(&saved(": b")));
    }

    #[test]
    fn a_mistake_is_given_by_its_line_and_quotes_no_value() {
        let error = |bytes: &[u8]| {
            let mut package = Package::default();
            package.insert("a.yaml", File { bytes: bytes.into(), mode: 0o100_644 }).unwrap();
            package.objects().err().unwrap().to_string()
        };
        assert!(error(b"a: 1\nb: caf\xe9\n").starts_with("a.yaml, line 2: this is not UTF-8"));
        let twice = error(b"hunter2: 1\nhunter2: 2\n");
        assert_eq!(twice, "a.yaml, line 2: the field (name withheld) is given twice");
    }

    #[test]
    fn objects_come_and_go_with_their_files() {
        let mut edited = package(&[("a.yaml", MAP), ("b.yaml", MAP)]);
        let kept = edited.objects().unwrap().remove(0);
        edited.store(&[Object::new("a.yaml", kept.root.clone()), kept]).unwrap();
        assert_eq!(edited, package(&[("a.yaml", &format!("{MAP}---\n{MAP}"))]));
    }

    #[test]
    fn invalid_yaml_is_named_by_file_and_line() {
        let error =
            package(&[("sub/a.yaml", &format!("{MAP}---\nb: c: d\n"))]).objects().unwrap_err();
        assert!(error.to_string().starts_with("sub/a.yaml, line 6: "), "{error}");
    }

    #[test]
    fn a_package_has_limits() {
        let file = |size| File { bytes: vec![0; size].into(), mode: File::PLAIN };
        let mut package = Package::default();
        assert!(package.insert("../a", file(0)).is_err());
        assert!(
            package.insert("a", file(Package::MOST_BYTES)).is_ok()
                && package.insert("b", file(1)).is_err()
        );
        assert!((1..MOST_FILES).all(|name| package.insert(&name.to_string(), file(0)).is_ok()));
        assert!(package.insert("b", file(0)).is_err());
    }

    #[test]
    fn values_are_counted_across_files_in_whatever_form() {
        let read = |texts: &[&str]| {
            let files = Vec::from_iter(["a.yaml", "b.yaml"].into_iter().zip(texts.iter().copied()));
            package(&files).parse().map(|parsed| parsed.values).map_err(|error| error.to_string())
        };
        // Most of the limit, for the price of one value: 64 bytes of text count as one.
        let long = |values: usize| "x".repeat(64 * (values - 1));
        let most = long(149_000);
        assert_eq!(read(&[&most, &long(1000)]), Ok(150_000));
        assert_eq!(read(&["{a: [b, c]}"]), Ok(10));
        let aliases = format!("- &a [{}]\n{}", "x,".repeat(100), "- *a\n".repeat(10));
        let long_name = format!("- &a\n  {}: b\n{}", "x".repeat(640), "- *a\n".repeat(100));
        let [letters, lists, documents] =
            ["- a\n", "- []\n", "---\n"].map(|part| part.repeat(1000));
        for rest in [long(1001), letters, lists, documents, aliases, long_name] {
            let error = read(&[&most, &rest]).unwrap_err();
            assert!(error.starts_with("b.yaml") && error.contains("limit of 150,000"), "{error}");
        }
    }

    #[test]
    fn the_patterns_of_an_ignore_file_count_as_values() {
        let error = package(&[(IGNORE_FILE, &"a\n".repeat(1 << 20))]).objects().unwrap_err();
        assert!(error.to_string().starts_with(".krmignore: the package is over"), "{error}");
    }

    #[test]
    fn work_past_its_allowance_is_stopped_and_later_work_is_not() {
        let small = package(&[("a.yaml", MAP)]);
        let read = |times| (0..times).filter(|_| small.objects().is_ok()).count();
        assert_eq!(crate::within_values(100, || read(9)), Some(9));
        assert_eq!(crate::within_values(100, || assert_eq!(read(20), 9)), None);
        assert_eq!(read(20), 20);
    }
}
