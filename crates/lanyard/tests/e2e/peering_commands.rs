//! `lanyard peering`, between two clusters that each run an operator.

use anyhow::{Result, ensure};
use lanyard_sandbox::{Cli, Cluster, Exit, Instance, Operator, wait};
use serde_json::Value;

use crate::fleet::commands::{assert_refused, kubectl};
use crate::fleet::{self, EVENTUALLY};

const SLICE: &str = include_str!("../../../../examples/peering/slice.yaml");

/// The consumer `laptop` and the provider `datacentre`, as in the examples.
struct Pair {
    cli: Cli,
    consumer: Cluster,
    provider: Cluster,
    _operators: [Operator; 2],
}

impl Pair {
    async fn start(provider_flags: &[&str]) -> Result<Self> {
        let builder = Cluster::builder("datacentre").audit_log().provider();
        let builder = provider_flags
            .iter()
            .fold(builder, |builder, &flag| builder.controller_manager_flag(flag));
        let laptop = Cluster::builder("laptop").audit_log();
        let (consumer, provider) = tokio::try_join!(laptop.start(), builder.start())?;
        let run = async |cluster: &Cluster, modules: &str| {
            let instance =
                Instance::install(fleet::binary(), cluster, "lanyard", &[modules]).await?;
            instance.run(&["--cluster-id", cluster.name()]).await
        };
        let (ours, theirs) = tokio::try_join!(
            run(&consumer, "--modules=peering-consumer"),
            run(&provider, "--modules=peering-provider")
        )?;
        Ok(Self { cli: fleet::cli(), consumer, provider, _operators: [ours, theirs] })
    }

    /// Runs `lanyard peering <line>` as an administrator who sees one cluster.
    async fn on(&self, cluster: &Cluster, line: &str) -> Result<Exit> {
        let args = Vec::from_iter(["peering"].into_iter().chain(line.split(' ')));
        self.cli.run_on(cluster, &args).await
    }

    /// The same on the consumer, with the provider in sight.
    async fn both(&self, line: &str) -> Result<Exit> {
        self.on(&self.consumer, &format!("{line} {}", self.remote())).await
    }

    /// What `lanyard peering <line> --dry-run` prints, having seen that it wrote nothing.
    async fn plan(&self, cluster: &Cluster, line: &str) -> Result<String> {
        let writes = || -> Result<Vec<String>> {
            let events = [self.consumer.audit_events()?, self.provider.audit_events()?].concat();
            let reads = ["get", "list", "watch"];
            let writes = events
                .iter()
                .filter(|request| request.user == "admin" && !reads.contains(&&*request.verb));
            Ok(writes.map(|request| format!("{} {}", request.verb, request.uri)).collect())
        };
        let before = writes()?;
        let plan = self.on(cluster, &format!("{line} --dry-run")).await?.success()?;
        ensure!(writes()? == before, "`{line} --dry-run` wrote something");
        Ok(plan)
    }

    /// The flag that gives the consumer's administrator the provider too.
    fn remote(&self) -> String {
        format!("--remote-kubeconfig={}", self.provider.kubeconfig().display())
    }

    /// The status of both sides, once nothing is missing.
    async fn whole(&self) -> Result<Value> {
        let status = async || self.both("status -o json").await?.success();
        Ok(serde_json::from_str(&wait::until("a whole peering", EVENTUALLY, status).await?)?)
    }

    /// Waits until the namespace that a slice left behind admits no pod.
    async fn has_no_quota(&self) -> Result<()> {
        wait::until("a quota of nothing", EVENTUALLY, async || {
            let get = "get resourcequotas -A -o jsonpath={.items[*].spec.hard.pods}";
            let pods = kubectl(&self.provider, get).await?;
            ensure!(pods == "0", "it admits {pods}");
            Ok(())
        })
        .await
    }

    /// Every object of a handshake, with its version.
    async fn versions(&self) -> Result<String> {
        let get = "get -A -l liqo.io/remote-cluster-id --no-headers \
                   -o custom-columns=:.metadata.name,:.metadata.resourceVersion";
        Ok(kubectl(&self.consumer, &format!("{get} namespaces,secrets,identities")).await?
            + &kubectl(&self.provider, &format!("{get} namespaces,secrets,tenants")).await?)
    }
}

