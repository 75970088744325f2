use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::needs::{CONFIG_FLAG, RELOAD_FLAG};
use super::*;

const FILE: &str = DEFAULT_CONFIG_FILE;
const DIRECTORY: &str = "/etc/kubernetes/encryption";
const RELOAD: &str = "--encryption-provider-config-automatic-reload";

/// A volume's name, its path on the host, and where it is mounted.
type Bind<'a> = (&'a str, &'a str, &'a str);

fn pod(flags: &[&str], binds: &[Bind]) -> Value {
    let command = [&["kube-apiserver"], flags].concat();
    let volumes =
        binds.iter().map(|(name, path, _)| json!({"name": name, "hostPath": {"path": path}}));
    let mounts = binds.iter().map(|(name, _, path)| json!({"name": name, "mountPath": path}));
    let mounts = Value::from_iter(mounts);
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "kube-apiserver"},
        "spec": {
            "containers": [{"name": "kube-apiserver", "command": command, "volumeMounts": mounts}],
            "volumes": Value::from_iter(volumes),
        },
    })
}

fn parse(text: impl ToString) -> Manifest {
    Manifest::parse(text.to_string().as_bytes()).unwrap()
}

fn load(text: &str) -> Value {
    yaml::read(text.as_bytes()).unwrap()
}

fn needs(file: &str, sockets: &[&str]) -> Needs {
    Needs { config_file: file.into(), sockets: sockets.iter().map(PathBuf::from).collect() }
}

fn config(path: &str) -> String {
    format!("--{CONFIG_FLAG}={path}")
}

fn binds(pod: &Value) -> Vec<Bind<'_>> {
    let volumes = pod["spec"]["volumes"].as_array().unwrap();
    let mounts = pod["spec"]["containers"][0]["volumeMounts"].as_array().unwrap();
    assert_eq!(volumes.len(), mounts.len());
    let pairs = volumes.iter().zip(mounts).map(|(volume, mount)| {
        assert_eq!(volume["name"], mount["name"]);
        let fields = [&mount["name"], &volume["hostPath"]["path"], &mount["mountPath"]];
        fields.map(|field| field.as_str().unwrap()).into()
    });
    pairs.collect()
}

#[test]
fn flags_are_read_in_every_spelling() {
    let cases: [(&[&str], &[&str], _); 8] = [
        (&["--a-b=1"], &[], Some("1")),
        (&["--a-b", "1"], &[], Some("1")),
        (&["--a_b=x=y"], &[], Some("x=y")),
        (&["--a-b", "--c=1"], &[], Some("true")),
        (&["--a-b=1", "--a-b=2"], &[], Some("2")),
        (&["--a-b=1"], &["--a-b", "2"], Some("2")),
        (&["--a-b-c=1"], &[], None),
        (&["--c=--a-b"], &[], None),
    ];
    for (command, args, expected) in cases {
        let mut pod = pod(command, &[]);
        pod["spec"]["containers"][0]["args"] = json!(args);
        assert_eq!(parse(pod).flag("a-b"), expected, "{command:?} {args:?}");
    }
}

#[test]
fn paths_lead_through_the_innermost_mount() {
    let mut pod = pod(&[], &[("a", "/a", "/in"), ("b", "/b", "/in/b/"), ("c", "/c", "/in/c")]);
    pod["spec"]["containers"][0]["volumeMounts"][2]["subPath"] = json!("part");
    let manifest = parse(pod);
    for (inside, host) in [
        ("/in/x", Some("/a/x")),
        ("/in/b/x", Some("/b/x")),
        ("/in/bb", Some("/a/bb")),
        ("/in/c", Some("/c/part")),
        ("/in/../x", None),
        ("/inner", None),
    ] {
        let found = manifest.on_host(Path::new(inside));
        assert_eq!(found.as_deref().and_then(Path::to_str), host, "{inside}");
    }
}

#[test]
fn reloading_takes_the_flag_and_a_directory() {
    let (flag, off) = (config(FILE), format!("{RELOAD}=false"));
    for (reload, mounted, expected) in
        [(RELOAD, DIRECTORY, true), (&off, DIRECTORY, false), (RELOAD, FILE, false)]
    {
        let manifest = parse(pod(&[&flag, reload], &[("v", mounted, mounted)]));
        assert_eq!(manifest.reloads(), expected, "{reload} {mounted}");
        assert_eq!(manifest.config_file().unwrap(), Some(FILE.into()));
    }
    assert_eq!(parse(pod(&[], &[])).config_file().unwrap(), None);
    assert!(parse(pod(&[&flag], &[])).config_file().is_err());
}

