//! The etcd client against a real etcd that demands a client certificate.

use std::fs;

use anyhow::Result;
use lanyard_encryption::etcd::{Etcd, EtcdError, Scan, Tls};
use lanyard_sandbox::{ControlPlane, Exit, Folder, Program, program};
use serde::Deserialize;

/// etcd's limit on the operations in a transaction.
const BATCH: usize = 128;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Access {
    endpoints: [String; 1],
    ca_file: String,
    cert_file: String,
    key_file: String,
}

/// An etcd that only the test writes to.
struct TestEtcd {
    plane: ControlPlane,
    access: Access,
    folder: Folder,
}

impl TestEtcd {
    async fn start() -> Result<Self> {
        let plane = ControlPlane::builder().servers(1).start().await?;
        plane.servers()[0].stop();
        let access = serde_json::from_value(plane.hosts(None)["etcd"].take())?;
        Ok(Self { plane, access, folder: Folder::new("etcd-client")? })
    }

    async fn connect(&self, change: impl FnOnce(&mut Tls)) -> Result<Etcd> {
        let Access { endpoints: [url], ca_file, cert_file, key_file } = &self.access;
        let identity = Some((fs::read(cert_file)?, fs::read(key_file)?.into()));
        let mut tls = Tls { server_name: "127.0.0.1".into(), ca: fs::read(ca_file)?, identity };
        change(&mut tls);
        Etcd::connect(url.trim_start_matches("https://"), Some(tls)).await
    }

    /// Gives each key a value of `size` bytes, in one transaction.
    async fn put(&self, keys: &[String], size: usize) -> Result<()> {
        let value = "x".repeat(size);
        let puts: String = keys.iter().map(|key| format!("put {key} {value}\n")).collect();
        let script = self.folder.write("txn", format!("\n{puts}\n\n"))?;
        let Access { endpoints: [url], ca_file, cert_file, key_file } = &self.access;
        let mut command = self.folder.command(program(Program::Etcdctl).await?);
        command.args(["txn", "--command-timeout=60s", "--endpoints", url, "--cacert", ca_file]);
        command.args(["--cert", cert_file, "--key", key_file]).stdin(fs::File::open(script)?);
        Exit::of(command).await?.success().map(drop)
    }
}

fn keys(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|index| format!("{prefix}{index:05}")).collect()
}

/// The keys that are left, each with its value's size.
async fn drain(scan: &mut Scan) -> Result<Vec<(String, usize)>> {
    let mut found = Vec::new();
    while let Some(page) = scan.page().await? {
        let bytes: usize = page.iter().map(|stored| stored.value.len()).sum();
        assert!((1..=1000).contains(&page.len()) && bytes <= 8 << 20, "{}: {bytes}", page.len());
        for stored in page {
            assert!((1..=scan.revision()).contains(&stored.modified));
            found.push((String::from_utf8(stored.key)?, stored.value.len()));
        }
    }
    Ok(found)
}

#[tokio::test]
async fn a_scan_sees_one_revision_in_bounded_pages() -> Result<()> {
    let server = TestEtcd::start().await?;
    let etcd = server.connect(|_| {}).await?;
    let (small, big, last) = (keys("/t/a", 2500), keys("/t/b", 12), keys("/t/c", 100));
    for batch in small.chunks(BATCH) {
        server.put(batch, 1024).await?;
    }
    for one in big.chunks(1) {
        server.put(one, 1_500_000).await?;
    }
    server.put(&last, 1).await?;
    server.put(&["/t".into(), "/t0".into()], 1).await?;

    let mut scan = etcd.scan("/t/");
    let first = scan.page().await?.unwrap().len();
    let revision = etcd.revision().await?;
    server.put(&[small[2000].clone(), "/t/new".into()], 7).await?;
    server.plane.etcdctl(&["del", &last[0]]).await?;
    let sized = |keys: Vec<String>, size| keys.into_iter().map(move |key| (key, size));
    let expected = sized(small, 1024).chain(sized(big, 1_500_000)).chain(sized(last, 1));
    assert!(drain(&mut scan).await?.into_iter().eq(expected.skip(first)));
    assert_eq!(scan.revision(), revision);

    let mut empty = etcd.scan("/nothing/");
    assert!(empty.page().await?.is_none());
    assert_eq!(empty.revision(), revision + 2);
    assert_eq!(etcd.get("/t/new").await?.unwrap().modified, revision + 1);
    assert_eq!(etcd.get("/t/b00000").await?.unwrap().value.len(), 1_500_000);
    assert!(etcd.get("/t/").await?.is_none());
    Ok(())
}

#[tokio::test]
async fn compaction_ends_a_scan_and_a_restart_does_not() -> Result<()> {
    let server = TestEtcd::start().await?;
    let etcd = server.connect(|_| {}).await?;
    server.put(&keys("/t/", BATCH), 1).await?;
    let (mut early, mut late) = (etcd.scan("/t/"), etcd.scan("/t/"));
    early.page().await?;
    server.put(&keys("/t/", 1), 2).await?;
    let first = late.page().await?.unwrap().len();

    let revision = late.revision();
    assert!(!etcd.is_compacted(revision).await?);
    for again in [revision, revision, revision - 1] {
        etcd.compact(again).await?;
    }
    for (offset, expected) in [(-1, true), (0, true), (1, false), (1000, false)] {
        assert_eq!(etcd.is_compacted(revision + offset).await?, expected, "{offset}");
    }
    assert!(matches!(etcd.compact(revision + 1000).await, Err(EtcdError::Other(_))));
    assert_eq!(early.page().await.unwrap_err(), EtcdError::Compacted);

    server.plane.restore(&server.plane.snapshot().await?).await?;
    assert_eq!(first + drain(&mut late).await?.len(), BATCH);
    Ok(())
}

#[tokio::test]
async fn wrong_tls_settings_are_named() -> Result<()> {
    fn stranger() -> rcgen::CertifiedKey<rcgen::KeyPair> {
        rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap()
    }
    type Change = fn(&mut Tls);
    let cases: [(Change, &str); 6] = [
        (|tls| tls.ca = stranger().cert.pem().into(), "check its CA"),
        (|tls| tls.ca.clear(), "holds no certificate"),
        (|tls| tls.server_name = "etcd.example".into(), "not valid for name"),
        (|tls| tls.identity = None, "client certificate"),
        (|tls| tls.identity.as_mut().unwrap().1.truncate(60), "client key"),
        (|tls| tls.identity.as_mut().unwrap().0 = stranger().cert.pem().into(), "used together"),
    ];
    let server = TestEtcd::start().await?;
    for (change, why) in cases {
        let error = format!("{:#}", server.connect(change).await.err().expect(why));
        assert!(error.contains(why), "{why}: {error}");
    }
    Ok(())
}
