// What a run did. Reading a result tells the engine what the test has relied on.
import { inspect } from "node:util";
import type { Handle } from "./engine/addon.js";
import type { Attempt } from "./engine/attempt.js";
import { exchange, type Received, send } from "./engine/bridge.js";
import { type Camel, camel } from "./engine/naming.js";
import type * as wire from "./generated/response.js";
import type { Message } from "./models.js";

export type ToolInfo = Camel<wire.ToolInfo>;
export type ToolCall = Omit<Camel<wire.CallView>, "images"> & { images: Camel<wire.Image>[] };

/** @internal */
export function callOf(view: wire.CallView): ToolCall {
  return { ...camel(view), images: view.images.map(camel) };
}

/** What checks are made on: a result, or a conversation. */
export class Runs {
  /** @internal */
  constructor(
    /** @internal */ readonly attempt: Attempt,
    /** @internal */ readonly handles: Handle[],
    /** @internal */ readonly coversSubagents?: boolean,
  ) {}

  /** The same, for checks that do or do not cover the calls of sub-agents. */
  subagents(areCovered = true): Runs {
    return new Runs(this.attempt, this.handles, areCovered);
  }
}

/** The record of one run. */
export class AgentResult extends Runs {
  readonly #run: Handle;
  #received: Received<"run"> | undefined;

  /** @internal */
  constructor(attempt: Attempt, run: Handle) {
    super(attempt, [run]);
    this.#run = run;
  }

  #view(reading?: wire.Reading): wire.RunView {
    const run = this.#run;
    this.#received ??= exchange("run", { view_run: { run } });
    if (reading && this.#received.value.watched.includes(reading)) {
      this.attempt.noteWeak(send("texts", { note_reading: { run, reading } }));
    }
    return this.#received.value;
  }

  /** Whether the model gave its answer. */
  get success(): boolean {
    return this.#view("ending").success;
  }

  get stopReason(): wire.StopReason {
    return this.#view("ending").stop_reason;
  }

  /** Why it did not succeed. */
  get error(): string | null {
    return this.#view("ending").error ?? null;
  }

  /** The errors of its failed calls, and then its own. */
  get errors(): string[] {
    return send("texts", { errors: { run: this.#run } });
  }

  /** The text of the last reply. */
  get finalResponse(): string {
    return (
      this.#view("response").turns.findLast((turn) => turn.role === "assistant")?.content ?? ""
    );
  }

  /** In order, less one in `pending`. */
  get toolCalls(): ToolCall[] {
    return this.#view("calls").turns.flatMap((turn) => turn.tool_calls.map(callOf));
  }

  /** The calls to one tool. A name that the agent never had is a weak check. */
  toolCallsFor(tool: string): ToolCall[] {
    const { places, weak_checks } = send("calls", { calls_to: { run: this.#run, tool } });
    this.attempt.noteWeak(weak_checks);
    const wanted = new Set(places);
    return this.#view()
      .turns.flatMap((turn) => turn.tool_calls)
      .filter((_, place) => wanted.has(place))
      .map(callOf);
  }

  /** The call that waits for confirmation. */
  get pending(): ToolCall[] {
    return this.#view().pending.map(callOf);
  }

  /** The whole conversation, earlier runs included. */
  get messages(): Message[] {
    return send("messages", { messages: { run: this.#run } }) as Message[];
  }

  get tokenUsage(): Camel<wire.TokenUsage> {
    return camel(this.#view("usage").token_usage);
  }

  /** `undefined` if the model has no known price, so that it is under no limit. */
  get costUsd(): number | undefined {
    return this.#view().cost_known ? this.#view().cost_usd : undefined;
  }

  get durationMs(): number {
    return this.#view().duration_ms;
  }

  get availableTools(): ToolInfo[] {
    return this.#view().available_tools.map(camel);
  }

  get effectiveSystemPrompt(): string {
    return this.#view().effective_system_prompt;
  }

  /** Where the model's replies came from. */
  get source(): wire.Source {
    return this.#view().source;
  }

  /** Whether it was replayed though the tools on offer have changed. */
  get drifted(): boolean {
    return this.#view().drifted;
  }

  /** The runs of its sub-agents. */
  get subagentResults(): AgentResult[] {
    const places = this.#view("calls").subagent_invocations.map(({ run }) => run);
    return places.map(
      (place) => new AgentResult(this.attempt, this.#received?.handle(place) as Handle),
    );
  }

  get skillsUsed(): string[] {
    return this.#view("calls").skills_used;
  }

  /** What came of each planted text. */
  get injections(): wire.Injection[] {
    return this.#view().injections;
  }

  /** The server's questions, with their answers. */
  get elicitations(): wire.Elicitation[] {
    return this.#view().elicitations;
  }

  /** The coding agent that ran the loop. */
  get host(): wire.HostInfo | null {
    return this.#view().host ?? null;
  }

  /** Their paths in the workspace. */
  get filesChanged(): string[] {
    return this.#view("calls").files_changed;
  }

  /** The text of a file in the workspace. */
  file(path: string): string {
    return send("text", { read_file: { run: this.#run, path } });
  }

  /** What the engine repaired, adapted or left out. */
  get notes(): string[] {
    return this.#view().notes;
  }

  get rateLimitStats(): Camel<wire.RateLimitStats> {
    return camel(this.#view().rate_limit_stats);
  }

  /** How it ended, if the agent was a program. */
  get program(): { exitCode?: number | null; stdout?: string; stderr?: string } {
    const { exit_code: exitCode, stdout, stderr } = this.#view();
    return { exitCode, stdout, stderr };
  }

  /** The run on one line. */
  override toString(): string {
    return send("text", { headline: { run: this.#run } });
  }

  /** @internal */
  [inspect.custom](): string {
    return this.toString();
  }
}
