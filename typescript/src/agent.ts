import type { Callbacks } from "./engine/job.js";
import { snake } from "./engine/naming.js";
import { AITestError, requireKnown } from "./errors.js";
import type * as wire from "./generated/request.js";
import { type Duration, duration, type Model, modelSpec, Provider } from "./models.js";
import { loadSkill, type Skill } from "./prompts.js";
import { callOf, type ToolCall } from "./results.js";
import { CLIServer, type Command, commandSpec, MCPServer } from "./servers.js";
import { Tool } from "./tools.js";

export type Decision = "allow" | "deny" | "ask";

/** Which calls are denied, or wait for confirmation. `"writes"` is every tool not marked read-only. */
export type Policy =
  | { confirm?: string[] | "writes"; deny?: string[] }
  | ((call: ToolCall) => Decision | Promise<Decision>);

export type HostName = "claude-code" | "codex" | "gemini-cli" | "opencode";

/** A coding agent that runs the loop. */
export interface Host {
  name: HostName;
  command?: Command;
  args?: string[];
  env?: Record<string, string>;
  /** Whether it keeps its own tools, such as its shell. */
  ownTools?: boolean;
}

/** Other wording for what the model is shown. Checks, faults and policies keep the real names. */
export interface Variant {
  tools?: Record<
    string,
    { name?: string; description?: string; parameters?: Record<string, { description: string }> }
  >;
  instructions?: Record<string, string>;
  skills?: Record<string, { description: string }>;
}

export interface AgentOptions {
  /** The default is the suite's model. */
  provider?: Model;
  /** The name in reports, and the tool's name when it is a sub-agent. */
  name?: string;
  systemPrompt?: string;
  /** What reports call the system prompt. */
  systemPromptName?: string;
  mcpServers?: MCPServer[];
  cliServers?: CLIServer[];
  tools?: Tool[];
  subagents?: Agent[];
  /** A skill, or its path, that is in the system prompt from the start. */
  skill?: Skill | string;
  /** Skills that load on demand. */
  skills?: (Skill | string)[];
  /** Whether the scripts of those may run. */
  skillScripts?: boolean;
  /** Holds tools back until the model searches. */
  toolSearch?: boolean;
  host?: HostName | Host;
  /** A variant, or its file. */
  variant?: Variant | string;
  /** Offers only these. */
  allowedTools?: string[];
  /** The most replies in a run. The default is 10. */
  maxTurns?: number;
  /** The limit of one call. The default is 30 s. */
  toolTimeout?: Duration;
  /** How many replies in a row may have arguments that are not JSON. */
  retries?: number;
  policy?: Policy;
  /** Has a judge decide whether the agent asked instead of acting. */
  clarificationDetection?: { level?: "info" | "warning" | "error"; judgeModel?: Model };
}

const OPTIONS =
  "provider, name, systemPrompt, systemPromptName, mcpServers, cliServers, tools, subagents, skill, skills, " +
  "skillScripts, toolSearch, host, variant, allowedTools, maxTurns, toolTimeout, retries, policy, clarificationDetection";

function listOf<T>(given: T[], kind: abstract new (...args: never[]) => T, option: string): T[] {
  if (Array.isArray(given) && given.every((item) => item instanceof kind)) return given;
  throw new AITestError("config", `Agent: ${option} takes a list, each of them a ${kind.name}`);
}

function skillOf(skill: Skill | string): Skill {
  return typeof skill === "string" ? loadSkill(skill) : skill;
}

function hostSpec(host: HostName | Host): wire.HostSpec {
  const { command, ...rest }: Host = typeof host === "string" ? { name: host } : host;
  return snake<wire.HostSpec>({
    args: [],
    env: {},
    ownTools: false,
    ...rest,
    command: command === undefined ? undefined : commandSpec(command),
  });
}

function policySpec(policy: Policy, callbacks: Callbacks): wire.PolicySpec {
  if (typeof policy === "function")
    return { decide: callbacks.add("call", (view) => policy(callOf(view))) };
  return requireKnown(policy, "a policy", "confirm, deny");
}

/** A model, its instructions and its tools. It cannot be changed; `with` makes another. */
export class Agent {
  readonly #options: AgentOptions;

  constructor(options: AgentOptions = {}) {
    if (options?.constructor !== Object) {
      throw new AITestError(
        "config",
        "Agent takes an object of options, as in new Agent({ provider })",
      );
    }
    this.#options = { ...requireKnown(options, "Agent", OPTIONS) };
    Object.freeze(this);
  }

  with(changes: AgentOptions): Agent {
    return new Agent({ ...this.#options, ...changes });
  }

  /** @internal */
  spec(callbacks: Callbacks): wire.AgentSpec {
    const {
      provider = new Provider(),
      mcpServers = [],
      cliServers = [],
      tools = [],
      subagents = [],
      ...others
    } = this.#options;
    const {
      skill,
      skills,
      host,
      variant,
      policy,
      toolTimeout,
      clarificationDetection: detection,
      ...rest
    } = others;
    const servers = [
      ...listOf(mcpServers, MCPServer, "mcpServers"),
      ...listOf(cliServers, CLIServer, "cliServers"),
    ];
    const { judgeModel, ...level } = detection ?? {};
    return snake<wire.AgentSpec>({
      ...rest,
      model: modelSpec(provider, callbacks),
      servers: servers.map((server) => server.spec(callbacks)),
      functions: listOf(tools, Tool, "tools").map((tool) => tool.spec(callbacks)),
      subagents: listOf(subagents, Agent, "subagents").map((agent) => agent.spec(callbacks)),
      skill: skill === undefined ? undefined : skillOf(skill),
      skills: skills?.map(skillOf),
      host: host === undefined ? undefined : hostSpec(host),
      variant:
        typeof variant === "string" ? { file: { path: variant } } : variant && { content: variant },
      policy: policy && policySpec(policy, callbacks),
      toolTimeout: duration(toolTimeout),
      clarification: detection && {
        ...level,
        judge_model: judgeModel === undefined ? undefined : modelSpec(judgeModel, callbacks),
      },
    });
  }
}
