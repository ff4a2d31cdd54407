// MCP servers and command lines.
import { send } from "./engine/bridge.js";
import type { Callbacks } from "./engine/job.js";
import { type Camel, snake } from "./engine/naming.js";
import { requireKnown } from "./errors.js";
import type * as wire from "./generated/request.js";
import type { Elicitation } from "./generated/response.js";
import { type Duration, duration, type Model, modelSpec, newIdentity } from "./models.js";

/** A line that is split as a shell would, but run without one; or its words. */
export type Command = string | string[];

/** @internal */
export function commandSpec(command: Command): { line: string } | { words: string[] } {
  return typeof command === "string" ? { line: command } : { words: command };
}

type Awaitable<T> = T | Promise<T>;

export interface OAuthOptions {
  clientId?: string;
  clientSecret?: string;
  scopes?: string[];
  clientMetadataUrl?: string;
  redirectPort?: number;
  /** Does what a person would do at that page. */
  onAuthorize?: (url: string) => Awaitable<unknown>;
}

export interface MCPServerOptions {
  name?: string;
  /** What starts it. `${VAR}` expands here, and in `env`, `url` and `headers`. */
  command?: Command;
  args?: string[];
  env?: Record<string, string>;
  cwd?: string;
  /** Where a server listens, if not on stdio. */
  url?: string;
  transport?: "stdio" | "sse" | "streamable-http";
  headers?: Record<string, string>;
  auth?: OAuthOptions;
  /** It is ready once it offers these `tools`, or once its log matches `pattern`. */
  wait?: { tools?: string[]; pattern?: string; timeoutMs?: number };
  /** A pause after it is ready. */
  serverDelay?: Duration;
  /** Offers only these. */
  allowedTools?: string[];
  /** Whether a replay runs it, or uses its recorded results. */
  replay?: "live" | "recorded";
  /** Regular expressions and JSON paths for its values that change from run to run. */
  volatile?: string[];
  /** JSON paths of its lists whose order means nothing. */
  unordered?: string[];
  /** How long it lives. The default is `test`. */
  scope?: "run" | "test" | "file";
  /** Answers a form: its fields to accept, `null` to decline, or `"cancel"`. */
  onElicitation?: (asked: Elicitation) => Awaitable<Record<string, unknown> | null | "cancel">;
  /** Answers a request to open a page. */
  onUrlElicitation?: (asked: Elicitation) => Awaitable<"accept" | null | "cancel">;
  /** The model that answers its sampling requests. */
  onSampling?: Model;
  roots?: string[];
  /** `false` leaves its instructions out, and a text takes their place. */
  instructions?: boolean | string;
  /** Whether the model may list and read its resources. */
  resources?: boolean;
}

const OPTIONS =
  "name, command, args, env, cwd, url, transport, headers, auth, wait, serverDelay, allowedTools, replay, " +
  "volatile, unordered, scope, onElicitation, onUrlElicitation, onSampling, roots, instructions, resources";

/** Reads an answer in the MCP SDK's own shape too, which would otherwise be taken for a form's fields. */
function elicited(asked: Elicitation, answer: unknown): unknown {
  const { action, content = {} } = Object(answer);
  if (action === undefined || Object(asked.schema).properties?.action) return answer;
  return action === "accept" && !asked.url ? content : action;
}

/** One of a server's prompts, to start a run with. */
export class ServerPrompt {
  constructor(
    readonly server: MCPServer,
    readonly name: string,
    readonly args: Record<string, unknown>,
  ) {}
}

/** An MCP server. It starts when a run first needs it. */
export class MCPServer {
  readonly #identity = newIdentity();
  readonly #options: MCPServerOptions;

  constructor(options: MCPServerOptions) {
    this.#options = { ...requireKnown(options, "MCPServer", OPTIONS) };
    requireKnown(
      options.wait ?? {},
      "wait",
      options.wait?.tools ? "tools, timeoutMs" : "tools, pattern, timeoutMs",
    );
    Object.freeze(this);
  }

  /** The servers of a host's configuration file, by name. `inputs` fill its `${input:…}`. */
  static fromConfig(path: string, inputs: Record<string, string> = {}): Record<string, MCPServer> {
    const { servers, warnings } = send("servers", { load_servers: { path, inputs } });
    for (const warning of warnings) console.warn(`aitest: ${warning}`);
    const entries = servers.map(
      ({ start_timeout_ms: timeoutMs, allowed_tools: allowedTools, command, ...rest }) => {
        const fields = {
          ...rest,
          allowedTools,
          command: command?.length ? command : null,
          wait: timeoutMs && { timeoutMs },
        };
        const given = Object.entries(fields).filter(([, value]) => value !== null);
        return [rest.name, new MCPServer(Object.fromEntries(given))];
      },
    );
    return Object.fromEntries(entries);
  }

  prompt(name: string, args: Record<string, unknown> = {}): ServerPrompt {
    return new ServerPrompt(this, name, args);
  }

  /** @internal */
  spec(callbacks: Callbacks): { mcp: wire.McpSpec } {
    const {
      command,
      auth,
      wait,
      serverDelay,
      scope,
      onElicitation,
      onUrlElicitation,
      onSampling,
      ...rest
    } = this.#options;
    const { onAuthorize, ...client } = auth ?? {};
    const authorize =
      onAuthorize &&
      callbacks.add("authorization_url", async (url) => void (await onAuthorize(url)));
    const mcp = snake<wire.McpSpec>({
      ...rest,
      identity: this.#identity,
      command: command === undefined ? undefined : commandSpec(command),
      auth: auth && snake<wire.OAuthSpec>({ ...client, onAuthorize: authorize }),
      wait:
        wait &&
        snake<wire.Wait>({
          strategy: wait.tools ? "tools" : wait.pattern ? "log" : undefined,
          ...wait,
        }),
      serverDelay: duration(serverDelay),
      scope: scope === "file" ? "module" : scope === "test" ? "function" : scope,
      owner: scope === "file" ? callbacks.fileScope : undefined,
      onElicitation:
        onElicitation &&
        callbacks.add("elicitation", async (asked) => elicited(asked, await onElicitation(asked))),
      onUrlElicitation:
        onUrlElicitation &&
        callbacks.add("elicitation", async (asked) =>
          elicited(asked, await onUrlElicitation(asked)),
        ),
      onSampling: onSampling === undefined ? undefined : modelSpec(onSampling, callbacks),
    });
    return { mcp };
  }
}

export interface CLIServerOptions extends Omit<Camel<wire.CliServer>, "timeout"> {
  /** The limit of one command. */
  timeout?: Duration;
}

/** A command line as tools. */
export class CLIServer {
  readonly #options: CLIServerOptions;

  constructor(options: CLIServerOptions) {
    this.#options = { ...options };
    Object.freeze(this);
  }

  /** @internal */
  spec(): wire.ServerSpec {
    return {
      cli: snake<wire.CliServer>({ ...this.#options, timeout: duration(this.#options.timeout) }),
    };
  }
}
