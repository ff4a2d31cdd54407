import type { ErrorKind } from "./generated/response.js";

/** A failure of the harness or of the test itself, and not of the agent. */
export class AITestError extends Error {
  override name = "AITestError";

  constructor(
    /** What went wrong. `slip` is a run or a check that the test left unfinished. */
    readonly kind: ErrorKind | "slip",
    message: string,
  ) {
    super(message);
  }
}

/** Whether it is a failed check, of `node:assert`, of vitest or of ours. */
export function isAssertion(error: unknown): boolean {
  const { name, constructor: kind } = Object(error);
  return name === "AssertionError" || kind?.name === "JestExtendError";
}

/** Refuses an option that nothing reads. */
export function requireKnown<T extends object>(given: T, owner: string, known: string): T {
  if (Object(given) !== given)
    throw new AITestError("config", `${owner} takes an object of options: ${known}`);
  const unknown = Object.keys(given).find((name) => !known.split(", ").includes(name));
  if (unknown === undefined) return given;
  throw new AITestError("config", `${owner} has no option ${unknown}. Its options are: ${known}`);
}
