// What vitest's main process and its workers tell each other.
import type { TestOptions } from "../engine/lifecycle.js";
import type { Settings } from "../generated/request.js";

declare module "vitest" {
  interface TaskMeta {
    /** aitest's options for this test. */
    aitest?: TestOptions;
    /** The test's record, on its way to the reports. */
    aitestRecord?: string;
    aitestHasPassed?: boolean;
  }

  interface ProvidedContext {
    aitest: Settings | undefined;
  }
}

/** Tells apart the tests of one file that have the same name, which would share a cassette. */
export function namer(project: string | undefined): (name: string) => string {
  const counts = new Map<string, number>();
  return (name) => {
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    return name + (count > 1 ? ` (${count})` : "") + (project ? ` [${project}]` : "");
  };
}
