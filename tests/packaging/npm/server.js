// A server on the official TypeScript SDK.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "notes", version: "1.0.0" });
const notes = [];
const text = (words) => ({ content: [{ type: "text", text: words }] });

server.registerTool(
  "add_note",
  { description: "Keeps a note.", inputSchema: { note: z.string().describe("Its words") } },
  ({ note }) => text(`Kept as number ${notes.push(note)}`),
);
server.registerTool(
  "list_notes",
  { description: "Gives all notes.", annotations: { readOnlyHint: true } },
  () => text(notes.join("\n")),
);

await server.connect(new StdioServerTransport());
