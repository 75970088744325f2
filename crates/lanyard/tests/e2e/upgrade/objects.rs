//! The clusters of a recording: each object as etcd held it, by its key there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kube::Api;
use lanyard_peering::crypto::Certificate;
use lanyard_sandbox::{Cluster, wait};
use serde_json::{Value, json};

use super::variables::{Variables, names_in};
use super::world::{Objects, World};
use crate::fleet::EVENTUALLY;
use crate::fleet::commands::kubectl;

/// The request for each certificate that the edge signed, by user.
const REQUESTS: &str = "certificate-requests.yaml";

/// The keys of CRDs, RBAC and admission policies, which are many and have a file of their own.
const DEFINITIONS: [&str; 4] =
    ["apiextensions.k8s.io/", "clusterrole", "role", "validatingadmission"];

/// The lists that are written with a line of JSON for each item.
const BULKY: [&str; 3] = ["/metadata/managedFields", "/spec/versions", "/rules"];

/// The annotations whose times lie ahead, and would otherwise have passed at the next run.
const DEADLINES: [&str; 2] = ["lanyard.dev/expires", "lanyard.dev/renew-at"];
/// A deadline's variable stands for this much of it. Its fraction and zone stay as written.
const TO_THE_SECOND: &str = "%Y-%m-%dT%H:%M:%S";

pub async fn save(world: &World, folder: &Path, variables: &mut Variables) -> Result<()> {
    let requests = name_certificates(&world.edge, variables).await?;
    fs::write(folder.join(REQUESTS), serde_saphyr::to_string(&requests)?)?;
    for cluster in [&world.edge, &world.hub] {
        let mut objects = world.objects(cluster).await?;
        for (key, object) in &mut objects {
            make_readable(object).with_context(|| key.clone())?;
            name_token(object, variables)?;
            name_deadlines(object, variables)?;
            rewrite_strings(object, &|text| variables.hide(text)).with_context(|| key.clone())?;
        }
        let is_definition =
            |(key, _): &(String, Value)| DEFINITIONS.iter().any(|prefix| key.starts_with(prefix));
        let (definitions, others): (Objects, Objects) =
            objects.into_iter().partition(is_definition);
        for (file, objects) in files(folder, cluster).into_iter().zip([definitions, others]) {
            let text = serde_saphyr::to_string(&objects)?;
            ensure!(serde_saphyr::from_str::<Objects>(&text)? == objects, "YAML would alter them");
            fs::write(file, text)?;
        }
    }
    Ok(())
}

pub async fn load(world: &World, folder: &Path, variables: &mut Variables) -> Result<()> {
    let requests: BTreeMap<String, String> =
        serde_saphyr::from_str(&fs::read_to_string(folder.join(REQUESTS))?)?;
    for (user, request) in requests {
        let certificate = sign(&world.edge, &user, &request).await?;
        variables.set_pem(&format!("certificate:{user}"), &certificate);
    }
    // The hub's tokens are those of accounts on the edge.
    for cluster in [&world.edge, &world.hub] {
        let mut objects = Objects::new();
        for file in files(folder, cluster) {
            objects.extend(serde_saphyr::from_str::<Objects>(&fs::read_to_string(file)?)?);
        }
        for name in BTreeSet::from_iter(names_in(&json!(objects).to_string())) {
            if let Some(value) = fresh(&world.edge, name).await? {
                variables.set(name, &value);
            }
        }
        for (key, object) in &mut objects {
            rewrite_strings(object, &|text| variables.fill(text)).with_context(|| key.clone())?;
            make_storable(object).with_context(|| key.clone())?;
        }
        // The garbage collector would delete whatever arrives before its owner.
        cluster.stop_controllers();
        let writes = stream::iter(&objects).map(|(key, object)| cluster.store(key, object));
        writes.buffer_unordered(4).try_collect::<()>().await?;
        cluster.restart_controllers().await?;
    }
    Ok(())
}

fn files(folder: &Path, cluster: &Cluster) -> [PathBuf; 2] {
    ["-definitions", ""].map(|part| folder.join(format!("{}{part}.yaml", cluster.name())))
}

/// Shows Secrets as text, and puts on one line what nobody reads. Other programs' field managers
/// and the CRDs' descriptions are left out.
fn make_readable(object: &mut Value) -> Result<()> {
    if object["kind"] == "Secret" {
        for (key, data) in take_map(object, "data")? {
            match String::from_utf8(BASE64_STANDARD.decode(&data)?) {
                Ok(text) => object["stringData"][key] = text.into(),
                Err(_) => object["data"][key] = data.into(),
            }
        }
    }
    if let Some(Value::Array(managers)) = object.pointer_mut("/metadata/managedFields") {
        managers.retain(|entry| entry["manager"] == "lanyard");
    }
    for list in BULKY {
        let Some(Value::Array(items)) = object.pointer_mut(list) else { continue };
        items.iter_mut().for_each(remove_descriptions);
        let lines = String::from_iter(items.iter().map(|item| format!("{item}\n")));
        *object.pointer_mut(list).context(list)? = lines.into();
    }
    Ok(())
}

