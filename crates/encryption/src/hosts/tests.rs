use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;
use crate::shell::Ssh;

const OURS: &str = "apiVersion: lanyard.dev/v1alpha1\nkind: ControlPlane\n";
const KUBEONE: &str = "apiVersion: kubeone.k8c.io/v1beta2\nkind: KubeOneCluster\nname: other\n";
const CUSTOM: &str = include_str!("../../../../examples/encryption/custom.yaml");
const HOST_KEY: &str = "AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

fn parse(text: &str) -> Result<ControlPlane, Error> {
    ControlPlane::from_document(&Document::parse(text.as_bytes())?, Path::new("/absent"))
}

fn ours(hosts: &str) -> String {
    format!("{OURS}hosts: [{hosts}]\n")
}

fn kubeone(hosts: &str) -> String {
    format!("{KUBEONE}controlPlane:\n  hosts: [{hosts}]\n")
}

#[test]
fn the_example_is_read_with_the_file_beside_it() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/encryption/hosts.yaml");
    let hosts_file = ControlPlane::read(&path).unwrap();
    assert_eq!(hosts_file.hosts[0].runs, ControlPlane::this_machine().hosts[0].runs);
    assert_eq!(hosts_file.hosts[1].ssh.as_ref().unwrap().port, Some(2222));
    let restart = ["systemctl", "restart", "kube-apiserver"].map(String::from).into();
    let config_file = "/etc/kubernetes/encryption/config.yaml".into();
    assert_eq!(
        hosts_file.hosts[2].runs,
        Runs::Service { config_file, load: Load::Restart(restart) }
    );
    assert_eq!(hosts_file.etcd.unwrap().prefix, "/registry");
    assert!(matches!(hosts_file.wanted, Some(Wanted::Custom(file)) if file.text() == CUSTOM));
}

#[test]
fn an_error_names_each_file_on_the_way() {
    let folder = tempfile::tempdir().unwrap();
    let (hosts, custom) = (folder.path().join("hosts.yaml"), folder.path().join("custom.yaml"));
    let features = "features: {secretEncryption: {enabled: true, encryptionConfig: custom.yaml}}";
    std::fs::write(&hosts, ours("{name: a}") + features).unwrap();
    std::fs::write(&custom, CUSTOM.replace("A=", "")).unwrap();
    let error = format!("{:#}", ControlPlane::read(&hosts).unwrap_err());
    assert!(error.starts_with(&format!("hosts file {}: line 4", hosts.display())), "{error}");
    assert!(error.contains(&format!("in {}, line 11", custom.display())), "{error}");
    assert!(!error.contains("REPLACE"), "{error}");
}

#[test]
fn two_servers_may_share_a_machine() {
    let hosts = "{name: a, ssh: cp, sudo: false, manifest: /a//pod.yaml}, \
                 {name: b, ssh: cp, apiServer: 'https://cp:1', configFile: /b, reload: true}";
    let rest = "sshConfig: ssh/config\netcd: {endpoints: ['http://127.0.0.1:2379'], prefix: /k}";
    let hosts_file = parse(&(ours(hosts) + rest)).unwrap();
    let [a, b] = &hosts_file.hosts[..] else { panic!("{hosts_file:?}") };
    assert_eq!((a.sudo, a.runs.file()), (Some(false), Path::new("/a/pod.yaml")));
    assert_eq!(b.runs, Runs::Service { config_file: "/b".into(), load: Load::Reload });
    assert_eq!(b.ssh.as_ref().unwrap().config_file, Some("/absent/ssh/config".into()));
    assert_eq!(hosts_file.etcd.unwrap().prefix, "/k");
}

