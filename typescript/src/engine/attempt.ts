// One execution of a test's body: its lab in the engine, its jobs, and what it has left undone.
import { AsyncLocalStorage } from "node:async_hooks";
import { AITestError } from "../errors.js";
import type { TestInfo } from "../generated/request.js";
import type { Handle } from "./addon.js";
import { open, respelled, send } from "./bridge.js";
import { Callbacks } from "./job.js";

export const current = new AsyncLocalStorage<Attempt>();

export class Attempt {
  readonly started = performance.now();
  readonly closing = new AbortController();
  /** Each of these fails a test that would otherwise pass. */
  readonly slips = new Set<Error>();
  readonly #weakChecks = new Set<string>();
  checksMade = 0;
  /** A test that never asks for its lab is no agent test. */
  opened: Handle | undefined;

  constructor(
    readonly settings: Handle,
    readonly test: TestInfo,
  ) {}

  get lab(): Handle {
    this.closing.signal.throwIfAborted();
    this.opened ??= open({ open_lab: { settings: this.settings, test: this.test } });
    return this.opened;
  }

  callbacks(): Callbacks {
    return new Callbacks(this.test.file ?? "");
  }

  /** Fails the test with `message`, at the caller's line, unless the returned function is called. */
  owe(message: string): () => void {
    const slip = new AITestError("slip", message);
    this.slips.add(slip);
    return () => this.slips.delete(slip);
  }

  noteWeak(checks: string[]): void {
    for (const check of checks) this.#weakChecks.add(check);
  }

  /** Gives `value`. It is a weak check unless the test reads a key of it that `isEnough`. */
  toBeRead<T extends object>(value: T, isEnough: RegExp, message: string): T {
    this.#weakChecks.add(message);
    return new Proxy(value, {
      get: (target, key) => {
        if (key in target && isEnough.test(String(key))) this.#weakChecks.delete(message);
        return Reflect.get(target, key);
      },
    });
  }

  /** Throws if a test whose body has returned has still proved nothing. */
  verify(): void {
    for (const slip of this.slips) throw slip;
    if (!this.opened) return;
    const { problems, weak_checks } = send("findings", {
      verify: { lab: this.opened, weak_checks: [...this.#weakChecks] },
    });
    for (const check of weak_checks) console.warn(`aitest: weak check: ${respelled(check)}`);
    if (problems.length > 0) throw new AITestError("unmet", respelled(problems.join("\n")));
  }
}
