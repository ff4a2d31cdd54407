import { test as original, type TestAPI } from "vitest";
import { current } from "../engine/attempt.js";
import { AITestError } from "../errors.js";
import { AgentRunner } from "../runner.js";
import "./shared.js";
import { adopting } from "./tests.js";

export { describe } from "vitest";
export { expect } from "./matchers.js";

/** The runner of whichever test is calling. It is the fixture too; `test.each` passes no fixtures. */
export const aitest: AgentRunner = new AgentRunner(() => {
  const attempt = current.getStore();
  if (attempt) return attempt;
  throw new AITestError(
    "config",
    'aitest works only in the body of a test, not in its hooks or fixtures, and with the `test` of "aitest/vitest"',
  );
});

/** vitest's `test`, with the fixture `aitest`. */
export const test: TestAPI<{ aitest: AgentRunner }> = adopting(
  original.extend<{ aitest: AgentRunner }>({ aitest }),
);

export const it: typeof test = test;
