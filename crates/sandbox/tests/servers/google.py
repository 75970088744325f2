"""Drives the stand-in with Google's SDK, and checks each reply against Google's discovery documents."""

import json
import re
from os import environ as env
from urllib.parse import urlsplit

import jsonschema
import requests
from google.api_core import exceptions
from google.auth import identity_pool
from google.auth.exceptions import OAuthError, RefreshError
from google.auth.transport.requests import Request
from google.cloud.secretmanager import SecretManagerServiceClient, SecretVersion
from google.oauth2 import credentials, service_account
from googleapiclient.discovery_cache import get_static_doc

SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
PARENT = f"projects/{env['PROJECT']}"
FORMATS = {"int64": r"^\d+$", "byte": r"^[A-Za-z0-9+/]*=*$", "google-datetime": r"^[\d-]+T[\d:.]+Z$"}


def methods(resource, schemas):
    for method in resource.get("methods", {}).values():
        yield method, schemas
    for child in resource.get("resources", {}).values():
        yield from methods(child, schemas)


DOCUMENTS = [json.loads(get_static_doc(api, "v1")) for api in ("secretmanager", "sts", "iamcredentials")]
METHODS = [found for document in DOCUMENTS for found in methods(document, document["schemas"])]


def strict(schema, schemas):
    """A discovery schema as a JSON Schema that allows no other member."""
    if "$ref" in schema:
        return strict(schemas[schema["$ref"]], schemas)
    result = {key: schema[key] for key in ("type", "enum") if key in schema}
    if schema.get("format") in FORMATS:
        result["pattern"] = FORMATS[schema["format"]]
    if "items" in schema:
        result["items"] = strict(schema["items"], schemas)
    if "properties" in schema:
        result["properties"] = {name: strict(it, schemas) for name, it in schema["properties"].items()}
        result["additionalProperties"] = False
    return result


def validate(verb, path, body):
    """Checks a reply, and returns the name of the one method that has this path."""
    [(method, schemas)] = [
        (method, schemas)
        for method, schemas in METHODS
        if method["httpMethod"] == verb and re.fullmatch(re.sub(r"{\w+}", "[^/:]+", "/" + method["flatPath"]), path)
    ]
    jsonschema.validate(body, strict(method["response"], schemas))
    return method["id"].rsplit(".", 1)[1]


def fails(error, words, action, *arguments):
    try:
        action(*arguments)
    except error as raised:
        assert words in str(raised), raised
    else:
        raise AssertionError(f"{arguments} gave no {error.__name__}")


def federated(token_file, **options):
    return identity_pool.Credentials(
        audience=env["PROVIDER"],
        subject_token_type="urn:ietf:params:oauth:token-type:jwt",
        token_url=env["ADDRESS"] + "/v1/token",
        credential_source={"file": token_file},
        scopes=SCOPES,
        **options,
    )


def client(login, address=env["ADDRESS"]):
    return SecretManagerServiceClient(credentials=login, transport="rest", client_options={"api_endpoint": address})


def access(manager, secret, version="latest", parent=PARENT):
    return manager.access_secret_version(name=f"{parent}/secrets/{secret}/versions/{version}", retry=None)


replies, send = [], requests.Session.send
requests.Session.send = lambda *arguments, **options: replies.append(send(*arguments, **options)) or replies[-1]

delegate = client(federated("trusted"))
latest, stable = access(delegate, "a-db"), access(delegate, "a-db", "stable")
assert latest.name.endswith("/secrets/a-db/versions/2") and latest.payload.data == b"\xff\x00"
# The published check value of CRC-32C.
assert (stable.payload.data, stable.payload.data_crc32c) == (b"123456789", 0xE3069283)
assert access(delegate, "a-empty").payload.data == b""
fails(exceptions.NotFound, "not found", access, delegate, "a-none")
fails(exceptions.BadRequest, "DISABLED", access, delegate, "a-off")
fails(exceptions.TooManyRequests, "Quota", access, delegate, "a-busy")
fails(exceptions.Forbidden, "versions.access", access, delegate, "b-db")
forged = federated("trusted")
forged.token = "ya29.forged"
access(client(forged), "a-db")
assert [reply.status_code for reply in replies[-3:]] == [401, 200, 200]
for token_file, words in [("other-subject", "condition"), ("other-audience", "audience"), ("other-key", "signature")]:
    fails(OAuthError, words, federated(token_file).refresh, Request())

regional = f"{PARENT}/locations/{env['LOCATION']}"
assert access(client(federated("trusted"), env["REGIONAL_ADDRESS"]), "a-db", 1, regional).payload.data == b"regional"
fails(exceptions.BadRequest, "format", access, delegate, "a-db", 1, regional)

url = f"{env['ADDRESS']}/v1/projects/-/serviceAccounts/{env['READER']}:generateAccessToken"
reader = client(federated("trusted", service_account_impersonation_url=url))
assert access(reader, "b-db").payload.data == b"b"
listed = reader.list_secrets(request={"parent": PARENT, "filter": "name:a-"})
assert [secret.name.rsplit("/", 1)[1] for secret in listed] == ["a-db", "a-empty", "a-off"]
assert reader.get_secret_version(name=f"{PARENT}/secrets/a-off/versions/latest").state == SecretVersion.State.DISABLED

from_file = service_account.Credentials.from_service_account_file
key, deleted = from_file("key.json", scopes=SCOPES), from_file("deleted.json", scopes=SCOPES)
# The client signs its own bearer token with a key. Only a refresh asks the key's token_uri for one.
assert access(client(key), "b-db").payload.data == b"b"
key.refresh(Request())
assert key.token.startswith("ya29.") and access(client(credentials.Credentials(key.token)), "b-db").payload.data == b"b"
fails(RefreshError, "Signature", deleted.refresh, Request())

# No discovery document describes errors, or a key's token_uri.
successes = [(it.request.method, urlsplit(it.url).path, it.json()) for it in replies if it.ok]
checked = {validate(*success) for success in successes if success[1] != "/token"}
assert checked == {"token", "generateAccessToken", "access", "get", "list"}, checked
for wrong in [{"payload": {"dataCrc32c": 1}}, {"payload": {"data": "-_"}}, {"value": "a"}]:
    fails(jsonschema.ValidationError, "", validate, "GET", f"/v1/{latest.name}:access", wrong)
