"""Drives the stand-in for Azure with Azure's SDK.

The SDK ignores members that it does not know, so each reply of the key vault is also validated
against a schema. That is derived from the SDK's models, which are generated from Key Vault's REST
specification.
"""

import base64
import datetime
import enum
import json
import os
import types
import typing
from urllib.parse import urlparse

import jsonschema
from azure.core.exceptions import ClientAuthenticationError, HttpResponseError
from azure.identity import ClientAssertionCredential, ClientSecretCredential
from azure.keyvault.secrets import ContentType, SecretClient
from azure.keyvault.secrets._generated import models
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key, pkcs12

GIVEN = types.SimpleNamespace(**json.loads(os.environ["GIVEN"]))

SCALARS = {str: "string", bool: "boolean", int: "integer", datetime.datetime: "integer"}


def schema_of(kind):
    if typing.get_origin(kind) is typing.Union:
        # The last choice is the narrowest, such as an enum after str.
        return schema_of([it for it in typing.get_args(kind) if it is not type(None)][-1])
    if typing.get_origin(kind) is dict:
        return {"type": "object", "additionalProperties": schema_of(typing.get_args(kind)[1])}
    if kind in SCALARS:
        return {"type": SCALARS[kind]}
    if issubclass(kind, enum.Enum):
        return {"enum": [member.value for member in kind]}
    return {"$ref": f"#/$defs/{kind.__name__}"}


def closed(properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


def definition_of(name):
    model = getattr(models, name)
    model()  # A model learns its members' names on the wire when it is first made.
    kinds = typing.get_type_hints(model, localns={"_models": models})
    fields = model._attr_to_rest_field.items()
    return closed({field._rest_name: schema_of(kinds[member]) for member, field in fields})


MODELS = ["SecretBundle", "SecretItem", "SecretAttributes", "KeyVaultError", "KeyVaultErrorError"]
DEFINITIONS = {name: definition_of(name) for name in MODELS}
# The SDK has no model of a page, and reads these two members itself.
DEFINITIONS["Page"] = closed(
    {
        "value": {"type": "array", "items": schema_of(models.SecretItem)},
        "nextLink": {"type": ["string", "null"]},
    }
)


def faults(name, body):
    validator = jsonschema.Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": DEFINITIONS})
    return [error.message for error in validator.iter_errors(body)]


replies = []


def record(response):
    reply, path = response.http_response, urlparse(response.http_request.url).path
    name = "Page" if path == "/secrets" else "SecretBundle"
    name = name if reply.status_code == 200 else "KeyVaultError"
    replies.append((reply.status_code, name, json.loads(reply.text())))


def client(credential):
    return SecretClient(
        GIVEN.address,
        credential,
        api_version="2025-07-01",
        verify_challenge_resource=False,
        retry_total=0,
        raw_response_hook=record,
    )


def federated(client_id, token):
    return client(ClientAssertionCredential(GIVEN.tenant, client_id, lambda: token, **ENTRA))


def with_secret(secret):
    return client(ClientSecretCredential(GIVEN.tenant, GIVEN.client_id, secret, **ENTRA))


def error_of(call, kind=HttpResponseError):
    try:
        call()
    except kind as error:
        return error
    raise AssertionError("the call was not refused")


def refusal(call):
    error = error_of(call)
    return error.status_code, error.error.code, (error.error.innererror or {}).get("code")


ENTRA = {"authority": GIVEN.authority, "disable_instance_discovery": True}
vault = federated(GIVEN.client_id, GIVEN.token)

# The SDK learns the tenant and the scope from the challenge.
latest = vault.get_secret("DB")
assert [status for status, _, _ in replies] == [401, 200], replies
assert (latest.name, latest.value) == ("Db", "new"), "the latest version is wrong"
assert vault.get_secret("db", GIVEN.first_version).value == "old"
assert latest.properties.version != GIVEN.first_version

assert with_secret(GIVEN.client_secret).get_secret("db").value == "new"
for code, refused in [
    ("AADSTS700213", federated(GIVEN.client_id, GIVEN.foreign_token)),
    ("AADSTS7000215", with_secret("wrong")),
]:
    error = error_of(lambda: refused.get_secret("db"), ClientAuthenticationError)
    assert code in error.message, error

expired = vault.get_secret("expired").properties
assert (expired.expires_on.year, expired.not_before.year) == (2001, 1970)
assert (expired.content_type, expired.tags) == ("text/plain", {"owner": "shop"})

reader = federated(GIVEN.reader_id, GIVEN.token)
for expected, call in [
    ((404, "SecretNotFound", None), lambda: vault.get_secret("deleted")),
    ((404, "SecretNotFound", None), lambda: vault.get_secret("db", "0" * 32)),
    ((403, "Forbidden", "SecretDisabled"), lambda: vault.get_secret("disabled")),
    ((403, "Forbidden", "ForbiddenByFirewall"), lambda: vault.get_secret("walled")),
    ((403, "Forbidden", "ForbiddenByRbac"), lambda: reader.get_secret("db")),
    ((429, "Throttled", None), lambda: vault.get_secret("busy")),
]:
    assert refusal(call) == expected, expected

pages = [list(page) for page in reader.list_properties_of_secrets().by_page()]
assert [len(page) for page in pages] == [25, 0, 10], pages
listed = {secret.name: secret for page in pages for secret in page}
assert len(listed) == 35 and not listed["disabled"].enabled and listed["web"].managed
assert listed["Db"].version is None and listed["Db"].updated_on == latest.properties.updated_on

uploaded = x509.load_pem_x509_certificates(GIVEN.chain.encode())
root, leaf, intermediate = uploaded
stored = vault.get_secret("web")
assert stored.properties.content_type == ContentType.PFX and stored.properties.key_id
key, own, others = pkcs12.load_key_and_certificates(base64.b64decode(stored.value), None)
assert own == leaf and set(others) == {root, intermediate}
converted = vault.get_secret("web", out_content_type=ContentType.PEM).value.encode()
assert x509.load_pem_x509_certificates(converted) == uploaded
assert load_pem_private_key(converted, None).public_key() == key.public_key() == leaf.public_key()
assert "PRIVATE KEY" not in vault.get_secret("not-exportable").value

for _, name, body in replies:
    assert not faults(name, body), (name, faults(name, body))
assert {name for _, name, _ in replies} == {"SecretBundle", "Page", "KeyVaultError"}

# The schema must notice a wrong reply.
for name, body in [
    ("SecretBundle", {"content_type": "text/plain"}),
    ("SecretBundle", {"attributes": {"updated": "2025-07-01T00:00:00Z"}}),
    ("SecretBundle", {"attributes": {"recoveryLevel": "Unheard of"}}),
    ("Page", {"value": [{"value": "a list has no values"}]}),
    ("KeyVaultError", {"error": {"innerError": {"code": "SecretDisabled"}}}),
]:
    assert faults(name, body), body

print("the stand-in agrees with the SDK")
