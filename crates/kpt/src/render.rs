//! Running the pipelines of a package and its subpackages.

use crate::functions::{self, Config};
use crate::kptfile::{self, Function};
use crate::{Error, Object, Package};

const TOP_DOWN: &str = "kpt.dev/bfs-rendering";

/// Renders `package` in place, subpackages first. If a function fails, nothing has changed.
///
/// Returns the functions that cannot be run here. Each ends its own pipeline, whose later functions
/// may depend on it.
pub fn render(package: &mut Package) -> Result<Vec<String>, Error> {
    let mut objects = package.objects()?;
    let root = kptfile::root(&mut objects)?;
    let top_down = root.meta("annotations", TOP_DOWN).is_some_and(|value| value == "true");
    let mut kptfiles =
        Vec::from_iter((0..objects.len()).filter(|&at| kptfile::is_at(&objects[at].path)));
    kptfiles.sort_by_key(|&at| objects[at].path.matches('/').count());
    if !top_down {
        kptfiles.reverse();
    }

    let mut unavailable = Vec::new();
    for at in kptfiles {
        let kptfile = objects[at].clone();
        let (mutators, validators) = (
            kptfile::functions(&kptfile, "mutators")?,
            kptfile::functions(&kptfile, "validators")?,
        );
        let mut held = false;
        for (index, function) in mutators.iter().chain(&validators).enumerate() {
            let name =
                function.image.as_ref().or(function.exec.as_ref()).cloned().unwrap_or_default();
            let ran = match function.image.as_deref().and_then(functions::built_in) {
                None => {
                    held = true;
                    unavailable.extend((!unavailable.contains(&name)).then_some(name));
                    continue;
                }
                Some(_) if held => continue,
                Some(code) if index < mutators.len() => run(code, function, &kptfile, &mut objects),
                Some(code) => run(code, function, &kptfile, &mut objects.clone()),
            };
            ran.map_err(|error| error.about(format!("{}: {name}", kptfile.path)))?;
        }
    }
    package.store(&objects)?;
    Ok(unavailable)
}

fn run(
    code: functions::Code,
    function: &Function,
    kptfile: &Object,
    objects: &mut [Object],
) -> Result<(), Error> {
    let folder = kptfile::folder_of(&kptfile.path).unwrap_or_default();
    let config = match &function.config_path {
        // From the objects as they are now, since an earlier function may have edited it.
        Some(path) => {
            let path = format!("{folder}{}", path.trim_start_matches("./"));
            match &Vec::from_iter(objects.iter().filter(|object| object.path == path))[..] {
                [only] => Config::File(only.root.clone()),
                _ => {
                    return Err(Error::new(format!(
                        "its configPath {path} must hold exactly one object"
                    )));
                }
            }
        }
        None => Config::Data(function.data.clone().unwrap_or_default()),
    };
    let taken = objects.iter_mut().filter(|it| it.path.starts_with(folder) && function.takes(it));
    code(&config, &mut taken.collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::package::tests::package;

    const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";

    fn kptfile(mutators: &str) -> String {
        format!(
            "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata:\n  name: p\npipeline:\n  mutators: [{mutators}]\n"
        )
    }

    fn labelling(value: &str) -> String {
        format!(
            "{{image: set-labels, configMap: {{by: {value}}}, selectors: [{{kind: ConfigMap}}]}}"
        )
    }

    fn labels(package: &Package) -> Vec<String> {
        package.objects().unwrap().iter().filter_map(|object| object.meta("labels", "by")).collect()
    }

    #[test]
    fn a_parent_has_the_last_word_and_a_child_sees_only_its_own() {
        let (parent, child) = (kptfile(&labelling("parent")), kptfile(&labelling("child")));
        for (root, expected) in [(&parent, &["parent"; 2][..]), (&kptfile(""), &["child"])] {
            let files = [
                ("Kptfile", &**root),
                ("a.yaml", MAP),
                ("sub/Kptfile", &child),
                ("sub/a.yaml", MAP),
            ];
            let mut rendered = package(&files);
            assert_eq!(render(&mut rendered), Ok(vec![]));
            assert_eq!(labels(&rendered), expected);
        }
    }

    #[test]
    fn an_unknown_image_is_named_and_ends_its_pipeline() {
        let pipeline =
            [labelling("first"), "{image: example.com/set-labels}".into(), labelling("last")];
        let mut rendered = package(&[("Kptfile", &kptfile(&pipeline.join(","))), ("a.yaml", MAP)]);
        assert_eq!(render(&mut rendered), Ok(vec!["example.com/set-labels".to_owned()]));
        assert_eq!(labels(&rendered), ["first"]);
    }

    #[test]
    fn a_failure_changes_nothing() {
        let pipeline = format!("{}, {{image: set-namespace}}", labelling("first"));
        let before = package(&[("Kptfile", &kptfile(&pipeline)), ("a.yaml", MAP)]);
        let mut after = before.clone();
        assert!(
            render(&mut after).unwrap_err().to_string().starts_with("Kptfile: set-namespace: ")
        );
        assert_eq!(after, before);
    }
}
