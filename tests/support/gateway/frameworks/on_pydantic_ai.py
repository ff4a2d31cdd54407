"""The teller on pydantic-ai, with MCP over HTTP."""

from anthropic import AsyncAnthropic
from openai import AsyncOpenAI
from pydantic_ai import Agent, ModelHTTPError
from pydantic_ai.mcp import MCPToolset, load_mcp_toolsets
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from . import AUDITOR_INSTRUCTIONS, CLAUDE, GPT, INSTRUCTIONS

MODEL_ERROR = ModelHTTPError


async def ask(
    wire_format, gateway, *prompts, tools=(), output_type=str, on_text=None, auditor=False
):
    client, model = connect(wire_format, gateway)
    bank = MCPToolset(gateway.mcp_url)

    async def audit(input: str) -> str:
        """Has an auditor look into a matter."""
        agent = Agent(model, instructions=AUDITOR_INSTRUCTIONS, toolsets=[bank])
        return (await agent.run(input)).output

    teller = Agent(
        model,
        instructions=INSTRUCTIONS,
        toolsets=[bank],
        tools=[*tools, audit] if auditor else tools,
        output_type=output_type,
    )
    history = None
    async with client, teller:
        for prompt in prompts:
            if on_text:
                async with teller.run_stream(prompt, message_history=history) as run:
                    async for text in run.stream_text(delta=True, debounce_by=None):
                        on_text(text)
                    output = await run.get_output()
            else:
                run = await teller.run(prompt, message_history=history)
                output = run.output
            history = run.all_messages()
    return output


async def ask_from_config_file(gateway, prompt):
    """Each tool of a configuration file gets its server's name as a prefix."""
    client, model = connect("responses", gateway)
    teller = Agent(model, toolsets=load_mcp_toolsets(gateway.env["AITEST_MCP_CONFIG"]))
    async with client, teller:
        return (await teller.run(prompt)).output


def connect(wire_format, gateway):
    if wire_format == "messages":
        client = AsyncAnthropic(base_url=gateway.anthropic_base_url, api_key=gateway.api_key)
        provider = AnthropicProvider(anthropic_client=client)
        # With its default limit pydantic-ai always streams, which the vendors' mocks do not.
        return client, AnthropicModel(CLAUDE, provider=provider, settings={"max_tokens": 1024})
    client = AsyncOpenAI(base_url=gateway.openai_base_url, api_key=gateway.api_key)
    provider = OpenAIProvider(openai_client=client)
    if wire_format == "chat":
        # In this format the model takes tools only with its reasoning off.
        return client, OpenAIChatModel(GPT, provider=provider, settings={"thinking": False})
    return client, OpenAIResponsesModel(GPT, provider=provider)
