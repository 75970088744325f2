//! Scripts that use the clouds' SDKs.

use anyhow::Result;
use lanyard_sandbox::Folder;
use lanyard_sandbox::python::run_with_sdks;

const IMPORTS: &str = r#"
import json, os
import jsonschema
from azure.identity import ClientAssertionCredential
from azure.keyvault.secrets import SecretClient
from google.auth import identity_pool
from google.cloud.secretmanager import SecretManagerServiceClient
from googleapiclient.discovery_cache import get_static_doc

print(json.loads(get_static_doc(os.environ["API"], "v1"))["title"], "PATH" in os.environ)
"#;

/// Raises the event that comes before a connection, and makes none.
const ELSEWHERE: &str = r#"import sys; sys.audit("socket.connect", None, ("cloud.test", 443))"#;

#[tokio::test]
async fn a_script_has_the_sdks_and_stays_on_loopback() -> Result<()> {
    let folder = Folder::new("script")?;
    let printed = run_with_sdks(&folder, IMPORTS, &[("API", "secretmanager")]).await?;
    assert!(printed.contains("Secret Manager API False"), "{printed}");
    let error = run_with_sdks(&folder, ELSEWHERE, &[]).await.unwrap_err();
    assert!(error.to_string().contains("cloud.test is not loopback"), "{error}");
    Ok(())
}
