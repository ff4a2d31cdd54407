import { Agent, MCPServer } from "aitest";
import { aitest, expect, test } from "aitest/vitest";

const city = new MCPServer({ command: "python3 -S city_server.py", scope: "file" });
const tools = {
  taxi: "city_request",
  time: "city_status",
  hotel: "city_service",
  news: "city_update",
};
const tasks = Object.entries(tools).flatMap(([topic, tool]) =>
  ["Oslo", "Lima", "Turin"].map((place) => [`A ${topic} in ${place}`, tool]),
);

test.each(tasks)("%s", async (prompt, tool) => {
  const agent = new Agent({ provider: "openai/gpt-4o-mini", mcpServers: [city] });

  expect(await aitest.run(agent, prompt)).toHaveCalled(tool);
});
