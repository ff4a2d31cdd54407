"""What OpenAI's two formats share: routes, credentials and errors, Azure's included."""

import re

from .server import Request, require
from .steps import Json
from .streaming import StreamingMock


class OpenAIBase(StreamingMock):
    base_path = "/v1"
    #: The route under /v1, and a pattern for the one that Azure versions by date.
    endpoint: str
    dated_route: str

    def check_route(self, request: Request) -> None:
        if re.fullmatch(self.dated_route, request.path):
            require("api-version" in request.query, "api-version is missing")
        else:
            routes = (f"/v1/{self.endpoint}", f"/openai/v1/{self.endpoint}")
            require(request.path in routes, "no such route")
        if request.path.startswith("/openai/") and "api-key" in request.headers:
            self.check_key(request, "api-key")
        else:
            self.check_bearer(request)

    def error_body(self, message: str) -> Json:
        kind = "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}
