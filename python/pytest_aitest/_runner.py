"""The `aitest_run` fixture."""

from __future__ import annotations

import os
from collections.abc import Coroutine, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast

from ._arguments import list_of, refuse_unknown, require
from ._conversation import Conversation
from ._direct_call import PlannedCall
from ._engine import specs, wire
from ._engine.job import loop_is_running
from ._pending import PendingRun, refuse_pending
from ._runs import GatewayOptions, Limits, PlannedRun, RunOptions, SimulationOptions, UserPrompt
from ._simulation import PlannedSimulation
from ._trials import Check, PlannedTrials
from .core import Agent, AgentResult, CLIServer, ConfigError, MCPServer, Prompt, ToolCall
from .core._servers import ServerPrompt
from .core._user import User

if TYPE_CHECKING:
    from ._gateway import Attachment
    from ._plugin.running import RunningTest
    from .core._servers import StrPath

__tracebackhide__ = True

T = TypeVar("T")
StoredCall = ToolCall | Mapping[str, Any]


class AgentRunner:
    """The type of the `aitest_run` fixture."""

    def __init__(self, test: RunningTest) -> None:
        self._test = test

    def __call__(self, agent: Agent, prompt: UserPrompt, **options: Unpack[RunOptions]) -> Any:
        """Runs the agent and returns its `AgentResult`; inside an event loop, an awaitable of it.

        `variables` fill the prompt's template, `messages` are the conversation so far, and `files`
        seed the workspace. `faults`, `budget`, `timeout_ms` and `max_turns` hold for this run.
        """
        return self._start(self._plan(agent, prompt, options))

    def sync(self, agent: Agent, prompt: UserPrompt, **options: Unpack[RunOptions]) -> AgentResult:
        """Runs the agent and blocks, even inside an event loop."""
        return self._plan(agent, prompt, options).wait()

    def async_(
        self, agent: Agent, prompt: UserPrompt, **options: Unpack[RunOptions]
    ) -> Coroutine[Any, Any, AgentResult]:
        """Runs the agent when awaited, even if no event loop is running yet."""
        return self._defer(self._plan(agent, prompt, options).wait_async())

    def trials(
        self,
        agent: Agent,
        prompt: UserPrompt,
        n: int = 20,
        concurrency: int | None = None,
        check: Check | None = None,
        **options: Unpack[RunOptions],
    ) -> Any:
        """Makes `n` independent runs, `concurrency` at a time, and returns their `Trials`.

        A trial passes unless `check(result)` raises `AssertionError` or returns False. With no
        check it passes if the run succeeded. It is awaited as `aitest_run` is.
        """
        known = ["n", "concurrency", "check", *RunOptions.__annotations__]
        refuse_unknown(options, known, "aitest_run.trials")
        run = self._plan(agent, prompt, options)
        return self._start(PlannedTrials(run, n, concurrency, check))

    def conversation(self, agent: Agent) -> Conversation:
        """Starts a conversation, in which each turn sees those before it."""
        require(agent, (Agent,), "aitest_run.conversation")
        number = self._test.lab().send("open_conversation")
        self._test.conversations[number] = conversation = Conversation(self, agent, number)
        return conversation

    def simulate(
        self, agent: Agent, user: User, max_turns: int = 10, **options: Unpack[SimulationOptions]
    ) -> Any:
        """Has `user` lead a `Conversation`, speaking at most `max_turns` times, and returns it.

        The user also answers confirmations and servers' forms. `faults` span all turns, while
        `budget` and `timeout_ms` hold for each. It is awaited as `aitest_run` is.
        """
        known = ["max_turns", *SimulationOptions.__annotations__]
        refuse_unknown(options, known, "aitest_run.simulate")
        require(user, (User,), "aitest_run.simulate's user")
        chat, limits = self.conversation(agent), cast(GatewayOptions, options)
        job = {"conversation": chat._number, "files": _files(limits)}
        run = PlannedRun(self._test, agent, job, limits)
        return self._start(PlannedSimulation(run, chat, user, max_turns))

    def resume(
        self,
        result: AgentResult | None = None,
        approve: bool = True,
        *,
        agent: Agent | None = None,
        messages: Sequence[Mapping[str, Any]] | None = None,
        pending: StoredCall | Sequence[StoredCall] | None = None,
        **limits: Unpack[Limits],
    ) -> Any:
        """Runs or denies the call that waits for confirmation, and goes on.

        Give the paused `result`, or its `agent`, `messages` and `pending` from storage. It is
        awaited as `aitest_run` is.
        """
        known = ["result", "approve", "agent", "messages", "pending", *Limits.__annotations__]
        refuse_unknown(limits, known, "aitest_run.resume")
        paused = None
        if result is not None:
            refuse_pending(result)
            require(result, (AgentResult,), "aitest_run.resume")
            agent, paused = agent or result._agent, result._recorded
            if paused is None:
                messages, pending = messages or result.messages, pending or result.pending
        if agent is None or (paused is None and not pending):
            raise ConfigError(
                "aitest_run.resume needs a result that waits for confirmation, or its agent=, "
                "messages= and pending=. A stored or copied result needs agent= too."
            )
        require(agent, (Agent,), "aitest_run.resume's agent")
        job: wire.Json = {"start": {"resume": {"run": paused, "approve": approve}}}
        if paused is None and pending:
            stored = {"pending": _pending_call(pending), "approve": approve}
            job = {"start": {"resume_stored": stored}, "messages": messages or []}
        return self._start(PlannedRun(self._test, agent, job, limits))

    def call(self, server: MCPServer | CLIServer, tool: str, /, **arguments: Any) -> Any:
        """Calls a tool of the test's own server with no model, and returns the `ToolCall`.

        It is for seeding and for reading the end state, and is in no rate, coverage figure or
        leaderboard. It is awaited as `aitest_run` is.
        """
        require(server, (MCPServer, CLIServer), "aitest_run.call's server")
        require(tool, (str,), "aitest_run.call's tool")
        return self._start(PlannedCall(self._test, server, tool, arguments))

    def add_files(self, folder: StrPath) -> None:
        """Copies all that `folder` holds into the workspace."""
        require(folder, (str, os.PathLike), "aitest_run.add_files")
        near = self._test.item.path.parent
        self._test.lab().send("add_files", folder={"path": os.fspath(folder), "near": near})

    def attach(self, agent: Agent, **options: Unpack[GatewayOptions]) -> Attachment:
        """Opens a `Gateway` for an agent with a loop of its own, in `with` or `async with`.

        `agent` names the model or script behind the gateway, and the tools of its MCP proxy.
        """
        from ._gateway import Attachment

        refuse_unknown(options, GatewayOptions.__annotations__, "aitest_run.attach")
        require(agent, (Agent,), "aitest_run.attach's agent")
        job = {"files": _files(options)}
        self._test.attachments.append(Attachment(PlannedRun(self._test, agent, job, options)))
        return self._test.attachments[-1]

    def command(
        self,
        agent: Agent,
        command: StrPath | Sequence[StrPath],
        *,
        env: Mapping[str, StrPath] | None = None,
        **options: Unpack[GatewayOptions],
    ) -> Any:
        """Runs an agent program in the workspace, behind a gateway, and returns its `AgentResult`.

        A string is split without a shell. In `command` and `env`, `${NAME}` stands for one of the
        gateway's variables or `AITEST_WORKSPACE`. It is awaited as `aitest_run` is.
        """
        refuse_unknown(options, ["env", *GatewayOptions.__annotations__], "aitest_run.command")
        require(agent, (Agent,), "aitest_run.command's agent")
        if env is not None:
            require(env, (Mapping,), "env")
        program = {"command": specs.command(command, "aitest_run.command"), "env": specs.texts(env)}
        job = {"start": {"program": program}, "files": _files(options)}
        return self._start(PlannedRun(self._test, agent, job, options))

    def __repr__(self) -> str:
        return "<aitest_run>"

    def _plan(
        self,
        agent: Agent,
        prompt: UserPrompt,
        options: RunOptions,
        conversation: int | None = None,
    ) -> PlannedRun:
        refuse_unknown(options, RunOptions.__annotations__, "aitest_run")
        require(agent, (Agent,), "aitest_run's agent")
        require(prompt, (str, Prompt, ServerPrompt), "aitest_run's prompt")
        messages = options.get("messages")
        job = {
            "conversation": conversation,
            "variables": options.get("variables"),
            "messages": None if messages is None else list_of(messages, (Mapping,), "messages"),
            "files": _files(options),
        }
        return PlannedRun(self._test, agent, job, options, prompt)

    def _start(self, run: PlannedRun | PlannedTrials | PlannedCall | PlannedSimulation) -> Any:
        return self._defer(run.wait_async()) if loop_is_running() else run.wait()

    def _defer(self, waiting: Coroutine[Any, Any, T]) -> PendingRun[T]:
        pending = PendingRun(waiting)
        self._test.awaitables.append(pending)
        return pending


def _files(options: GatewayOptions) -> dict[str, Any] | None:
    if (files := options.get("files")) is None:
        return None
    require(files, (Mapping,), "files")
    return specs.files(files)


def _pending_call(pending: StoredCall | Sequence[StoredCall]) -> dict[str, Any]:
    calls = [pending] if isinstance(pending, ToolCall | Mapping) else pending
    call = list_of(calls, (ToolCall, Mapping), "pending")[0]
    fields = wire.fields_of(call) if isinstance(call, ToolCall) else call
    return {name: fields.get(name) for name in ("id", "name", "arguments")}
