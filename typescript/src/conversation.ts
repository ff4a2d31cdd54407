// Runs that share their history, led by the test or by a simulated user.
import type { Agent } from "./agent.js";
import type { Attempt } from "./engine/attempt.js";
import { send } from "./engine/bridge.js";
import { pending } from "./engine/pending.js";
import { AITestError, requireKnown } from "./errors.js";
import type { ConversationEnd } from "./generated/response.js";
import { type Model, modelSpec } from "./models.js";
import { AgentResult, Runs } from "./results.js";
import { launch, type RunOptions, runOnce, type Start, startOf, type UserPrompt } from "./runs.js";

/** A person with a goal, played by a model. */
export interface User {
  goal: string;
  /** All that they know. */
  facts?: Record<string, unknown>;
  /** How they talk and behave. */
  persona?: string;
  /** The default is the suite's judge. */
  provider?: Model;
}

export interface SimulationOptions
  extends Pick<RunOptions, "faults" | "budget" | "timeoutMs" | "files"> {
  /** How often the user may speak. The default is 10. */
  maxTurns?: number;
}

/** Runs of one agent in which each turn sees those before it. Checks on it cover all turns. */
export class Conversation extends Runs {
  /** The result of each turn so far. */
  readonly results: AgentResult[] = [];
  /** Why it ended, if a simulated user led it. That is their opinion. */
  ended: ConversationEnd | undefined;
  readonly #agent: Agent;
  readonly #number: number;

  /** @internal */
  constructor(attempt: Attempt, agent: Agent) {
    super(attempt, []);
    this.#agent = agent;
    this.#number = send("number", { open_conversation: { lab: attempt.lab } });
  }

  #add(result: AgentResult): AgentResult {
    this.results.push(result);
    this.handles.push(...result.handles);
    return result;
  }

  #take(start: Start, options: RunOptions): Promise<AgentResult> {
    return pending(this.attempt, "a turn", async () =>
      this.#add(await runOnce(this.attempt, this.#agent, start, options)),
    );
  }

  /** Its options, faults included, hold for this turn only. */
  turn(prompt: UserPrompt, options: RunOptions = {}): Promise<AgentResult> {
    return this.#take(
      (callbacks) => ({ start: startOf(prompt, callbacks), conversation: this.#number }),
      options,
    );
  }

  /** Runs or denies the call that the last turn is waiting on. */
  resume({ approve, ...options }: RunOptions & { approve: boolean }): Promise<AgentResult> {
    const run = this.handles.at(-1);
    if (!run)
      throw new AITestError(
        "config",
        "there is nothing to resume: the conversation has no turn yet",
      );
    return this.#take(() => ({ start: { resume: { run, approve } } }), options);
  }

  /** @internal */
  async ledBy(
    { provider, facts = {}, ...user }: User,
    { maxTurns = 10, ...options }: SimulationOptions,
  ): Promise<this> {
    requireKnown(user, "a user", "goal, facts, persona, provider");
    const start: Start = (callbacks) => {
      const model = provider === undefined ? undefined : modelSpec(provider, callbacks);
      return {
        start: { simulation: { ...user, facts, provider: model, max_turns: maxTurns } },
        conversation: this.#number,
      };
    };
    const { value, handle } = await launch(
      "simulation_ended",
      this.attempt,
      this.#agent,
      start,
      options,
    );
    for (const run of value.runs) this.#add(new AgentResult(this.attempt, handle(run)));
    this.ended = value.ended;
    return this;
  }
}
