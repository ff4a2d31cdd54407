"""What OAuth token endpoints share."""

import secrets
from typing import Any

from .server import Mock, Request, require
from .steps import Drop, Hang, Json, Raw


class TokenEndpoint(Mock):
    """Issues a new token for each valid request, unless a `Raw`, `Drop` or `Hang` is queued."""

    def __init__(self, *steps: Raw | Drop | Hang, expires_in: int = 3600) -> None:
        super().__init__(*steps)
        self.expires_in = expires_in
        self.issued: list[str] = []

    def check_form(self, request: Request, path: str, **expected: str) -> None:
        require(request.path == path, "no such route")
        require(request.media_type == "application/x-www-form-urlencoded", "the body is no form")
        for name, value in expected.items():
            require(request.body.get(name) == value, f"{name} is not {value!r}")

    def answer(self, request: Request, step: Any) -> Raw | Drop | Hang:
        if step is not None:
            return step
        token = f"test-token-{secrets.token_hex(8)}"
        self.issued.append(token)
        body = {"access_token": token, "token_type": "Bearer", "expires_in": self.expires_in}
        return Raw(200, body)

    def error_body(self, message: str) -> Json:
        return {"error": "invalid_request", "error_description": message}
