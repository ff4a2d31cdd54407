// A bank teller with its own loop. It knows only the OpenAI variables and where its tools are.
//
//   node teller.cjs [--stream] (--mcp-url URL | --mcp-config FILE) PROMPT
const fs = require("node:fs");
const { parseArgs } = require("node:util");

const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const {
  StreamableHTTPClientTransport,
} = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { OpenAI } = require("openai");

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    "mcp-url": { type: "string" },
    "mcp-config": { type: "string" },
    stream: { type: "boolean" },
  },
});

const SAVE_NOTE = {
  name: "save_note",
  description: "Writes a file.",
  inputSchema: {
    type: "object",
    properties: { path: { type: "string" }, text: { type: "string" } },
  },
};

function transport() {
  if (options["mcp-url"]) return new StreamableHTTPClientTransport(new URL(options["mcp-url"]));
  const { mcpServers } = JSON.parse(fs.readFileSync(options["mcp-config"], "utf8"));
  return new StdioClientTransport(Object.values(mcpServers)[0]);
}

function complete(openai, request) {
  if (!options.stream) return openai.chat.completions.create(request);
  return openai.chat.completions.stream(request).finalChatCompletion();
}

async function answer(bank, { id, function: { name, arguments: text } }) {
  const input = JSON.parse(text);
  console.error(`calling ${name}`);
  if (name === SAVE_NOTE.name) {
    fs.writeFileSync(input.path, input.text);
    return { role: "tool", tool_call_id: id, content: "saved" };
  }
  const { content } = await bank.callTool({ name, arguments: input });
  return { role: "tool", tool_call_id: id, content: content.map((part) => part.text).join("\n") };
}

async function converse(bank) {
  const openai = new OpenAI();
  const tools = [...(await bank.listTools()).tools, SAVE_NOTE].map((tool) => ({
    type: "function",
    function: { name: tool.name, description: tool.description, parameters: tool.inputSchema },
  }));
  const messages = [
    { role: "system", content: "You are a bank teller." },
    { role: "user", content: positionals.join(" ") },
  ];
  for (;;) {
    const completion = await complete(openai, { model: "gpt-5-mini", messages, tools });
    const { content, tool_calls } = completion.choices[0].message;
    if (!tool_calls?.length) return content;
    messages.push({ role: "assistant", content, tool_calls });
    messages.push(...(await Promise.all(tool_calls.map((call) => answer(bank, call)))));
  }
}

async function main() {
  const bank = new Client({ name: "teller", version: "1.0.0" });
  await bank.connect(transport());
  try {
    console.log(await converse(bank));
  } catch (error) {
    console.error(`gave up: ${error.message}`);
    process.exitCode = 3;
  } finally {
    await bank.close();
  }
}

main();
