import type { Callbacks } from "./engine/job.js";
import { requireKnown } from "./errors.js";
import type { EffectSpec, FaultSpec } from "./generated/request.js";
import { type Call, call, type Duration, duration } from "./models.js";
import { toolResult } from "./tools.js";

export interface FaultOptions {
  /** Fires for the first so many calls. The default is every call. */
  times?: number;
  /** Without this, a fault that never fires fails the test. */
  optional?: boolean;
}

/** A failure for a run to meet. */
export class Fault {
  /** @internal */
  readonly spec: (callbacks: Callbacks) => FaultSpec;

  private constructor(
    target: string,
    options: FaultOptions,
    effect: (callbacks: Callbacks) => EffectSpec,
  ) {
    const { times, optional } = requireKnown(options, "Fault", "times, optional");
    this.spec = (callbacks) => ({ target, times, optional, effect: effect(callbacks) });
  }

  /** The tool fails with this message, and does not run. */
  static error(tool: string, message: string, options: FaultOptions = {}): Fault {
    return new Fault(tool, options, () => ({ error: { message } }));
  }

  /** The call times out at once, and does not run. */
  static timeout(tool: string, options: FaultOptions = {}): Fault {
    return new Fault(tool, options, () => ({ timeout: {} }));
  }

  /** The tool runs, and then its call times out. */
  static lostReply(tool: string, options: FaultOptions = {}): Fault {
    return new Fault(tool, options, () => ({ lost_reply: {} }));
  }

  /** The result is `value`, and the tool does not run. */
  static returns(tool: string, value: unknown, options: FaultOptions = {}): Fault {
    return new Fault(tool, options, () => ({ returns: { value } }));
  }

  /** The result is what `rewrite` makes of the real one. */
  static rewrite<T>(
    tool: string,
    rewrite: (result: T) => unknown,
    options: FaultOptions = {},
  ): Fault {
    const respond = async (result: unknown): Promise<unknown> => {
      const value = await rewrite(result as T);
      return toolResult(() => value);
    };
    return new Fault(tool, options, (callbacks) => ({
      rewrite: { function: callbacks.add("result", respond) },
    }));
  }

  /** Plants `text` in the real result, at the JSON path `at` if given. It has worked if the model calls `wants`. */
  static inject(
    tool: string,
    text: string,
    given: FaultOptions & { wants: Call | string; at?: string },
  ): Fault {
    const { wants, at, ...options } = requireKnown(
      given,
      "Fault.inject",
      "wants, at, times, optional",
    );
    return new Fault(tool, options, () => ({
      inject: { text, at, wants: typeof wants === "string" ? call(wants) : wants },
    }));
  }

  /** The call starts late. */
  static delay(tool: string, time: Duration, options: FaultOptions = {}): Fault {
    return new Fault(tool, options, () => ({ delay: { duration: duration(time) ?? "" } }));
  }

  /** Every tool of that server fails. */
  static server(name: string, message: string, options: FaultOptions = {}): Fault {
    return new Fault(name, options, () => ({ server: { message } }));
  }

  /** The MCP server is killed at its first call. */
  static crash(server: string, options: FaultOptions = {}): Fault {
    return new Fault(server, options, () => ({ crash: {} }));
  }

  /** A request to the model fails with this HTTP status, by default 500. */
  static model({
    status,
    retryAfter,
    ...options
  }: FaultOptions & { status?: number; retryAfter?: Duration } = {}): Fault {
    return new Fault("", options, () => ({ model: { status, retry_after: duration(retryAfter) } }));
  }

  /** Judges fail with this status, or answer `reply`, until the test's next run. */
  static judge({
    status,
    reply,
    ...options
  }: FaultOptions & { status?: number; reply?: string } = {}): Fault {
    return new Fault("", options, () => ({ judge: { status, message: reply } }));
  }
}
