"""`aitest_run.simulate`: a conversation that a simulated user leads."""

from dataclasses import dataclass

from ._conversation import Conversation
from ._engine import bridge, wire
from ._engine.specs import Specs
from ._runs import PlannedRun
from .core._user import User

__tracebackhide__ = True


@dataclass
class PlannedSimulation:
    run: PlannedRun
    conversation: Conversation
    user: User
    max_turns: int

    def wait(self) -> Conversation:
        with self.run.running() as (job, parts):
            return self._finish(parts.lab.wait("start_run", job | self._start(parts), parts))

    async def wait_async(self) -> Conversation:
        with self.run.running() as (job, parts):
            started = parts.lab.start("start_run", job | self._start(parts), parts)
            return self._finish(await started.wait_async())

    def _start(self, parts: Specs) -> wire.Json:
        given = {"provider": parts.model(self.user.provider), "max_turns": self.max_turns}
        return {"start": {"simulation": wire.fields_of(self.user) | given}}

    def _finish(self, ended: bridge.Response) -> Conversation:
        for run in ended.value["runs"]:
            self.run.read(ended.handles[run], self.run.job["conversation"])
        self.conversation.ended = ended.value["ended"]
        return self.conversation
