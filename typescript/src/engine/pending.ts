// A promise that starts its work when it is awaited, and fails its test if it never is.
import { AITestError } from "../errors.js";
import type { Attempt } from "./attempt.js";

export function pending<T>(attempt: Attempt, what: string, start: () => Promise<T>): Promise<T> {
  const settle = attempt.owe(
    `${what} was never awaited, so nothing was tested. Put await before it.`,
  );
  const caller = new Error();
  let started: Promise<T> | undefined;

  async function run(): Promise<T> {
    try {
      return await start();
    } catch (error) {
      if (error instanceof AITestError)
        error.stack = caller.stack?.replace(/.*/, () => String(error));
      throw error;
    } finally {
      settle();
    }
  }

  function promise(): Promise<T> {
    started ??= run();
    return started;
  }

  return {
    // biome-ignore lint/suspicious/noThenProperty: it has to know whether it is awaited
    then: (fulfilled, rejected) => promise().then(fulfilled, rejected),
    catch: (rejected) => promise().catch(rejected),
    finally: (settled) => promise().finally(settled),
    [Symbol.toStringTag]: "Promise",
  };
}