/// The reverse of [`make_readable`].
fn make_storable(object: &mut Value) -> Result<()> {
    for (key, text) in take_map(object, "stringData")? {
        object["data"][key] = BASE64_STANDARD.encode(text).into();
    }
    for list in BULKY {
        let Some(list) = object.pointer_mut(list) else { continue };
        let lines = list.as_str().context("a list is not written as lines")?.lines();
        *list = Value::Array(lines.map(serde_json::from_str).collect::<Result<_, _>>()?);
    }
    Ok(())
}

fn take_map(object: &mut Value, field: &str) -> Result<BTreeMap<String, String>> {
    let map = object.as_object_mut().and_then(|fields| fields.remove(field));
    Ok(map.map(serde_json::from_value).transpose()?.unwrap_or_default())
}

fn remove_descriptions(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|name, value| name != "description" || !value.is_string());
        fields.values_mut().for_each(remove_descriptions);
    }
}

fn rewrite_strings(value: &mut Value, rewrite: &impl Fn(&str) -> Result<String>) -> Result<()> {
    match value {
        Value::String(text) => rewrite(text).map(|new| *text = new),
        Value::Array(items) => items.iter_mut().try_for_each(|item| rewrite_strings(item, rewrite)),
        Value::Object(fields) => {
            fields.values_mut().try_for_each(|item| rewrite_strings(item, rewrite))
        }
        _ => Ok(()),
    }
}

/// Names each certificate that `cluster` has signed, and gives the requests for them.
async fn name_certificates(
    cluster: &Cluster,
    variables: &mut Variables,
) -> Result<BTreeMap<String, String>> {
    let mut requests = BTreeMap::new();
    let api = Api::<CertificateSigningRequest>::all(cluster.client()?);
    for request in api.list(&Default::default()).await? {
        let pem =
            request.status.and_then(|status| status.certificate).context("an unsigned request")?.0;
        let user = Certificate::parse(&pem).map_err(anyhow::Error::msg)?.user;
        variables.set_pem(&format!("certificate:{user}"), str::from_utf8(&pem)?);
        requests.insert(user, String::from_utf8(request.spec.request.0)?);
    }
    Ok(requests)
}

/// Names a ServiceAccount's token in a Secret after its user.
fn name_token(object: &Value, variables: &mut Variables) -> Result<()> {
    let token = object["stringData"]["token"].as_str().filter(|token| token.starts_with("eyJ"));
    let Some((token, claims)) = token.and_then(|jwt| Some((jwt, jwt.split('.').nth(1)?))) else {
        return Ok(());
    };
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims)?)?;
    let user =
        claims["sub"].as_str().and_then(|subject| subject.strip_prefix("system:serviceaccount:"));
    variables.set(&format!("token:{}", user.context("no ServiceAccount's token")?), token);
    Ok(())
}

/// Names each deadline after how far off it is.
fn name_deadlines(object: &Value, variables: &mut Variables) -> Result<()> {
    for text in DEADLINES.iter().filter_map(|key| object["metadata"]["annotations"][key].as_str()) {
        let deadline: Timestamp = text.parse()?;
        let seconds = deadline.duration_since(Timestamp::now()).as_secs();
        variables.set(&format!("now+{seconds}s"), &deadline.strftime(TO_THE_SECOND).to_string());
    }
    Ok(())
}

/// A new token or deadline, if `name` stands for one.
async fn fresh(edge: &Cluster, name: &str) -> Result<Option<String>> {
    if let Some(delay) = name.strip_prefix("now+") {
        let deadline = Timestamp::now() + delay.parse::<SignedDuration>()?;
        return Ok(Some(deadline.strftime(TO_THE_SECOND).to_string()));
    }
    let Some((namespace, account)) =
        name.strip_prefix("token:").and_then(|rest| rest.split_once(':'))
    else {
        return Ok(None);
    };
    edge.service_account_token(namespace, account, &[]).await.map(Some)
}

/// Has `cluster` sign the recorded `request` again.
async fn sign(cluster: &Cluster, user: &str, request: &str) -> Result<String> {
    let api = Api::<CertificateSigningRequest>::all(cluster.client()?);
    let spec = json!({
        "request": ByteString(request.into()),
        "signerName": "kubernetes.io/kube-apiserver-client",
        "usages": ["digital signature", "key encipherment", "client auth"],
        "expirationSeconds": 30 * 24 * 3600,
    });
    let object = serde_json::from_value(json!({"metadata": {"name": user}, "spec": spec}))?;
    api.create(&Default::default(), &object).await?;
    kubectl(cluster, &format!("certificate approve {user}")).await?;
    wait::until(&format!("the certificate of {user}"), EVENTUALLY, async || {
        let certificate = api.get(user).await?.status.and_then(|status| status.certificate);
        Ok(String::from_utf8(certificate.context("it is not signed")?.0)?)
    })
    .await
}
