import type { Agent } from "./agent.js";
import { Conversation, type SimulationOptions, type User } from "./conversation.js";
import type { Attempt } from "./engine/attempt.js";
import { send } from "./engine/bridge.js";
import { runJob } from "./engine/job.js";
import { type Camel, camel } from "./engine/naming.js";
import { pending } from "./engine/pending.js";
import { AITestError } from "./errors.js";
import type { GatewayAddress } from "./generated/response.js";
import { Judge } from "./judge.js";
import { type Model, requestOf, type Script, type ScriptRequest } from "./models.js";
import { type AgentResult, callOf, type ToolCall } from "./results.js";
import {
  agents,
  launch,
  type RunOptions,
  runOnce,
  type Start,
  startOf,
  type UserPrompt,
} from "./runs.js";
import { type CLIServer, type Command, commandSpec, type MCPServer } from "./servers.js";
import { type TrialCheck, Trials } from "./trials.js";

/** Where an agent with its own loop finds its model and its servers. */
export type Gateway = Camel<GatewayAddress>;

export interface TrialsOptions extends RunOptions {
  n: number;
  /** How many run at once. */
  concurrency?: number;
  /** Without one, a trial passes if its run succeeds. */
  check?: TrialCheck;
}

/** What a test runs its agents with. Each promise starts when it is awaited; one that never is fails the test. */
export class AgentRunner {
  readonly #attempt: () => Attempt;

  /** @internal */
  constructor(attempt: () => Attempt) {
    this.#attempt = attempt;
  }

  #run(agent: Agent, start: Start, options: RunOptions): Promise<AgentResult> {
    const attempt = this.#attempt();
    return pending(attempt, "a run", () => runOnce(attempt, agent, start, options));
  }

  /** Gives the agent a prompt. The agent's failures are in the result; the harness's are thrown. */
  run(agent: Agent, prompt: UserPrompt, options: RunOptions = {}): Promise<AgentResult> {
    return this.#run(agent, (callbacks) => ({ start: startOf(prompt, callbacks) }), options);
  }

  /** Runs or denies the call that a paused run is waiting on. */
  resume(
    paused: AgentResult,
    { approve, ...options }: RunOptions & { approve: boolean },
  ): Promise<AgentResult> {
    const [agent, run] = [agents.get(paused), paused?.handles?.[0]];
    if (!agent || !run)
      throw new AITestError("config", "resume takes the result of a run that has paused");
    return this.#run(agent, () => ({ start: { resume: { run, approve } } }), options);
  }

  conversation(agent: Agent): Conversation {
    return new Conversation(this.#attempt(), agent);
  }

  /** Has a simulated user lead a conversation. They also answer confirmations and servers' forms. */
  simulate(agent: Agent, user: User, options: SimulationOptions = {}): Promise<Conversation> {
    const chat = this.conversation(agent);
    return pending(chat.attempt, "a simulation", () => chat.ledBy(user, options));
  }

  /** Runs one prompt `n` times, each with servers of its own. */
  trials(
    agent: Agent,
    prompt: UserPrompt,
    { n, concurrency, check, ...options }: TrialsOptions,
  ): Promise<Trials> {
    const attempt = this.#attempt();
    const start: Start = (callbacks) => {
      const progress = callbacks.add("line", (line) => console.warn(line));
      return { start: startOf(prompt, callbacks), trials: { n, concurrency, progress } };
    };
    return pending(attempt, "trials(…)", async () => {
      const { value, handle } = await launch("trials_ended", attempt, agent, start, options);
      return Trials.graded(attempt, handle(value.trials), check);
    });
  }

  /** Opens a gateway for as long as `loop`, your own agent, runs. */
  attach(
    agent: Agent,
    loop: (gateway: Gateway) => unknown,
    options: RunOptions = {},
  ): Promise<AgentResult> {
    const attempt = this.#attempt();
    const raised: unknown[] = [];
    async function serve(address: GatewayAddress): Promise<string | null> {
      try {
        await loop(camel(address));
        return null;
      } catch (error) {
        raised.push(error);
        return String(error);
      }
    }
    return pending(attempt, "a gateway", async () => {
      const result = await runOnce(
        attempt,
        agent,
        (callbacks) => ({ start: { attach: { function: callbacks.add("gateway", serve) } } }),
        options,
      );
      for (const error of raised) throw error;
      return result;
    });
  }

  /** Runs a program that is your own agent, with the gateway's address in its environment. */
  command(
    agent: Agent,
    command: Command,
    { env = {}, ...options }: RunOptions & { env?: Record<string, string> } = {},
  ): Promise<AgentResult> {
    return this.#run(
      agent,
      () => ({ start: { program: { command: commandSpec(command), env } } }),
      options,
    );
  }

  /** Calls a tool with no model, to seed a server or to read its end state. */
  call(
    server: MCPServer | CLIServer,
    tool: string,
    args: Record<string, unknown> = {},
  ): Promise<ToolCall> {
    const attempt = this.#attempt();
    return pending(attempt, "a call", async () => {
      const callbacks = attempt.callbacks();
      const request = {
        call_tool: { lab: attempt.lab, server: server.spec(callbacks), tool, arguments: args },
      };
      const made = callOf(
        (await runJob("called", request, callbacks, attempt.closing.signal)).value,
      );
      const unread = `the test's own call to ${tool} failed, and nothing looked at its error: ${made.error}`;
      return made.error === null ? made : attempt.toBeRead(made, /^error/, unread);
    });
  }

  /** Without a model, the suite's judge. */
  judge(model?: Model): Judge {
    return new Judge(this.#attempt(), model);
  }

  /** The test's own folder, which servers know as `${AITEST_WORKSPACE}`. */
  get workspace(): string {
    return send("text", { workspace: { lab: this.#attempt().lab } });
  }

  /** Copies all that the folder holds into the workspace. */
  addFiles(folder: string): void {
    send("done", { add_files: { lab: this.#attempt().lab, folder: { path: folder } } });
  }

  /** What this test has asked of a script, or of one of its routes. */
  requestsTo(script: Script, route?: string): ScriptRequest[] {
    const request = {
      lab: this.#attempt().lab,
      script: script.identity,
      route,
      with_requests: true,
    };
    return send("script_log", { script_log: request }).requests.map(requestOf);
  }
}