#[tokio::test]
async fn two_administrators_peer_with_files_and_part_again() -> Result<()> {
    let pair = Pair::start(&[]).await?;
    let (consumer, provider) = (&pair.consumer, &pair.provider);
    let plan = pair.plan(consumer, &format!("establish {}", pair.remote())).await?;
    assert_eq!(plan.matches(", would create ").count(), 6, "{plan}");
    for (cluster, line, file) in [
        (provider, "establish invite laptop", "invitation"),
        (consumer, "establish request invitation", "request"),
        (provider, "establish grant request --ceiling cpu=8", "grant"),
    ] {
        assert!(pair.plan(cluster, line).await?.contains(", would create "));
        let text = pair.on(cluster, line).await?.success()?;
        assert!(!text.contains("PRIVATE"), "{text}");
        pair.cli.folder().write(file, text)?;
    }
    assert_refused(&pair.on(consumer, "establish accept request").await?, 1, "PeeringGrant");
    assert_refused(
        &pair.on(provider, "establish accept grant").await?,
        1,
        "for the consumer laptop",
    );
    assert!(pair.plan(consumer, "establish accept grant").await?.contains("create Identity"));
    pair.on(consumer, "establish accept grant").await?.success()?;
    consumer.apply(SLICE).await?;
    assert_eq!(pair.whole().await?["peerings"][0]["slices"][0]["resources"], "Accepted");

    assert!(pair.plan(provider, "cordon laptop").await?.contains("from Active to Cordoned"));
    assert_eq!(pair.plan(provider, "activate laptop").await?, "Nothing would change.\n");
    pair.on(provider, "cordon laptop").await?.success()?;
    let before = pair.versions().await?;
    pair.both("establish").await?.success()?;
    assert_eq!(pair.versions().await?, before);
    let peering = &pair.whole().await?["peerings"][0];
    assert!(peering["condition"] == "Cordoned" && peering["ceiling"] == "cpu=8", "{peering}");
    let again = format!("establish {}", pair.remote());
    assert_eq!(pair.plan(consumer, &again).await?, "Nothing would change.\n");
    assert_eq!(
        pair.plan(consumer, &format!("{again} --ceiling memory=32Gi")).await?,
        "On datacentre, would update Tenant liqo-tenant-laptop/laptop, ceiling cpu=8,memory=32Gi \
         (was cpu=8).\n"
    );

    let plan = pair.plan(provider, "drain laptop").await?;
    assert!(plan.contains("slice batch") && plan.matches("RoleBinding").count() == 2, "{plan}");
    pair.on(provider, "drain laptop").await?.success()?;
    for line in ["establish", "establish --dry-run"] {
        assert_refused(&pair.both(line).await?, 1, "is drained");
    }
    let bind =
        "create rolebinding extra -n liqo-tenant-laptop --clusterrole liqo-remote-controlplane";
    kubectl(provider, &format!("{bind} --user laptop")).await?;
    provider.authorizer_synced().await?;
    assert_refused(&pair.on(provider, "drain laptop").await?, 1, "can still create slices");
    kubectl(provider, "delete rolebinding extra -n liqo-tenant-laptop").await?;
    kubectl(provider, "create rolebinding aside -n default --clusterrole view --group laptop")
        .await?;
    assert_refused(
        &pair.on(provider, "drain laptop").await?,
        1,
        "default/aside names the group laptop",
    );
    kubectl(provider, "delete rolebinding aside -n default").await?;
    pair.on(provider, "activate laptop").await?.success()?;

    // A new nonce makes the old signature worthless.
    kubectl(provider, "delete secret liqo-nonce -n liqo-tenant-laptop").await?;
    pair.both("establish").await?.success()?;
    pair.whole().await?;

    let plan = pair.plan(consumer, &format!("remove --purge {}", pair.remote())).await?;
    for deleted in
        ["ResourceSlice liqo-tenant-datacentre/batch", "Tenant", "namespace slice-batch-"]
    {
        assert!(plan.contains(&format!("would delete {deleted}")), "{plan}");
    }
    assert_eq!(plan.matches("would delete namespace liqo-tenant-").count(), 2, "{plan}");

    // What people keep beside a slice's kubeconfig is not the peering's to delete.
    kubectl(consumer, "create configmap notes -n liqo-tenant-datacentre").await?;
    let said = pair.on(consumer, "remove datacentre").await?.success()?;
    assert!(said.contains("still holds ConfigMap notes"), "{said}");
    kubectl(consumer, "delete configmap notes -n liqo-tenant-datacentre").await?;
    assert_eq!(
        kubectl(provider, "get resourceslices.authentication.liqo.io -A -o name").await?,
        ""
    );
    let said = pair.on(provider, "remove --consumer laptop").await?.success()?;
    assert!(said.contains("Kept namespace slice-batch-"), "{said}");
    pair.has_no_quota().await?;

    // The namespace that was kept serves again, whatever the tenant namespace is called.
    pair.both("establish --remote-tenant-namespace other").await?.success()?;
    consumer.apply(SLICE).await?;
    assert_eq!(pair.whole().await?["peerings"][0]["slices"][0]["resources"], "Accepted");
    let said = pair.both("remove --purge").await?.success()?;
    assert!(said.contains("Deleted namespace slice-batch-"), "{said}");
    assert_eq!(said.matches("which `establish` made").count(), 2, "{said}");

    pair.both("establish").await?.success()?;
    assert_eq!(pair.whole().await?["peerings"][0]["ceiling"], Value::Null);
    Ok(())
}

