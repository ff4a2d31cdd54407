// Describes a run to the engine, and waits for it.
import { Agent } from "./agent.js";
import type { Attempt } from "./engine/attempt.js";
import { send } from "./engine/bridge.js";
import { type Callbacks, type Ended, runJob } from "./engine/job.js";
import { snake } from "./engine/naming.js";
import { AITestError, requireKnown } from "./errors.js";
import { Fault } from "./faults.js";
import type * as wire from "./generated/request.js";
import type { Message } from "./models.js";
import type { Prompt } from "./prompts.js";
import { AgentResult } from "./results.js";
import { ServerPrompt } from "./servers.js";

export type UserPrompt = string | Prompt | ServerPrompt;

export interface RunOptions {
  faults?: Fault[];
  /** The run stops with `budget` at any of these. */
  budget?: { tokens?: number; costUsd?: number; toolCalls?: number };
  /** The limit of the run, without the start of servers. */
  timeoutMs?: number;
  /** The most replies in this run. */
  maxTurns?: number;
  /** Files to write into the workspace first. */
  files?: Record<string, string | Uint8Array>;
  /** Values for the prompt's template. */
  variables?: Record<string, unknown>;
  /** The conversation so far. */
  messages?: Message[];
}

/** @internal */
export type Start = (
  callbacks: Callbacks,
) => Pick<wire.RunSpec, "start" | "conversation" | "trials">;

/** @internal */
export function startOf(prompt: UserPrompt, callbacks: Callbacks): wire.StartSpec {
  if (prompt instanceof ServerPrompt) {
    return {
      server_prompt: {
        server: prompt.server.spec(callbacks).mcp,
        name: prompt.name,
        arguments: prompt.args,
      },
    };
  }
  return typeof prompt === "object" && prompt
    ? { template: snake<wire.Prompt>(prompt) }
    : { prompt: prompt ?? null };
}

/** @internal */
export function launch<K extends "run_ended" | "trials_ended" | "simulation_ended">(
  last: K,
  attempt: Attempt,
  agent: Agent,
  start: Start,
  options: RunOptions,
): Promise<Ended<K>> {
  const {
    faults = [],
    budget,
    files = {},
    ...rest
  } = requireKnown(
    options,
    "a run",
    "faults, budget, timeoutMs, maxTurns, files, variables, messages",
  );
  if (!(agent instanceof Agent))
    throw new AITestError("config", "a run takes an Agent first, and then the prompt");
  if (!Array.isArray(faults) || !faults.every((fault) => fault instanceof Fault)) {
    throw new AITestError("config", "faults takes a list, such as [Fault.timeout(tool)]");
  }
  const [callbacks, lab] = [attempt.callbacks(), attempt.lab];
  const encoded = (file: string | Uint8Array): wire.FileSpec =>
    file instanceof Uint8Array ? { base64: Buffer.from(file).toString("base64") } : file;
  const start_run = snake<wire.RunSpec>({
    ...rest,
    ...start(callbacks),
    lab,
    agent: agent.spec(callbacks),
    faults: faults.map((fault) => fault.spec(callbacks)),
    budget: budget && snake<wire.Budget>(budget),
    files: Object.fromEntries(Object.entries(files).map(([path, file]) => [path, encoded(file)])),
    paths: {},
    observer: {},
  });
  return runJob(last, { start_run }, callbacks, attempt.closing.signal);
}

/** The agent of each result, which resumes it. */
export const agents = new WeakMap<AgentResult, Agent>();

/** @internal */
export async function runOnce(
  attempt: Attempt,
  agent: Agent,
  start: Start,
  options: RunOptions,
): Promise<AgentResult> {
  const { value, handle } = await launch("run_ended", attempt, agent, start, options);
  const run = handle(value.run);
  for (const warning of send("texts", { warnings: { run } })) console.warn(`aitest: ${warning}`);
  const result = new AgentResult(attempt, run);
  agents.set(result, agent);
  return result;
}
