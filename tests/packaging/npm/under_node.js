import { test } from "node:test";
import { Agent, call, expect, Lab, MCPServer, Script } from "aitest";

const notes = new MCPServer({ command: "node server.js" });

test("keeps a note", async (t) => {
  await Lab.test(t.name, async (lab) => {
    const provider = new Script([call("add_note", { note: "Buy milk" }), "Noted."]);

    const result = await lab.run(new Agent({ provider, mcpServers: [notes] }), "Note: buy milk");

    expect(result).toHaveNoErrors().toHaveToolReturned("add_note", "Kept as number 1");
  });
});
