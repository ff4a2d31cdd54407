"""The public dataclasses, written as the engine's JSON."""

from __future__ import annotations

import inspect
import os
import shlex
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

from .. import _weak as weak
from .._arguments import list_of, patterns_of, require
from .._errors import ConfigError
from .._tools.function import FunctionTool
from ..core._agent import (
    Agent,
    ClarificationDetection,
    ClarificationLevel,
    as_skill,
    as_skills,
    default_name,
)
from ..core._controls import Policy
from ..core._host import Host
from ..core._oauth import OAuth
from ..core._provider import Model, UnsetApi, as_provider
from ..core._records import Elicitation
from ..core._script import Reply, Respond, Route, Script, as_reply
from ..core._servers import DEFAULT_WAIT, CLIServer, Filled, MCPServer, UnsetTransport, Wait
from . import active, views
from .wire import Json, base64_of, fields_of, set_fields, set_fields_of

if TYPE_CHECKING:
    from .lab import Lab

__tracebackhide__ = True

_STEPS_SENT_AGAIN = 100
_PLACE_OF_OPTION = {
    **dict.fromkeys(["model", "temperature", "max_tokens", "api_key"], "it to the Provider"),
    **dict.fromkeys(["timeout", "timeout_ms", "budget", "faults"], "it to the run"),
    "instructions": "a system_prompt",
}


