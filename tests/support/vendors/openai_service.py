"""OpenAI at one address: both formats, and the refusals that depend on the model."""

import re
from typing import Any

from .openai_chat import OpenAIChat
from .openai_responses import OpenAIResponses
from .server import Request
from .steps import Drop, Hang, Raw, Stream

RETIRED = {"gpt-5-mini", "gpt-5.2-chat", "gpt-4o-mini"}
NO_TOOLS_ON_CHAT = (
    "Function tools with reasoning_effort are not supported for {} in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


class OpenAIService(OpenAIResponses):
    """These refusals use up no step, and are no violation. `deployments` names Azure's models."""

    def __init__(self, *steps: Any, deployments: dict[str, str] | None = None, **options: Any):
        super().__init__(*steps, **options)
        self.deployments = deployments or {}
        self._chat = OpenAIChat(**options)
        self._chat._server.server_close()
        self._chat._steps = self._steps
        self._chat.requests, self._chat.violations = self.requests, self.violations

    @property
    def formats(self) -> list[str]:
        """The format of each request so far."""
        return ["chat" if _is_chat(request) else "responses" for request in self.requests]

    def _handle(self, request: Request) -> Raw | Stream | Drop | Hang:
        if refusal := self._refusal(request):
            self.requests.append(request)
            return refusal
        return self._chat._handle(request) if _is_chat(request) else super()._handle(request)

    def _refusal(self, request: Request) -> Raw | None:
        name, body = self._chat.model_name(request), request.body
        model = self.deployments.get(name, name)
        if model in RETIRED:
            return Raw(404, self.error_body(f"The model `{model}` has been deprecated."))
        reasons = re.match(r"gpt-(5\.6|6)", model) and body.get("reasoning_effort") != "none"
        if _is_chat(request) and reasons and body.get("tools"):
            return Raw(400, self.error_body(NO_TOOLS_ON_CHAT.format(model)))
        return None


def _is_chat(request: Request) -> bool:
    return request.path.endswith("/chat/completions")
