// The work of test_aitest.py's test_each, from vitest.
import { Agent, MCPServer, Provider } from "aitest";
import { aitest, expect, test } from "aitest/vitest";

const work = JSON.parse(process.env.BENCH_WORK ?? "");
const agent = new Agent({
  provider: new Provider({
    model: "openai/gpt-5-mini",
    apiBase: work.model_url,
    apiKey: "not-a-real-key",
  }),
  systemPrompt: "Read the pages that you are asked for.",
  mcpServers: [new MCPServer({ command: work.server, scope: "file" })],
  maxTurns: work.calls + 1,
});

test.each([...Array(work.tests).keys()])("run %i", async (run) => {
  const prompt = `Run ${run}: read ${work.calls} pages of ${work.result_size}, waiting 0.000000 s.`;

  expect((await aitest.run(agent, prompt)).finalResponse).toBe(`Run ${run} is done.`);
});