class Specs:
    """Writes the parts of one job, and numbers the functions that the engine may ask for."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.callbacks: list[Callable[[Any], Any]] = []

    def callback(self, function: Callable[[Any], Any]) -> int:
        self.callbacks.append(function)
        return len(self.callbacks) - 1

    def model(self, model: Model | None) -> Json | None:
        if model is None:
            return None
        provider = as_provider(model)
        if not isinstance(provider, Script):
            api = None if isinstance(provider.api, UnsetApi) else provider.api
            converted = {"api": api, "headers": texts(provider.headers)}
            return {"provider": set_fields(fields_of(provider) | converted)}
        routes = [{"key": key} | self._route(route) for key, route in provider._routes.items()]
        return {"script": {"identity": self.lab.identity(provider), "routes": routes}}

    def agent(self, agent: Agent, parents: tuple[Agent, ...] = ()) -> Json:
        if any(parent is agent for parent in parents):
            raise ConfigError(f"the agent {agent.name!r} is its own sub-agent.")
        mcp = list_of(agent.mcp_servers, (MCPServer,), "Agent.mcp_servers")
        cli = list_of(agent.cli_servers, (CLIServer,), "Agent.cli_servers")
        functions = list_of(agent.tools, (object,), "Agent.tools")
        subagents = list_of(agent.subagents, (Agent,), "Agent.subagents")
        require(agent.system_prompt or "", (str,), "Agent.system_prompt")
        model = as_provider(agent.provider)
        # A default name is the engine's to make, unless the agent has changed since it got its own.
        is_current = model.model is None or agent.name == default_name(agent)
        unnamed = is_current and agent.name == vars(agent).get("_default_name")
        skill = as_skill(agent.skill)
        for name in _PLACE_OF_OPTION.keys() & vars(agent) if type(agent) is Agent else ():
            weak.warn(f"Agent.{name} does nothing. Give {_PLACE_OF_OPTION[name]}.")
        return {
            "name": None if unnamed else agent.name,
            "model": (not parents and self._known_script(model)) or self.model(model),
            "servers": [*map(self.server, mcp), *map(self.server, cli)],
            "functions": [self._function(FunctionTool(function)) for function in functions],
            "subagents": [self.agent(subagent, (*parents, agent)) for subagent in subagents],
            "system_prompt": agent.system_prompt,
            "system_prompt_name": agent.system_prompt_name,
            "max_turns": agent.max_turns,
            "retries": agent.retries,
            "tool_timeout": agent.tool_timeout,
            "allowed_tools": agent.allowed_tools,
            "skill": skill and set_fields_of(skill),
            "skills": list(map(set_fields_of, as_skills(agent.skills))),
            "skill_scripts": agent.skill_scripts,
            "tool_search": agent.tool_search,
            "host": _host(agent.host),
            "variant": _variant(agent.variant),
            "policy": self._policy(agent.policy),
            "clarification": self._clarification(agent.clarification_detection),
        }

    def server(self, server: MCPServer | CLIServer) -> Json:
        return self._mcp_server(server) if isinstance(server, MCPServer) else _cli_server(server)

    def _known_script(self, model: object) -> Json | None:
        """Sent for each turn, a long script would take time in the square of its length."""
        is_long = isinstance(model, Script) and model._fixed_steps > _STEPS_SENT_AGAIN
        if (
            is_long
            and self.lab.send("script_log", script=id(model), with_requests=False)["consumed"]
        ):
            return {"script": {"identity": id(model), "routes": []}}
        return None

    def _route(self, route: Route) -> Json:
        if not isinstance(route, list):
            return {"always": self._responder(route)}
        steps = [
            {"reply": step} if isinstance(step, Reply) else {"function": self._responder(step)}
            for step in route
        ]
        return {"steps": steps}

    def _responder(self, respond: Respond) -> int:
        return self.callback(lambda request: then(respond(views.request_of(request)), as_reply))

    def _mcp_server(self, server: MCPServer) -> Json:
        roots = server.roots
        spec = fields_of(server) | {
            "identity": self.lab.identity(server),
            "command": command(server.command, "MCPServer.command"),
            "args": [_text(word) for word in list_of(server.args, (object,), "MCPServer.args")],
            "env": texts(server.env),
            "headers": texts(server.headers),
            "wait": _wait(server.wait),
            "volatile": patterns_of(server.volatile, "MCPServer.volatile"),
            "unordered": patterns_of(server.unordered, "MCPServer.unordered"),
            # Wider scopes are pytest's, and reach the engine as an owner's name.
            "scope": server.scope if server.scope in ("run", "function") else None,
            "owner": self.lab.owner_of(server),
            "url": _text(server.url),
            "cwd": _text(server.cwd) if isinstance(server.cwd, str) else server.cwd,
            "transport": None if isinstance(server.transport, UnsetTransport) else server.transport,
            "on_elicitation": self._handler(server.on_elicitation),
            "on_url_elicitation": self._handler(server.on_url_elicitation),
            "on_sampling": self.model(server.on_sampling),
            "roots": roots and list_of(roots, (str, os.PathLike), "MCPServer.roots"),
            "auth": self._oauth(server.auth),
        }
        return {"mcp": set_fields(spec)}

    def _handler(self, handle: Callable[[Elicitation], object] | None) -> int | None:
        return handle and self.callback(lambda asked: handle(views.read(Elicitation, asked)))

    def _oauth(self, auth: OAuth | None) -> Json | None:
        if auth is None:
            return None
        require(auth, (OAuth,), "MCPServer.auth")
        opens = auth.on_authorize
        converted = {
            "scopes": [auth.scopes] if isinstance(auth.scopes, str) else auth.scopes,
            # What it returns means nothing, and may have no JSON form.
            "on_authorize": opens and self.callback(lambda url: then(opens(url), lambda _: None)),
        }
        return set_fields(fields_of(auth) | converted)

    def _function(self, tool: FunctionTool) -> Json:
        return {
            "name": tool.name,
            "description": tool.description,
            "input_schema": tool.input_schema,
            "read_only": tool.read_only,
            "function": self.callback(tool.invoke),
        }

    def _policy(self, policy: Any) -> Json | None:
        if policy is None:
            return None
        if callable(policy):
            return {"decide": self.callback(lambda call: policy(views.call_of(call)))}
        require(policy, (Policy,), "Agent.policy")
        return fields_of(policy)

    def _clarification(self, detection: ClarificationDetection) -> Json | None:
        require(detection, (ClarificationDetection,), "Agent.clarification_detection")
        if not detection.enabled:
            if detection.judge_model or detection.level not in (
                ClarificationLevel.WARNING,
                "warning",
            ):
                weak.warn("ClarificationDetection does nothing without enabled=True.")
            return None
        return {"level": detection.level, "judge_model": self.model(detection.judge_model)}


def files(given: Mapping[Any, str | bytes]) -> Json:
    return {
        os.fspath(path): {"base64": base64_of(content)} if isinstance(content, bytes) else content
        for path, content in given.items()
    }


def _cli_server(server: CLIServer) -> Json:
    command = server.command
    if isinstance(command, list | tuple):
        raise ConfigError("CLIServer.command is one line of text. Join a list with shlex.join.")
    if isinstance(command, os.PathLike):
        command = shlex.quote(os.fspath(command))
    return {"cli": set_fields(fields_of(server) | {"command": command, "env": texts(server.env)})}


def _host(given: Host | str | None) -> Json | None:
    if given is None:
        return None
    require(given, (Host, str), "Agent.host")
    host = Host(given) if isinstance(given, str) else given
    return fields_of(host) | {
        "command": None if host.command is None else command(host.command, "Host.command"),
        "args": [_text(word) for word in list_of(host.args, (object,), "Host.args")],
        "env": texts(host.env),
    }


def _variant(given: Any) -> Json | None:
    if given is None:
        return None
    require(given, (str, os.PathLike, Mapping), "Agent.variant")
    if isinstance(given, Mapping):
        return {"content": given}
    test = active.current_test()
    near = test.item.path.parent if test else None
    return {"file": {"path": os.fspath(given), "near": near}}


def _wait(wait: object) -> Json | None:
    if wait is None or wait is DEFAULT_WAIT:
        return None
    if not isinstance(wait, Wait | Mapping):
        raise ConfigError(
            'MCPServer: wait: give a Wait, such as Wait.for_seconds(5) or Wait.for_log("ready")'
        )
    return set_fields(wait if isinstance(wait, Mapping) else fields_of(wait))


def command(given: Any, where: str) -> Json:
    """A string is the engine's to split. A path is one word, whatever spaces it has."""
    if isinstance(given, str):
        return {"line": given}
    words = [given] if isinstance(given, os.PathLike) else given
    return {"words": [_text(word) for word in list_of(words, (object,), where)]}


def _text(value: object) -> Any:
    if isinstance(value, Filled):
        return value.template
    # Anything else is left for the engine to refuse: "None" would only fail later.
    return str(value) if isinstance(value, int | float) else value


def texts(values: Mapping[str, object] | None) -> Json:
    return {name: _text(value) for name, value in dict(values or {}).items()}


def then(value: Any, convert: Callable[[Any], object]) -> object:
    """Converts what a function returned, once it is there."""

    async def later(awaitable: Awaitable[Any]) -> object:
        return convert(await awaitable)

    return later(value) if inspect.isawaitable(value) else convert(value)
