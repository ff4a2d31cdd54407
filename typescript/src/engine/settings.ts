// A suite's options, and how this front end describes itself to the engine.
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Settings } from "../generated/request.js";
import { snake } from "./naming.js";

/** The options of a whole suite. Each `AITEST_*` variable wins over its option. */
export interface SuiteOptions {
  /** The model of a provider that names none. */
  model?: string;
  /** The model that judges, and that plays a simulated user. */
  judgeModel?: string;
  /** The model that judges images. */
  visionModel?: string;
  /** Whether models are asked, or cassettes replayed. The default is `live`. */
  mode?: "live" | "record" | "replay" | "auto" | "refresh";
  /** What a replay does when only what the model is offered has changed. */
  drift?: "fail" | "warn";
  /** The cassettes' folder, in place of `cassettes/` beside each test file. */
  cassettes?: string;
  /** A variant's file, whose wording every agent is shown. */
  variant?: string;
  /** The time limit of each run. */
  timeoutMs?: number;
  /** The most replies in each run. */
  maxTurns?: number;
  /** The dollars that the whole suite may spend. */
  maxCost?: number;
  /** How often each agent test runs, unless it names a number itself. */
  trials?: number;
  /** Prints each step as it happens. */
  verbose?: boolean;
  /** Checks the agents and starts their servers, and asks no model. */
  dryRun?: boolean;
  /** Fails a test that has a weak check. */
  strict?: boolean;
  /** Rewrites the snapshots of calls. */
  updateSnapshots?: boolean;
  /** Which tests' conversations to keep in `.aitest/`. */
  saveConversations?: "failed" | "always";
}

export function settingsOf(
  options: SuiteOptions,
  root: string,
  runner: "vitest" | "node",
): Settings {
  const isVitest = runner === "vitest";
  return {
    ...snake<Settings>(options),
    root,
    reads_environment: true,
    // So that the project's own programs are found without npx.
    program_dirs: [join(root, "node_modules", ".bin"), dirname(process.execPath)],
    own_command: [process.execPath, fileURLToPath(new URL("../program.js", import.meta.url))],
    front_end: {
      name: "aitest",
      command: isVitest ? "{options} npx vitest run {test}" : "{options} node --test {test}",
      selector: isVitest ? "{file} -t {pattern}" : "{file}",
      marker: isVitest ? "{ meta: { aitest: { {options} } } }" : "{ {options} }",
      marker_option: "{name}: {value}",
      lacks_raw_strings: true,
      options: {
        record: "AITEST_MODE=record",
        refresh: "AITEST_MODE=refresh",
        no_drift: "AITEST_DRIFT=fail",
        update_snapshots: "AITEST_UPDATE_SNAPSHOTS=1",
      },
    },
  };
}
