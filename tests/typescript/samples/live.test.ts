import { Agent, MCPServer } from "aitest";
import { expect, test } from "aitest/vitest";

const bank = new MCPServer({ command: "aitest serve bank" });

test("test_it", async ({ aitest }) => {
  const agent = new Agent({ provider: "openai/gpt-4o-mini", mcpServers: [bank] });

  expect(await aitest.run(agent, "call get_all_balances")).toHaveNoErrors();
});
