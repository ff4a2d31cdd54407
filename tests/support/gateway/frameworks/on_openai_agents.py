"""The teller on the OpenAI Agents SDK, in the Responses format, with MCP over stdio."""

from contextlib import asynccontextmanager

from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_tracing_disabled
from agents.mcp import MCPServerStdio
from openai import APIStatusError, AsyncOpenAI
from openai.types.responses import ResponseTextDeltaEvent

from support import PATIENCE

from . import AUDITOR_INSTRUCTIONS, GPT, INSTRUCTIONS

MODEL_ERROR = APIStatusError

set_tracing_disabled(True)


@asynccontextmanager
async def staff(gateway):
    """The teller and the auditor, who share one connection to the bank."""
    client = AsyncOpenAI(base_url=gateway.openai_base_url, api_key=gateway.api_key)
    model = OpenAIResponsesModel(GPT, client)
    [server] = gateway.mcp_config["mcpServers"].values()
    async with client, MCPServerStdio(server, client_session_timeout_seconds=PATIENCE) as bank:
        yield (
            Agent("teller", instructions=INSTRUCTIONS, model=model, mcp_servers=[bank]),
            Agent("auditor", instructions=AUDITOR_INSTRUCTIONS, model=model, mcp_servers=[bank]),
        )


async def ask(gateway, *prompts, tools=(), output_type=str, on_text=None, auditor=False):
    async with staff(gateway) as (teller, colleague):
        teller.output_type = output_type
        teller.tools = [function_tool(tool) for tool in tools]
        if auditor:
            teller.tools.append(colleague.as_tool("audit", "Has an auditor look into a matter."))
        history = []
        for prompt in prompts:
            history.append({"role": "user", "content": prompt})
            if on_text:
                run = Runner.run_streamed(teller, history)
                async for event in run.stream_events():
                    if isinstance(getattr(event, "data", None), ResponseTextDeltaEvent):
                        on_text(event.data.delta)
            else:
                run = await Runner.run(teller, history)
            history = run.to_input_list()
    return run.final_output


async def hand_over(gateway, prompt):
    """The auditor takes over the teller's conversation."""
    async with staff(gateway) as (teller, auditor):
        teller.handoffs = [auditor]
        return (await Runner.run(teller, prompt)).final_output
