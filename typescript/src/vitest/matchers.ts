// The checks as vitest's matchers.
import { type ExpectStatic, expect as original } from "vitest";
import { CHECK_NAMES, type Checks, failureOf, NEVER_CHECKED } from "../checks.js";
import { AITestError } from "../errors.js";
import { Runs } from "../results.js";

declare module "vitest" {
  interface Matchers<R extends void | Promise<void> = void | Promise<void>, T = unknown>
    extends Checks<R> {}
}

/** These hold for any result, whatever the agent did. */
const VACUOUS = new Set<string | symbol>(["toBeTruthy", "toBeDefined"]);

for (const name of CHECK_NAMES) {
  original.extend({
    [name](subject: unknown, ...args: unknown[]) {
      const isNegated = Boolean(this.isNot);
      try {
        const failure = failureOf(subject, name, args, isNegated);
        return { pass: (failure === null) !== isNegated, message: () => failure ?? "" };
      } catch (error) {
        // Our own frames would crowd the test's line out of the stack.
        if (error instanceof AITestError) Error.captureStackTrace(error);
        throw error;
      }
    },
  });
}

/** Calls `settle` once a matcher is called, after any `not`. */
function watched<T extends object>(assertion: T, settle: () => void): T {
  return new Proxy(assertion, {
    get(target, key) {
      const value: unknown = Reflect.get(target, key);
      if (typeof value !== "function")
        return value instanceof Object ? watched(value, settle) : value;
      return (...args: unknown[]) => {
        if (!VACUOUS.has(key)) settle();
        return value.apply(target, args);
      };
    },
  });
}

/** vitest's own, but that a result which it is given has to be checked. */
export const expect: ExpectStatic = new Proxy(original, {
  apply(target, _, [subject, message]) {
    const assertion = target(subject, message);
    return subject instanceof Runs
      ? watched(assertion, subject.attempt.owe(NEVER_CHECKED))
      : assertion;
  },
});