#[test]
fn what_is_lacking_is_provided_once() {
    let kubeone = "/etc/kubernetes/encryption-providers";
    let kubeone_file = format!("{kubeone}/encryption-providers.yaml");
    let ours = ("encryption-config", DIRECTORY, DIRECTORY);
    let certs = ("k8s-certs", "/etc/kubernetes/pki", "/etc/kubernetes/pki");
    let in_certs = "/etc/kubernetes/pki/e.yaml";
    let check = |flag: &str, before: &[Bind], needs: Needs, path: &str, after: &[Bind]| {
        let manifest = parse(pod(&[&config(flag), &format!("{RELOAD}=false")], before));
        let text = manifest.provide(&needs).unwrap().unwrap();
        assert_eq!(binds(&load(&text)), after);
        assert_eq!(text.matches(CONFIG_FLAG).count(), 2, "{text}");
        let edited = parse(text);
        assert_eq!(edited.flag(CONFIG_FLAG), Some(path));
        assert!(edited.reloads());
        assert_eq!(edited.provide(&needs).unwrap(), None);
    };
    check("", &[certs], needs(FILE, &[]), FILE, &[certs, ours]);
    check("", &[certs], needs(in_certs, &[]), in_certs, &[certs]);
    let theirs = ("encryption-providers-conf", kubeone, kubeone);
    check("", &[], needs(&kubeone_file, &[]), &kubeone_file, &[theirs]);
    let taken = ("encryption-config", "/a", "/a");
    check(
        "",
        &[taken],
        needs(FILE, &[]),
        FILE,
        &[taken, ("encryption-config-2", DIRECTORY, DIRECTORY)],
    );

    // A mount of one file becomes a mount of its directory, at the same place if that can be.
    let inside = "/keys/config.yaml";
    check(inside, &[("v", FILE, inside)], needs(FILE, &[]), inside, &[("v", DIRECTORY, "/keys")]);
    for inside in ["/keys/other.yaml", "/etc/config.yaml"] {
        check(
            inside,
            &[("v", FILE, inside)],
            needs(FILE, &[]),
            FILE,
            &[("v", DIRECTORY, DIRECTORY)],
        );
    }

    let sockets = needs(FILE, &["/run/kms/a.sock", "/run/kms/b.sock", "/@abstract"]);
    check(FILE, &[ours], sockets.clone(), FILE, &[ours, ("kms-socket", "/run/kms", "/run/kms")]);
    let single = ("kms-endpoint", "/srv/kms/a.sock", "/run/kms/a.sock");
    check(FILE, &[ours, single], sockets, FILE, &[ours, ("kms-endpoint", "/srv/kms", "/run/kms")]);
}

#[test]
fn wide_directories_are_refused() {
    let manifest = parse(pod(&[], &[]));
    for directory in
        ["", "/etc", "/run", "/var/run", "/tmp", "/etc/kubernetes", "/etc/kubernetes/manifests"]
    {
        let path = format!("{directory}/x");
        for needs in [needs(&path, &[]), needs(FILE, &[&path])] {
            let error = manifest.provide(&needs).unwrap_err().to_string();
            assert!(error.contains("a directory of its own"), "{path}: {error}");
        }
    }
    for path in ["relative/x", "/etc/a/../x"] {
        let error = manifest.provide(&needs(path, &[])).unwrap_err().to_string();
        assert!(error.contains("not a plain absolute path"), "{path}: {error}");
    }
}

#[test]
fn a_configured_file_is_never_swapped_for_another() {
    let manifest = parse(pod(&[&config("/in/e.yaml")], &[("v", "/srv/keys", "/in")]));
    let error = manifest.provide(&needs(FILE, &[])).unwrap_err().to_string();
    assert!(error.contains("from /srv/keys/e.yaml"), "{error}");
}

#[test]
fn other_documents_are_refused() {
    let shell = pod(&["-c", "exec kube-apiserver --a=b"], &[]).to_string();
    let renamed = pod(&[], &[]).to_string().replace("kube-apiserver", "etcd");
    for text in ["", "[", "kind: Pod", &shell, &renamed] {
        assert!(Manifest::parse(text.as_bytes()).is_err(), "{text}");
    }
}

