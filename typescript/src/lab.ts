// A test under any runner.
import { relative, resolve } from "node:path";
import type { Handle } from "./engine/addon.js";
import { Attempt } from "./engine/attempt.js";
import { open, send } from "./engine/bridge.js";
import { close, type Ending, runTest, type TestOptions } from "./engine/lifecycle.js";
import { snake } from "./engine/naming.js";
import { type SuiteOptions, settingsOf } from "./engine/settings.js";
import type { TestInfo } from "./generated/request.js";
import { AgentRunner } from "./runner.js";

export interface LabOptions extends TestOptions {
  /** The test's name, which is also its cassette's. It has to be unique in its file. */
  name?: string;
  /** The test's file. The default is the one that Node runs. */
  file?: string;
  suite?: SuiteOptions;
}

/** @internal */
export function identify(root: string, file: string, name: string): TestInfo {
  return { id: `${relative(root, file).replaceAll("\\", "/")}::${name}`, name, file };
}

function prepare({
  name = "a test",
  file = process.argv[1] ?? "test",
  suite = {},
  ...options
}: LabOptions): [Handle, TestInfo, TestOptions] {
  const settings = open({ open_settings: { settings: settingsOf(suite, process.cwd(), "node") } });
  return [settings, identify(process.cwd(), resolve(file), name), options];
}

function conclude(settings: Handle, { record, thrown, status }: Ending): void {
  if (record) send("done", { journal_record: { settings, record } });
  if (thrown && status !== "skipped") throw thrown.error;
}

const unfinished = new Set<Attempt>();

function failUnfinished(): void {
  for (const { test } of unfinished)
    console.error(
      `aitest: the lab "${test.name}" was never finished, so nothing was verified or saved. Await its finish().`,
    );
  process.exitCode = 1;
}

/** The agents of one test, for a runner other than vitest. */
export class Lab extends AgentRunner {
  readonly #own: Attempt;

  /** `finish` has to follow. `Lab.test` sees to that, and also takes `trials`. */
  constructor(options: Omit<LabOptions, "trials" | "minPassRate"> = {}) {
    const [settings, test, own] = prepare(options);
    const attempt = new Attempt(settings, { ...snake<TestInfo>(own), ...test });
    super(() => attempt);
    this.#own = attempt;
    if (unfinished.add(attempt).size === 1) process.on("exit", failUnfinished);
  }

  /** Runs `body` as one test, and rejects if that fails. */
  static async test(
    options: string | LabOptions,
    body: (lab: AgentRunner) => unknown,
  ): Promise<void> {
    const [settings, test, own] = prepare(
      typeof options === "string" ? { name: options } : options,
    );
    conclude(
      settings,
      await runTest(settings, test, own, (attempt) => body(new AgentRunner(() => attempt))),
    );
  }

  /** Ends the servers, saves the cassette and journals the test. It rejects with `error`, or if the test has proved nothing. */
  async finish(error?: unknown): Promise<void> {
    if (!unfinished.delete(this.#own)) return;
    if (unfinished.size === 0) process.off("exit", failUnfinished);
    conclude(
      this.#own.settings,
      await close(this.#own, error === undefined || error === null ? undefined : { error }),
    );
  }
}
