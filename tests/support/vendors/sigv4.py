"""Checks an AWS signature by having botocore sign the same request."""

import hashlib
import re

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from .server import Request, require

ACCESS_KEY = "AKIDAITEST"
SECRET_KEY = "test-secret-0123456789abcdef"
SESSION_TOKEN = "test-session-0123456789abcdef"
REGION = "us-east-1"
#: Add AWS_SESSION_TOKEN for temporary credentials.
ENV = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY, "AWS_REGION": REGION}

_AUTHORIZATION = r"AWS4-HMAC-SHA256 Credential=(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)"


def check(request: Request, service: str, region: str) -> None:
    headers = request.headers
    parsed = re.fullmatch(_AUTHORIZATION, headers["authorization"])
    require(parsed, "the authorization header is malformed")
    scope, signed, signature = parsed[1], parsed[2].split(";"), parsed[3]
    needed = {"host", "x-amz-date"} | {name for name in headers if name.startswith("x-amz-")}
    require(needed <= set(signed), f"{sorted(needed)} must be signed, not only {signed}")
    require(headers.get("x-amz-security-token") in (None, SESSION_TOKEN), "wrong session token")
    # botocore would take this header's word for the body.
    digest = hashlib.sha256(request.content).hexdigest()
    require(headers.get("x-amz-content-sha256", digest) == digest, "the body's hash differs")

    copy = AWSRequest(
        request.method,
        f"http://{headers['host']}{request.target}",
        {name: headers[name] for name in signed},
        request.content,
    )
    copy.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(ACCESS_KEY, SECRET_KEY), service, region)
    require(scope == signer.scope(copy), f"the scope is {scope}, not {signer.scope(copy)}")
    canonical = signer.canonical_request(copy)
    expected = signer.signature(signer.string_to_sign(copy, canonical), copy)
    require(signature == expected, f"the signature differs from botocore's for:\n{canonical}")