#[tokio::test]
async fn a_missing_signer_is_named_and_a_dead_provider_can_be_left() -> Result<()> {
    let pair =
        Pair::start(&["--controllers=-certificatesigningrequest-signing-controller"]).await?;
    let (consumer, provider) = (&pair.consumer, &pair.provider);
    fleet::create_namespaces(consumer, &["taken"]).await?;
    assert_refused(
        &pair.both("establish --tenant-namespace taken").await?,
        1,
        "is no tenant namespace",
    );
    assert_refused(&pair.both("establish -n taken").await?, 1, "the one in lanyard-system");

    wait::until("the unsigned request in the status", EVENTUALLY, async || {
        ensure!(pair.both("establish --timeout 1s").await?.code == Some(1));
        let exit = pair.both("status").await?;
        let first = "First missing link: certificate, on datacentre: CertificateSigningRequest";
        ensure!(exit.code == Some(1) && exit.stdout.contains(first), "{exit:?}");
        Ok(())
    })
    .await?;

    provider.stop().await?;
    let exit = pair.both("status").await?;
    assert!(exit.stdout.contains("Not seen: the other cluster"), "{exit:?}");
    assert_refused(&pair.both("remove").await?, 1, "--force");
    for _ in 0..2 {
        let said = pair.on(consumer, "remove datacentre --force").await?.success()?;
        assert!(said.contains("remove --consumer laptop"), "{said}");
    }
    assert!(pair.on(consumer, "status").await?.success()?.contains("no peerings"));
    Ok(())
}

#[tokio::test]
async fn prepared_manifests_make_a_whole_peering() -> Result<()> {
    let pair = Pair::start(&[]).await?;
    let (consumer, provider) = (&pair.consumer, &pair.provider);
    let manifests = pair.both("prepare --side provider --ceiling cpu=8").await?.success()?;
    provider.apply(&manifests).await?;
    assert_eq!(pair.both("prepare --side provider").await?.success()?, manifests);
    let credential =
        provider.service_account_kubeconfig("liqo-tenant-laptop", "lanyard-peer").await?;
    let line =
        format!("prepare --side consumer --slice batch --credential {}", credential.display());
    let manifests = pair.both(&format!("{line} --resources cpu=1")).await?.success()?;
    consumer.apply(&manifests).await?;
    assert_eq!(pair.both(&line).await?.success()?, manifests);
    let peering = &pair.whole().await?["peerings"][0];
    assert_eq!(peering["policy"], "TolerateNoHandshake");
    assert_eq!(peering["slices"][0]["authentication"], "Accepted");
    assert_refused(&pair.both("establish").await?, 1, "a second would block both");

    let said = pair.both("remove").await?.success()?;
    assert_eq!(said.matches("`establish` did not make").count(), 2, "{said}");
    pair.has_no_quota().await?;
    for cluster in [consumer, provider] {
        assert!(pair.on(cluster, "status").await?.success()?.contains("no peerings"));
    }
    Ok(())
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn a_rerun_repairs_an_expired_identity_and_takes_a_new_key_only_when_told() -> Result<()> {
    let pair = Pair::start(&["--cluster-signing-duration=10s"]).await?;
    let (consumer, provider) = (&pair.consumer, &pair.provider);
    pair.both("establish").await?.success()?;
    pair.on(provider, "drain laptop").await?.success()?;
    wait::until("the expiry in the status", EVENTUALLY, async || {
        let exit = pair.on(consumer, "status").await?;
        ensure!(exit.stdout.contains("expired at"), "{exit:?}");
        Ok(())
    })
    .await?;
    pair.on(provider, "activate laptop").await?.success()?;
    pair.both("establish").await?.success()?;
    pair.whole().await?;

    // Bare Ed25519 bytes, as if the Tenant were from before the consumer was rebuilt.
    let other = format!(r#"{{"spec":{{"publicKey":"{}="}}}}"#, "A".repeat(43));
    kubectl(
        provider,
        &format!("patch tenant laptop -n liqo-tenant-laptop --type merge -p {other}"),
    )
    .await?;
    assert_refused(&pair.both("establish").await?, 1, "--replace-key");
    pair.both("establish --replace-key").await?.success()?;
    pair.whole().await.map(drop)
}
