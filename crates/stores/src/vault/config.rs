//! What `spec.vault` means. No I/O.

use std::sync::Arc;

use lanyard_api::lanyard::{VaultAuth, VaultProvider};
use lanyard_net::Address;
use lanyard_runtime::permissions::{Claim, Identity};
use lanyard_runtime::{Problem, Reason};
use lanyard_vault::{KvEngine, KvVersion, Path, Vault, misplaced_path};

use super::auth::{AuthMethod, Authenticator};
use super::issuer::VaultIssuer;
use super::location::Location;
use super::logins::Logins;
use super::problems::invalid_path;
use super::route;
use super::store::VaultStore;
use crate::context::Context;
use crate::credential::{CredentialRef, claim};
use crate::issuer::{IssueKind, IssueRequest};
use crate::store::{Store, StoreConfig, StoreDescription};

pub const CLAIMS: &[Claim] = &[
    claim("spec.vault.auth.tokenSecretRef.name", Identity::Credential),
    claim("spec.vault.auth.serviceAccount.name", Identity::Delegate),
    claim("spec.vault.auth.appRole.secretIdRef.name", Identity::Credential),
    claim("spec.vault.auth.cert.secretRef.name", Identity::Credential),
];

impl StoreConfig for VaultProvider {
    fn describe(&self) -> StoreDescription {
        let folders = [self.mount.as_deref(), self.path_prefix.as_deref()];
        StoreDescription {
            product: "Vault",
            address: lanyard_net::shown(&self.address),
            scope: Vec::from_iter(folders.into_iter().flatten()).join("/"),
        }
    }

    fn credentials(&self) -> Vec<CredentialRef> {
        methods(&self.auth).map(|(credential, _)| credential).collect()
    }

    fn permit_issue(&self, request: &IssueRequest) -> Result<IssueKind, Problem> {
        route::permit(self, request)
    }

    fn open(&self, context: Context) -> Result<Box<dyn Store>, Problem> {
        let version = match self.kv_version {
            Some(1) => KvVersion::One,
            Some(2) | None => KvVersion::Two,
            Some(_) => return Err(Problem::new(Reason::InvalidSpec, "kvVersion must be 1 or 2")),
        };
        let mut methods = methods(&self.auth);
        let (Some((credential, method)), None) = (methods.next(), methods.next()) else {
            let cause =
                "set exactly one of tokenSecretRef, serviceAccount, appRole and cert in auth";
            return Err(Problem::new(Reason::InvalidSpec, cause));
        };
        let auth = Authenticator { method: method?, credential: context.credential(credential)? };
        let client = context.client(&self.address, self.ca_bundle.as_deref())?;
        check_address(client.address(), &auth.method)?;
        let mount = folder("mount", self.mount.as_deref().unwrap_or("secret"))?;
        let prefix = self.path_prefix.as_deref().filter(|prefix| !prefix.is_empty());
        let prefix = prefix.map(|prefix| folder("pathPrefix", prefix)).transpose()?;
        let location = Location { engine: KvEngine { mount, version }, prefix };
        let logins = Arc::new(Logins::new(Vault::new(client, self.namespace.clone()), auth));
        let who = identity(&self.auth, &logins.method);
        let issuer = VaultIssuer::new(logins.clone(), self.ca_bundle.clone(), who);
        Ok(Box::new(VaultStore::new(logins, location, Arc::new(issuer))))
    }
}

/// Who logs in: the method, its mount, its role, and the account or Secret that proves the right to it.
fn identity<'a>(auth: &'a VaultAuth, method: &'a AuthMethod) -> [&'a str; 4] {
    let name = |name: Option<&'a String>| name.map_or("", String::as_str);
    match method {
        AuthMethod::Token => {
            ["token", "", "", name(auth.token_secret_ref.as_ref().map(|it| &it.name))]
        }
        AuthMethod::Jwt { mount, role } => {
            ["jwt", mount.as_str(), role, name(auth.service_account.as_ref().map(|it| &it.name))]
        }
        AuthMethod::AppRole { mount, role_id } => ["approle", mount.as_str(), role_id, ""],
        AuthMethod::Certificate { mount, role } => {
            let secret = name(auth.cert.as_ref().map(|it| &it.secret_ref.name));
            ["cert", mount.as_str(), name(role.as_ref()), secret]
        }
    }
}

fn check_address(address: &Address, method: &AuthMethod) -> Result<(), Problem> {
    if let Some(path) = misplaced_path(address) {
        let cause = format!("address ends in {path}, but must name only the server");
        return Err(Problem::new(Reason::InvalidSpec, cause).fix("remove that part"));
    }
    if matches!(method, AuthMethod::Certificate { .. }) && address.to_string().starts_with("http:")
    {
        let cause = "a certificate is shown in a TLS handshake, and address is not https";
        return Err(Problem::new(Reason::InvalidSpec, cause).fix("use Vault's https address"));
    }
    Ok(())
}

/// The auth methods that are set, each with its credential.
fn methods(auth: &VaultAuth) -> impl Iterator<Item = (CredentialRef, Result<AuthMethod, Problem>)> {
    let VaultAuth { token_secret_ref, service_account, app_role, cert } = auth.clone();
    let mount =
        |mount: Option<String>, default| folder("auth mount", mount.as_deref().unwrap_or(default));
    let token = token_secret_ref
        .map(|reference| (CredentialRef::secret(&reference, "token"), Ok(AuthMethod::Token)));
    let jwt = service_account.map(|login| {
        let (name, audience, role) = (login.name, login.audience, login.role);
        let credential = CredentialRef::Delegate { name, audience, role: role.clone() };
        (credential, mount(login.mount, "kubernetes").map(|mount| AuthMethod::Jwt { mount, role }))
    });
    let app_role = app_role.map(|login| {
        let role_id = login.role_id;
        let method =
            mount(login.mount, "approle").map(|mount| AuthMethod::AppRole { mount, role_id });
        (CredentialRef::secret(&login.secret_id_ref, "secretId"), method)
    });
    let certificate = cert.map(|login| {
        let role = login.role.filter(|role| !role.is_empty());
        let method =
            mount(login.mount, "cert").map(|mount| AuthMethod::Certificate { mount, role });
        (CredentialRef::Certificate { name: login.secret_ref.name }, method)
    });
    [token, jwt, app_role, certificate].into_iter().flatten()
}

fn folder(field: &str, text: &str) -> Result<Path, Problem> {
    Path::folder(text).map_err(|error| invalid_path(error).about(field))
}
