//! The names of functions' images.

/// Where the catalogue is published. An image with no slash is from there too.
const CATALOGUES: [&str; 2] = ["ghcr.io/kptdev/krm-functions-catalog/", "gcr.io/kpt-fn/"];

/// `image` without its tag or digest, and in one spelling if it is from kpt's catalogue.
pub fn canonical_image(image: &str) -> String {
    match in_catalogue(image) {
        Some(name) => format!("{}{name}", CATALOGUES[0]),
        None => unversioned(image).to_owned(),
    }
}

/// Whether `image` is the function that [`run_starlark`](crate::run_starlark) stands in for.
pub fn is_starlark(image: &str) -> bool {
    in_catalogue(image) == Some("starlark")
}

/// Its name in the catalogue, if it is from there.
pub fn in_catalogue(image: &str) -> Option<&str> {
    let image = unversioned(image);
    let name =
        CATALOGUES.iter().find_map(|catalogue| image.strip_prefix(catalogue)).unwrap_or(image);
    Some(name).filter(|name| !name.contains('/'))
}

fn unversioned(image: &str) -> &str {
    let image = image.split_once('@').map_or(image, |(image, _)| image);
    // A colon before a slash is a registry's port.
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_has_one_spelling() {
        let starlark = "ghcr.io/kptdev/krm-functions-catalog/starlark";
        for (image, canonical) in [
            ("starlark", starlark),
            ("starlark:v0.5.0", starlark),
            ("gcr.io/kpt-fn/starlark:v0.4@sha256:ab", starlark),
            (starlark, starlark),
            ("example.com/starlark@sha256:ab", "example.com/starlark"),
            ("example.com:5000/a/b", "example.com:5000/a/b"),
            ("example.com:5000/a/b:latest", "example.com:5000/a/b"),
        ] {
            assert_eq!(canonical_image(image), canonical);
            assert_eq!(is_starlark(image), canonical == starlark, "{image}");
        }
    }
}
