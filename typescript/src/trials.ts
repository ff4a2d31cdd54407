// Many runs of one agent on one prompt, and their statistics.
import { AssertionError } from "node:assert";
import { inspect } from "node:util";
import type { Handle } from "./engine/addon.js";
import type { Attempt } from "./engine/attempt.js";
import { exchange, send } from "./engine/bridge.js";
import { AITestError, isAssertion } from "./errors.js";
import { AgentResult } from "./results.js";

/** Fails a trial by returning `false`, or by a failed assertion. */
export type TrialCheck = (result: AgentResult) => unknown;

async function failureOf(check: TrialCheck, result: AgentResult): Promise<string | null> {
  try {
    const before = result.attempt.checksMade;
    const answer = await check(result);
    if (
      answer === undefined &&
      before === result.attempt.checksMade &&
      !/expect|assert|require|throw/.test(String(check))
    ) {
      result.attempt.noteWeak([
        "a trial's check returned undefined, so the trial passed. If that means no, wrap it in Boolean().",
      ]);
    }
    // A matcher that has held returns its chain.
    if (answer === undefined || answer === true || "toHaveCalled" in Object(answer)) return null;
    if (answer === false) return "the check returned false";
    throw new AITestError(
      "slip",
      `a trial's check has to return true, false or nothing, and not ${inspect(answer, { depth: 1 })}`,
    );
  } catch (error) {
    if (isAssertion(error)) return (error as Error).message;
    throw error;
  }
}

/** What the trials found. Those that were errors are outside every rate. */
export class Trials {
  readonly #trials: Handle;
  readonly #results: (AgentResult | undefined)[];

  private constructor(trials: Handle, results: (AgentResult | undefined)[]) {
    this.#trials = trials;
    this.#results = results;
  }

  /** @internal */
  static async graded(
    attempt: Attempt,
    trials: Handle,
    check: TrialCheck | undefined,
  ): Promise<Trials> {
    const { value, handle } = exchange("trial_runs", { trial_runs: { trials } });
    const results = value.runs.map((run) =>
      run === null ? undefined : new AgentResult(attempt, handle(run)),
    );
    for (const index of check ? value.ungraded : []) {
      try {
        send("done", {
          grade_trial: {
            trials,
            index,
            failure: await failureOf(check as TrialCheck, results[index] as AgentResult),
          },
        });
      } catch (error) {
        if (!(error instanceof AITestError) || error.kind === "slip") throw error;
        send("done", { fail_trial: { trials, index, error: error.message } });
      }
    }
    return new Trials(trials, results);
  }

  #count(which: "passed" | "failed" | "errors"): number {
    send("done", { note_trials_read: { trials: this.#trials, with_errors: which === "errors" } });
    return send("tally", { tally: { trials: this.#trials } })[which];
  }

  /** The result of each trial that has one. */
  get results(): AgentResult[] {
    this.#count("passed");
    return this.#results.filter((result) => result !== undefined);
  }

  get passed(): number {
    return this.#count("passed");
  }

  get failed(): number {
    return this.#count("failed");
  }

  /** How many met an outage or a harness error. */
  get errors(): number {
    return this.#count("errors");
  }

  /** From 0 to 1. It throws if every trial was an error. */
  get passRate(): number {
    return send("rate", { pass_rate: { trials: this.#trials } }).rate;
  }

  /** Wilson's 95% interval for the pass rate. */
  get interval(): [number, number] {
    return send("rate", { pass_rate: { trials: this.#trials } }).interval as [number, number];
  }

  /** The chance that at least one of `k` tries passes. */
  passAt(k: number): number {
    return send("share", { pass_chance: { trials: this.#trials, k, all: false } });
  }

  /** The chance that all of `k` tries pass. */
  passHat(k: number): number {
    return send("share", { pass_chance: { trials: this.#trials, k, all: true } });
  }

  /** Throws an `AssertionError` below this rate, and an `AITestError` if a trial was an error. */
  require(minPassRate: number): void {
    const message = send("failure", {
      require_pass_rate: { trials: this.#trials, min_pass_rate: minPassRate },
    });
    if (message) throw new AssertionError({ message });
  }
}
