"""Google's token endpoint, with a service-account key whose `token_uri` points at it."""

import json
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)
from google.auth import jwt

from .server import BadRequestError, Request, require
from .tokens import TokenEndpoint

PROJECT = "test-project"
EMAIL = f"tests@{PROJECT}.iam.gserviceaccount.com"
SCOPE = "https://www.googleapis.com/auth/cloud-platform"

# Made afresh, so that no private key is committed.
_KEY = rsa.generate_private_key(public_exponent=65537, key_size=2048)
_PRIVATE = _KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
_PUBLIC = _KEY.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


class GoogleTokens(TokenEndpoint):
    def write_key(self, folder: Path) -> Path:
        """Writes a file for GOOGLE_APPLICATION_CREDENTIALS."""
        key = {
            "type": "service_account",
            "project_id": PROJECT,
            "private_key_id": "test-key",
            "private_key": _PRIVATE.decode(),
            "client_email": EMAIL,
            "client_id": "1",
            "token_uri": f"{self.url}/token",
        }
        path = folder / "service-account.json"
        path.write_text(json.dumps(key))
        return path

    def check(self, request: Request) -> None:
        self.check_form(request, "/token", grant_type="urn:ietf:params:oauth:grant-type:jwt-bearer")
        # Google's own library names the real endpoint whatever the key says. Others name the key's.
        audiences = [f"{self.url}/token", "https://oauth2.googleapis.com/token"]
        try:
            claims = jwt.decode(request.body.get("assertion", ""), _PUBLIC, audience=audiences)
        except ValueError as error:
            raise BadRequestError(f"bad assertion: {error}") from None
        require(claims.get("iss") == EMAIL, f"the issuer is not {EMAIL}")
        require(SCOPE in claims.get("scope", "").split(), f"the scope lacks {SCOPE}")
