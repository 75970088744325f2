//! What a PackageVariant's spec asks for, checked. No I/O.

use lanyard_api::porch::{
    APPROVAL_POLICY, AdoptionPolicy, Function, Injector, PackageDeletionPolicy, PackageVariant,
    PackageVariantSpec,
};
use lanyard_kpt::Point;
use lanyard_runtime::{Key, Problem};

use crate::kinds::group_version;
use crate::layout::{PACKAGE_RULE, is_package};
use crate::references::{
    self, check_name, check_namespace, check_upstream, ensure, ensure_or, invalid,
};

/// When a draft that meets its gates is published with nobody's approval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Approval {
    Never,
    Initial,
    Always,
}

/// Refuses a spec that cannot be carried out as written.
pub fn check(spec: &PackageVariantSpec) -> Result<(), Problem> {
    check_upstream(&spec.upstream)?;
    let package = &spec.downstream.package;
    check_name("downstream.repo", &spec.downstream.repo)?;
    check_namespace("downstream", &spec.downstream.namespace)?;
    ensure_or(
        is_package(package),
        format_args!("downstream.package: {package:?} is not valid"),
        PACKAGE_RULE,
    )?;
    ensure(
        spec.adoption_policy != AdoptionPolicy::Unknown,
        "adoptionPolicy must be adoptNone or adoptExisting",
    )?;
    ensure(
        spec.deletion_policy != PackageDeletionPolicy::Unknown,
        "deletionPolicy must be delete or orphan",
    )?;
    approval(spec)?;
    for key in spec.package_context.data.keys().chain(&spec.package_context.remove_keys) {
        ensure_or(
            !matches!(&**key, "name" | "package-path"),
            format_args!("packageContext: the key {key} is reserved"),
            "remove it",
        )?;
    }
    for (list, functions) in
        [("mutators", &spec.pipeline.mutators), ("validators", &spec.pipeline.validators)]
    {
        for (index, function) in functions.iter().enumerate() {
            check_function(function)
                .map_err(|problem| problem.about(format!("pipeline.{list}[{index}]")))?;
        }
    }
    for (index, injector) in spec.injectors.iter().enumerate() {
        let field = format!("injectors[{index}]");
        check_name(format_args!("{field}.name"), &injector.name)?;
        check_namespace(&field, &injector.namespace)?;
        let is_secret = injector.kind.as_deref() == Some("Secret")
            && injector.group.as_deref().is_none_or(str::is_empty);
        ensure_or(
            !is_secret,
            format_args!("{field}: a Secret is never injected"),
            "use a SyncedSecret",
        )?;
    }
    Ok(())
}

/// Checks a Repository's key that may come from a spec that was never valid.
pub fn check_repository_key(repository: &Key) -> Result<(), Problem> {
    check_name("downstream.repo", &repository.name)
        .and_then(|()| check_namespace("downstream", &repository.namespace))
}

fn check_function(function: &Function) -> Result<(), Problem> {
    ensure_or(
        function.exec.is_empty(),
        "exec is never run",
        "name an image, which the operator's --function can map to a program",
    )?;
    ensure_or(!function.image.is_empty(), "image is missing", "set it")?;
    ensure(
        function.config_path.is_empty() || function.config_map.is_empty(),
        "give only one of configPath and configMap",
    )
}

pub fn approval(spec: &PackageVariantSpec) -> Result<Approval, Problem> {
    match spec.annotations.get(APPROVAL_POLICY).map(String::as_str) {
        None => Ok(Approval::Never),
        Some("initial") => Ok(Approval::Initial),
        Some("always") => Ok(Approval::Always),
        Some(_) => {
            Err(invalid(format!("annotations: {APPROVAL_POLICY} must be initial or always")))
        }
    }
}

/// Whether `injector` has all of the group, version and kind of `point` that it sets.
pub fn applies(injector: &Injector, point: &Point) -> bool {
    let (group, version) = group_version(&point.api_version);
    let pairs =
        [(&injector.group, group), (&injector.version, version), (&injector.kind, &point.kind)];
    pairs.into_iter().all(|(set, its)| set.as_ref().is_none_or(|set| set == its))
}

pub fn upstream(key: &Key, variant: &PackageVariant) -> Key {
    references::key(&key.namespace, &variant.spec.upstream.namespace, &variant.spec.upstream.repo)
}

pub fn downstream(key: &Key, variant: &PackageVariant) -> Key {
    references::key(
        &key.namespace,
        &variant.spec.downstream.namespace,
        &variant.spec.downstream.repo,
    )
}

/// The Repository and package where the variant has worked, or else where it is to. After a change
/// of `downstream` this is the old package, until the deletion policy has been applied to it.
pub fn current_package<'a>(key: &Key, variant: &'a PackageVariant) -> (Key, &'a str) {
    match variant.status.as_ref().and_then(|status| status.downstream.as_ref()) {
        Some(place) => (Key::new(&place.namespace, &place.repo), &place.package),
        None => (downstream(key, variant), &variant.spec.downstream.package),
    }
}

/// Every Repository that the variant depends on.
pub fn repositories(key: &Key, variant: &PackageVariant) -> [Key; 3] {
    [upstream(key, variant), downstream(key, variant), current_package(key, variant).0]
}

/// Every object that it may inject, whatever its kind.
pub fn injected(key: &Key, variant: &PackageVariant) -> impl Iterator<Item = Key> {
    variant
        .spec
        .injectors
        .iter()
        .map(|injector| references::key(&key.namespace, &injector.namespace, &injector.name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bad_field_is_named() {
        let cases = [
            (json!({}), None),
            (json!({"adoptionPolicy": "", "deletionPolicy": "orphan"}), None),
            (
                json!({"upstream": {"repo": "r", "package": "p"}}),
                Some("upstream names no revision"),
            ),
            (
                json!({"upstream": {"package": "p", "revision": 1}}),
                Some("upstream.repo is missing"),
            ),
            (json!({"downstream": {"repo": "r", "package": "../p"}}), Some("downstream.package: ")),
            (
                json!({"downstream": {"repo": "r", "package": "p", "namespace": "a/b"}}),
                Some("downstream.namespace: "),
            ),
            (json!({"adoptionPolicy": "adopt"}), Some("adoptionPolicy must")),
            (json!({"deletionPolicy": "Delete"}), Some("deletionPolicy must")),
            (json!({"annotations": {APPROVAL_POLICY: "never"}}), Some("annotations: ")),
            (json!({"packageContext": {"removeKeys": ["name"]}}), Some("packageContext: ")),
            (
                json!({"pipeline": {"validators": [{"exec": "sh"}]}}),
                Some("pipeline.validators[0]: exec"),
            ),
            (json!({"injectors": [{"name": "../secrets/a"}]}), Some("injectors[0].name: ")),
            (
                json!({"injectors": [{"name": "a", "kind": "Secret"}]}),
                Some("injectors[0]: a Secret"),
            ),
        ];
        for (fields, expected) in cases {
            let mut spec = json!({"upstream": {"repo": "r", "package": "p", "revision": 1}, "downstream": {"repo": "r", "package": "q"}});
            spec.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
            let problem = check(&serde_json::from_value(spec).unwrap())
                .err()
                .map(|problem| problem.to_string());
            assert_eq!(problem.is_some(), expected.is_some(), "{fields}: {problem:?}");
            assert!(
                problem.zip(expected).is_none_or(|(problem, start)| problem.starts_with(start)),
                "{fields}"
            );
        }
    }
}
