//! `lanyard-floor KUBECONFIG NAMESPACE NAME`: reads one Secret and prints its token.
//!
//! This is a package, since an example would be built with the features of the product's tests.

use std::env;
use std::error::Error;
use std::io::{self, Write};

use k8s_openapi::api::core::v1::Secret;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = env::args().skip(1).collect();
    let [kubeconfig, namespace, name] = &args[..] else {
        return Err("usage: lanyard-floor KUBECONFIG NAMESPACE NAME".into());
    };
    // The same provider and key exchange as the product, so that the floor is not raised.
    lanyard_net::install_tls_provider();

    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    let secret = Api::<Secret>::namespaced(Client::try_from(config)?, namespace).get(name).await?;
    let token = secret.data.unwrap_or_default().remove("token").ok_or("the Secret has no token")?;
    Ok(writeln!(io::stdout(), "{}", String::from_utf8(token.0)?)?)
}
