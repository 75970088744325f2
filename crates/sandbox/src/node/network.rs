//! The node's network, which leads nowhere.

use anyhow::Result;
use serde_json::{Value, json};

use super::identity::ADDRESS;
use super::machine::{Machine, utf8};

pub(super) const SERVICES: &str = "10.96.0.0/16";
const KUBERNETES_SERVICE: &str = "10.96.0.1";
const PODS: &str = "10.200.0.0/24";

/// Gives the node its address, and does kube-proxy's job for the `kubernetes` Service.
pub(super) async fn connect(machine: &Machine) -> Result<()> {
    // Not every kernel has the dummy driver, so the address sits on a cable with both ends here.
    let links = format!(
        "link add eth0 type veth peer name stub
         address add {ADDRESS}/24 dev eth0
         link set lo up
         link set stub up
         link set eth0 up
         route add {SERVICES} dev eth0\n"
    );
    let links = machine.folder().write("links", links)?;
    machine.set_up(&["ip", "-batch", utf8(&links)?]).await?;
    machine.set_up(&["sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward"]).await?;

    // Pods' packets pass the first hook, and the node's own the second.
    for hook in ["prerouting", "output"] {
        let rule = format!("ip daddr {KUBERNETES_SERVICE} tcp dport 443 dnat to {ADDRESS}:6443");
        let chain = format!("chain on_{hook} {{ type nat hook {hook} priority -100; {rule}; }}");
        machine.set_up(&["nft", &format!("table ip services {{ {chain}; }}")]).await?;
    }
    Ok(())
}

/// The CNI configuration: each pod gets a cable to the node.
pub(super) fn pod_network() -> Value {
    let routes = json!([{"dst": "0.0.0.0/0"}]);
    let addresses = json!({"type": "host-local", "ranges": [[{"subnet": PODS}]], "routes": routes});
    let plugin = json!({"type": "ptp", "ipam": addresses});
    json!({"cniVersion": "1.0.0", "name": "sandbox", "plugins": [plugin]})
}