#[test]
fn destinations_are_split_or_refused() {
    let cases = [
        ("cp_1", "cp_1", None),
        ("admin@cp.example:2222", "admin@cp.example", Some(2222)),
        ("ssh://admin@cp:2222/", "admin@cp", Some(2222)),
        ("me@corp.example@cp", "me@corp.example@cp", None),
        ("admin@2001:db8::22", "admin@2001:db8::22", None),
        ("[2001:db8::1]", "2001:db8::1", None),
        ("admin@[2001:db8::1]:22", "admin@2001:db8::1", Some(22)),
    ];
    for (text, destination, port) in cases {
        let expected = Ssh { destination: destination.into(), port, ..Ssh::default() };
        assert_eq!(ssh::parse(text), Ok(expected), "{text}");
    }
    for text in
        "|-v|a@-v|-l@a|ssh://-v|a -p 2|a;b|$(a)|%h|@a|a@|a:|a:0|a:70000|a:b@c|a/b".split('|')
    {
        assert!(ssh::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_host_key_has_three_spellings() {
    let key = format!("ssh-ed25519 {HOST_KEY}");
    for text in [HOST_KEY.to_owned(), format!("{key} root@cp\n"), STANDARD.encode(&key)] {
        assert_eq!(ssh::host_key(&text), Ok(key.clone()), "{text}");
    }
    for text in [&HOST_KEY[..40], &HOST_KEY[..20], &format!("ssh-rsa {HOST_KEY}"), "SHA256:abcd"] {
        assert!(ssh::host_key(text).is_err(), "{text}");
    }
}

#[test]
fn kubeones_logins_keep_their_defaults() {
    let hosts = format!(
        "{{privateAddress: 10.0.0.1, publicAddress: '', sshPort: 0, isLeader: true, bastion: gate}}, \
         {{hostname: b, publicAddress: b.example, privateAddress: 10.0.0.2, sshPort: 2, \
         sshUsername: me, sshPrivateKeyFile: id, sshCertFile: cert, sshHostPublicKey: {HOST_KEY}, \
         bastion: gate, bastionPort: 3, bastionUser: guest, bastionPrivateKeyFile: other}}"
    );
    let hosts_file = parse(&kubeone(&hosts).replace("v1beta2", "v1beta3")).unwrap();
    let at = |to: &str, port| Ssh { destination: to.into(), port: Some(port), ..Ssh::default() };
    let by_agent = |to| Ssh { agent_socket: Some("$SSH_AUTH_SOCK".into()), ..at(to, 22) };
    let first = Ssh { bastion: Some(by_agent("root@gate").into()), ..by_agent("root@10.0.0.1") };
    let second = Ssh {
        identity_file: Some("id".into()),
        certificate_file: Some("cert".into()),
        host_key: Some(format!("ssh-ed25519 {HOST_KEY}")),
        bastion: Some(Ssh { identity_file: Some("other".into()), ..at("guest@gate", 3) }.into()),
        ..at("me@b.example", 2)
    };
    let logins: Vec<_> =
        hosts_file.hosts.into_iter().map(|host| (host.name, host.ssh.unwrap())).collect();
    assert_eq!(logins, [("10.0.0.1".into(), first), ("b".into(), second)]);
}

#[test]
fn what_is_wanted_is_only_what_is_said() {
    let native = |value| ours("{name: a}") + &format!("features:\n  secretEncryption: {value}");
    let theirs = |value: &str| {
        kubeone("{publicAddress: a}") + &format!("features:\n  encryptionProviders: {value}")
    };
    let block = CUSTOM.replace('\n', "\n      ");
    let custom = format!("\n    enable: true\n    customEncryptionConfiguration: |\n      {block}");
    let (generated, own) = (Some("encryption-providers"), Some("custom-encryption-providers"));
    let cases = [
        (native(""), "None", None),
        (native("{enabled: true}"), "Some(On", None),
        (native("{enabled: false, encryptionConfig: absent}"), "Some(Off", None),
        (theirs("{enabled: true}"), "None", generated),
        (theirs("{enable: false}"), "Some(Off", generated),
        (theirs("{enable: true, customEncryptionConfiguration: ''}"), "Some(On", generated),
        (theirs(&custom), "Some(Custom", own),
    ];
    for (text, wanted, file) in cases {
        let hosts_file = parse(&text).unwrap();
        assert!(format!("{:?}", hosts_file.wanted).starts_with(wanted), "{text}");
        let file =
            file.map(|name| format!("/etc/kubernetes/encryption-providers/{name}.yaml").into());
        assert_eq!(hosts_file.kubeone.map(|kubeone| kubeone.config_file()), file, "{text}");
    }
}

#[test]
fn a_refusal_says_where_and_why() {
    let host = |fields: &str| ours(&format!("{{name: a, {fields}}}"));
    let service = |fields| host(&format!("apiServer: 'https://a', configFile: /a, {fields}"));
    let etcd = |fields| host("") + &format!("etcd: {{{fields}}}");
    let feature = |fields| host("") + &format!("features: {{secretEncryption: {{{fields}}}}}");
    let balanced =
        "{name: a, apiServer: 'https://lb'}, {name: b, ssh: b, apiServer: 'https://LB:443'}";
    let pasted =
        "features: {encryptionProviders: {enable: true, customEncryptionConfiguration: hunter2}}";
    let cases = [
        (CUSTOM.to_owned(), "line 3, column 7: kind: expected ControlPlane or KubeOneCluster"),
        (host("").replace("v1alpha1", "v1"), "apiVersion: expected lanyard.dev/v1alpha1"),
        (OURS.to_owned(), "hosts: there are none"),
        (host("shh: a"), "line 3, column 19: hosts[0]: unknown field shh"),
        (host("ssh: "), "hosts[0].ssh: expected a string, found nothing"),
        (host("ssh: 'me:hunter2@a'"), "hosts[0].ssh: expected a user and a host"),
        (ours("{name: a/b}"), "a host's name"),
        (ours("{name: a}, {name: A, ssh: b}"), "hosts[1]: this and hosts[0] have the same name"),
        (ours("{name: a}, {name: b}"), "the same machine and file"),
        (ours("{name: a, ssh: me@cp}, {name: b, ssh: 'CP:22'}"), "the same machine and file"),
        (ours(balanced), "load balancer"),
        (host("apiServer: 'http://a'"), "must start with https://"),
        (host("apiServer: 'a:6443'"), "apiServer: expected an address"),
        (host("apiServer: 'https://me:hunter2@a'"), "apiServer: expected an address"),
        (host("apiServer: 'https://a/k8s/'"), "apiServer: expected an address"),
        (host("reload: true"), "need configFile"),
        (host("restartCommand: [a]"), "need configFile"),
        (host("configFile: /a, reload: true"), "needs apiServer"),
        (host("configFile: a"), "configFile: the path is relative"),
        (host("manifest: /a/../b"), "manifest: the path has .."),
        (host("manifest: /a/"), "the path of a file"),
        (service("reload: false"), "a way to be loaded"),
        (service("reload: true, restartCommand: [a]"), "both given"),
        (service("reload: true, manifest: /b"), "keep manifest or configFile"),
        (service("restartCommand: []"), "is empty"),
        (service("restartCommand: [systemctl restart a]"), "each word apart"),
        (service("restartCommand: systemctl restart a"), "expected a list"),
        (etcd("endpoints: []"), "no endpoints"),
        (etcd("endpoints: ['https://a']"), "needs caFile"),
        (etcd("endpoints: ['http://a'], keyFile: /a"), "go together"),
        (etcd("endpoints: ['http://a'], prefix: a"), "prefix must start"),
        (feature("encryptionConfig: a"), "the field enabled is missing"),
        (feature("enabled: 'false'"), "expected true or false"),
        (feature("enabled: true, encryptionConfig: hunter2"), "no such file"),
        (KUBEONE.to_owned(), "Terraform or nodeSets"),
        (kubeone("{publicAddress: a}") + "  nodeSets: [{}]", "Terraform or nodeSets"),
        (kubeone("{publicAddress: a}").replace("beta2", "beta1"), "v1beta2 or v1beta3"),
        (kubeone("{hostname: a}"), "hosts[0].publicAddress: give this or privateAddress"),
        (kubeone("{publicAddress: a, bastion: -v}"), "hosts[0].bastion: expected a user"),
        (kubeone("{publicAddress: a, sshHostPublicKey: hunter2}"), "expected a public key"),
        (kubeone("{publicAddress: a}, {privateAddress: a}"), "the same machine"),
        (kubeone("{publicAddress: a}") + pasted, "Configuration: within it, line 1"),
    ];
    for (text, expected) in cases {
        let error = parse(&text).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{text}\n{error}");
    }
}
