import { writeFileSync } from "node:fs";
import { Agent, MCPServer, Script } from "aitest";
import { test } from "aitest/vitest";

test("hangs with a server running", async ({ aitest }) => {
  const provider = new Script(() => {
    writeFileSync("pid", String(process.pid));
    return new Promise(() => {});
  });
  const server = new MCPServer({ command: "aitest serve bank", scope: "file" });

  await aitest.run(new Agent({ provider, mcpServers: [server] }), "Go");
});
