//! The page of metrics, from a registry in which every module has registered its own.

use std::time::Duration;

use lanyard_access::manager::Manager;
use lanyard_net::Guard;
use lanyard_peering::Peering;
use lanyard_runtime::metrics::{Description, Metrics};
use lanyard_runtime::settings::Values;
use lanyard_secrets::Secrets;

use super::{codes, source, table};

pub fn page() -> Vec<String> {
    let mut descriptions = registered();
    descriptions.sort_by(|a, b| a.name.cmp(&b.name));
    let (files, specimen) = (source::files(), Metrics::specimen().unwrap());
    let in_modules = Vec::from_iter(files.iter().flat_map(|file| {
        let names = source::find(r#"\.register\([ \n]*"([a-z0-9_]+)""#, file);
        names.into_iter().map(move |[name]| (format!("lanyard_{name}"), file))
    }));
    for (name, _) in &in_modules {
        let known = descriptions.iter().any(|known| known.name == *name);
        assert!(known, "{name} is missing; set up its module in `registered`");
    }
    let rows = descriptions.iter().map(|Description { name, type_, help }| {
        let labels = match in_modules.iter().find(|(known, _)| known == name) {
            Some((_, file)) => labels_in_source(name, file),
            None => labels_in_series(name, &specimen),
        };
        let total = if type_.as_str() == "counter" { "_total" } else { "" };
        [format!("`{name}{total}`"), type_.as_str().to_owned(), labels, help.clone()]
    });
    vec![
        "# Metrics".to_owned(),
        "`lanyard run` serves these at `/metrics`. A metric with labels appears with its first series.\n\
         [Operating](../operating.md#metrics) says which to watch."
            .to_owned(),
        table(["Metric", "Type", "Labels", "Meaning"], rows),
    ]
}

fn registered() -> Vec<Description> {
    lanyard_net::install_tls_provider();
    let (metrics, defaults, any) = (Metrics::default(), Values::default(), Duration::ZERO);
    Manager::new(any, &metrics);
    let secrets = lanyard_secrets::flags::settings(&defaults, Guard::default(), any).unwrap();
    Secrets::new(secrets, &metrics).unwrap();
    Peering::new(lanyard_peering::flags::settings(&defaults, any).unwrap(), &metrics);
    metrics.descriptions()
}

fn labels_in_series(name: &str, page: &str) -> String {
    let series = source::find(&format!("\n{name}(?:_total|_count)?([{{ ][^\n]*)"), page);
    let [rest] = series.first().unwrap_or_else(|| panic!("add {name} to `Metrics::specimen`"));
    codes(source::find::<1>("([a-z_]+)=", rest).concat())
}

/// A module names its labels only as it makes a series, in the file that registers the metric.
fn labels_in_source(name: &str, file: &str) -> String {
    let [[pairs]] = source::find(r#"\[[ \n]*(\("[a-z_]+",[^\]]*)\]"#, file)[..] else {
        panic!("the file that registers {name} must hold one array of labels");
    };
    codes(source::find::<1>(r#"\("([a-z_]+)","#, pairs).concat())
}
