// Gathers the tests' records in vitest's main process, and has the engine publish them.
import { randomUUID } from "node:crypto";
import type { Reporter, TestCase, TestModule, TestRunEndReason, Vitest } from "vitest/node";
import type { Handle } from "../engine/addon.js";
import { open, respelled, send, sendLater } from "../engine/bridge.js";
import type { ReportOptions, Settings } from "../generated/request.js";
import { namer } from "./shared.js";

function namesIn(module: TestModule): string[] {
  const unique = namer(module.project.name);
  return Array.from(module.children.allTests(), (test) => unique(test.fullName));
}

export class SuiteReporter implements Reporter {
  #settings: Settings;
  #suite: Handle | undefined;

  constructor(
    readonly vitest: Vitest,
    settings: Settings,
    readonly reports: ReportOptions,
  ) {
    this.#settings = settings;
  }

  /** In watch mode each run is a suite of its own. */
  onTestRunStart(): void {
    this.#settings = {
      ...this.#settings,
      suite_id: process.env.AITEST_RUN_ID ?? randomUUID(),
      started_ms: Date.now(),
    };
    this.#suite = undefined;
    this.vitest.provide("aitest", this.#settings);
    send("done", { outdate_reports: { reports: this.reports } });
  }

  #opened(): Handle {
    this.#suite ??= open({ open_suite: { settings: this.#settings, reports: this.reports } });
    return this.#suite;
  }

  onTestCaseResult(test: TestCase): void {
    const meta = test.meta();
    if (meta.aitestRecord === undefined) return;
    const [error] = test.result().errors ?? [];
    // A hook or a fixture may fail after the record was made.
    const report = {
      phases: error
        ? [{ name: "teardown", status: "broken", message: error.message, duration_ms: 0 } as const]
        : [],
    };
    const record =
      error && meta.aitestHasPassed
        ? send("text", { add_teardown: { record: meta.aitestRecord, report } })
        : meta.aitestRecord;
    send("done", { add_record: { suite: this.#opened(), record } });
    // Other reporters would print it.
    meta.aitestRecord = undefined;
  }

  async onTestRunEnd(
    modules: readonly TestModule[],
    errors: readonly unknown[],
    reason: TestRunEndReason,
  ): Promise<void> {
    const isBroken = errors.length > 0 || modules.some((module) => module.errors().length > 0);
    const whole = modules.filter((module) => module.children.allTests("skipped").next().done);
    const request = {
      suite: this.#opened(),
      whole_files: whole.map((module) => module.moduleId),
      // The tests of a project that did not run would lose their cassettes.
      collection: modules.some((module) => module.project.name)
        ? null
        : {
            tests: Object.fromEntries(modules.map((module) => [module.moduleId, namesIn(module)])),
            folders: [],
          },
      cut_short: reason === "interrupted" || isBroken,
    };
    const published = await sendLater("published", { finish_suite: request });
    for (const line of published.lines) this.vitest.logger.log(respelled(line));
    for (const line of published.errors) this.vitest.logger.error(`aitest: ${respelled(line)}`);
    if (published.errors.length > 0) process.exitCode = 1;
  }
}