#[test]
fn edits_keep_all_else() {
    let text = "\u{feff}apiVersion: v1\r
kind: Pod\r
metadata: {name: a, creationTimestamp: null}\r
spec:\r
  unknown: {list: [], flag: yes}\r
  containers:\r
  - {name: sidecar, args: [--a]}\r
  - {name: kube-apiserver, args: [], resources: {}}\r
  volumes:\r
  - {name: v, projected: {defaultMode: 0644}}\r
";
    let mut expected = load(text);
    assert_eq!(expected["spec"]["volumes"][0]["projected"]["defaultMode"], 0o644);
    let spec = &mut expected["spec"];
    spec["containers"][1]["args"] = json!([config(FILE), format!("{RELOAD}=true")]);
    spec["containers"][1]["volumeMounts"] =
        json!([{"name": "encryption-config", "mountPath": DIRECTORY, "readOnly": true}]);
    spec["volumes"].as_array_mut().unwrap().push(json!({
        "name": "encryption-config",
        "hostPath": {"path": DIRECTORY, "type": "DirectoryOrCreate"},
    }));
    assert_eq!(load(&parse(text).provide(&needs(FILE, &[])).unwrap().unwrap()), expected);
}

#[test]
fn an_edit_keeps_strings_strings() {
    let stamps =
        "yes n Off ~ null 0644 089 0o7 0x1F 0b1 1_000 1__0 1_ +1 1e3 .5 1_0.5 .inf 2026-01-02";
    for stamp in stamps.split(' ').chain(["2026-01-02T03:04:05Z"]) {
        let mut pod = pod(&[], &[]);
        pod["metadata"]["annotations"] = json!({"note": stamp});
        let text = parse(pod).provide(&needs(FILE, &[])).unwrap().unwrap();
        let quoted = [format!("'{stamp}'"), format!("\"{stamp}\"")];
        assert!(quoted.iter().any(|quoted| text.contains(quoted)), "{text}");
    }
}

fn cluster(version: &str, api_server: &Value) -> Value {
    json!({
        "apiVersion": format!("kubeadm.k8s.io/{version}"),
        "kind": "ClusterConfiguration",
        "apiServer": api_server,
        "dns": {},
    })
}

#[test]
fn the_cluster_configuration_follows_the_manifest() {
    let needs = needs(FILE, &["/run/kms/a.sock"]);
    let manifest = parse(parse(pod(&[], &[])).provide(&needs).unwrap().unwrap());
    let volume = |name: &str, path: &str, kind: &str| {
        let mut volume = json!({"name": name, "hostPath": path, "mountPath": path});
        (volume["readOnly"], volume["pathType"]) = (json!(true), json!(kind));
        volume
    };
    let file = volume("encryption-config", DIRECTORY, "DirectoryOrCreate");
    let socket = volume("kms-socket", "/run/kms", "DirectoryOrCreate");
    let audit = volume("audit", "/var/log/audit", "Directory");
    let arg = |name: &str, value: &str| json!({"name": name, "value": value});
    let (path, reload) = (arg(CONFIG_FLAG, FILE), arg(RELOAD_FLAG, "true"));
    for (version, before, after) in [
        (
            "v1beta3",
            json!({"certSANs": ["a"]}),
            json!({
                "certSANs": ["a"],
                "extraArgs": {CONFIG_FLAG: FILE, RELOAD_FLAG: "true"},
                "extraVolumes": [file, socket],
            }),
        ),
        (
            "v1beta4",
            json!(null),
            json!({"extraArgs": [path, reload], "extraVolumes": [file, socket]}),
        ),
        (
            "v1beta4",
            json!({
                "extraArgs": [arg(CONFIG_FLAG, "/old"), arg("v", "2")],
                "extraVolumes": [
                    volume("one", FILE, "File"),
                    audit,
                    volume("kms", "/run/kms/a.sock", "Socket"),
                ],
            }),
            json!({
                "extraArgs": [arg("v", "2"), path, reload],
                "extraVolumes": [audit, file, socket],
            }),
        ),
    ] {
        let text = cluster(version, &before).to_string();
        let text = cluster_configuration(&text, &manifest, &needs).unwrap().unwrap();
        assert_eq!(load(&text), cluster(version, &after));
        assert_eq!(cluster_configuration(&text, &manifest, &needs).unwrap(), None);
    }
    let unknown = cluster("v1", &json!({})).to_string();
    assert!(cluster_configuration(&unknown, &manifest, &needs).is_err());
}

#[test]
fn kubeadms_own_volumes_are_not_repeated() {
    let (pki, file) = ("/etc/kubernetes/pki", "/etc/kubernetes/pki/e.yaml");
    let manifest = parse(pod(&[&config(file)], &[("k8s-certs", pki, pki)]));
    let text = cluster("v1beta3", &json!({"extraArgs": {RELOAD_FLAG: "true"}})).to_string();
    let text = cluster_configuration(&text, &manifest, &needs(file, &[])).unwrap().unwrap();
    assert_eq!(load(&text)["apiServer"], json!({"extraArgs": {CONFIG_FLAG: file}}));
}
