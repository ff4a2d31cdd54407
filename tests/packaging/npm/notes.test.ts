import { Agent, call, MCPServer, Script } from "aitest";
import { expect, test } from "aitest/vitest";

const notes = new MCPServer({ command: "node server.js" });

test("keeps a note", async ({ aitest }) => {
  const provider = new Script([call("add_note", { note: "Buy milk" }), "Noted."]);

  const result = await aitest.run(new Agent({ provider, mcpServers: [notes] }), "Note: buy milk");

  expect(result).toHaveCalled("add_note", { note: /milk/ });
  expect((await aitest.call(notes, "list_notes")).result).toBe("Buy milk");
});
