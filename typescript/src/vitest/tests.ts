// Puts each test that is declared with our `test` under the engine's lifecycle.
import { AsyncLocalStorage } from "node:async_hooks";
import {
  aroundEach,
  inject,
  type RunnerTask,
  type RunnerTestCase,
  type RunnerTestFile,
  TestRunner,
} from "vitest";
import type { Handle } from "../engine/addon.js";
import { open, send, sendLater } from "../engine/bridge.js";
import { runTest } from "../engine/lifecycle.js";
import { settingsOf } from "../engine/settings.js";
import { identify } from "../lab.js";
import { namer } from "./shared.js";

type Body = (...args: unknown[]) => unknown;

/** These give a function that declares tests, or a function that gives one. */
const DECLARING = /^(concurrent|sequential|skip|only|todo|fails|each|for|skipIf|runIf)$/;
const EXTENDING = /^(extend|override|scoped)$/;

/** `test.each` does not tell a body which test it is. */
const running = new AsyncLocalStorage<{ task: RunnerTestCase; ended?: Promise<void> }>();
const hooked = new WeakSet<object>();
const files = new WeakMap<RunnerTestFile, { settings: Handle; names: Map<RunnerTask, string> }>();

function testsIn(task: RunnerTask): RunnerTask[] {
  return task.type === "suite" ? task.tasks.flatMap(testsIn) : [task];
}

function openFile(file: RunnerTestFile): { settings: Handle; names: Map<RunnerTask, string> } {
  const unique = namer(file.projectName);
  const opened = {
    settings: open({
      open_settings: { settings: inject("aitest") ?? settingsOf({}, process.cwd(), "vitest") },
    }),
    names: new Map(testsIn(file).map((task) => [task, unique(task.fullTestName ?? task.name)])),
  };
  files.set(file, opened);
  TestRunner.getSuiteHooks(file).afterAll.push(async () => {
    await sendLater("done", { close_scope: { scope: file.filepath } });
  });
  return opened;
}

/** Throws what vitest keeps to itself: its timeout, and the failures of `expect.soft`. */
async function attempt(task: RunnerTestCase, body: () => unknown): Promise<void> {
  const { signal } = task.context;
  signal.throwIfAborted();
  const before = task.result?.errors?.length ?? 0;
  const aborted = new Promise((_, reject) =>
    signal.addEventListener("abort", () => reject(signal.reason)),
  );
  await Promise.race([aborted, (async () => body())()]);
  const soft = task.result?.errors?.splice(before) ?? [];
  if (!task.result || soft.length === 0) return;
  task.result.state = "run";
  const message = soft.map((error) => error.message).join("\n\n");
  throw Object.assign(new Error(message), { name: "AssertionError", stack: soft[0]?.stack });
}

async function conduct(task: RunnerTestCase, body: () => unknown): Promise<void> {
  const { settings, names } = files.get(task.file) ?? openFile(task.file);
  const provided = inject("aitest");
  const test = identify(
    provided?.root ?? process.cwd(),
    task.file.filepath,
    names.get(task) ?? task.name,
  );
  const { record, thrown, status } = await runTest(settings, test, task.meta.aitest ?? {}, () =>
    attempt(task, body),
  );
  if (record && provided)
    Object.assign(task.meta, { aitestRecord: record, aitestHasPassed: !thrown });
  else if (record) send("done", { journal_record: { settings, record } });
  // A skip in one trial does not decide the test.
  if (task.result && status !== "skipped")
    Object.assign(
      task.result,
      { pending: false },
      task.result.state === "skip" && { state: "run" },
    );
  if (!thrown) return;
  if (status === "skipped")
    task.context.skip(Object(thrown.error).note ?? Object(thrown.error).message);
  // Only the agent's failure satisfies test.fails.
  if (record && status !== "failed" && status !== "bad_value") task.fails = false;
  throw thrown.error;
}

function adopted(body: Body): Body {
  const suite = TestRunner.getCurrentSuite().tasks;
  if (!hooked.has(suite)) {
    hooked.add(suite);
    aroundEach(async (run, { task }) => {
      if (running.getStore()?.task === task) return run();
      const state: { task: RunnerTestCase; ended?: Promise<void> } = {
        task: task as RunnerTestCase,
      };
      await running.run(state, run);
      // After a timeout its servers are still ending. vitest has the error.
      await state.ended?.catch(() => {});
    });
  }
  function wrapper(...args: unknown[]): Promise<void> {
    const state = running.getStore();
    if (!state)
      throw new Error("aitest cannot tell which test is running; it needs vitest 5 or later");
    state.ended = conduct(state.task, () => body(...args));
    return state.ended;
  }
  // vitest finds the fixtures that a test needs in its source.
  return Object.assign(wrapper, { toString: () => body.toString() });
}

/** The same function, whichever of `concurrent`, `each`, `extend` and the like it goes through. */
export function adopting<T extends object>(declare: T, owner?: object): T {
  return new Proxy(declare, {
    get(target, key) {
      const value: Body = Reflect.get(target, key) as Body;
      if (EXTENDING.test(String(key)))
        return (...args: unknown[]) => adopting(value.apply(target, args) ?? target);
      return DECLARING.test(String(key)) ? adopting(value, target) : value;
    },
    apply(target, _, args: unknown[]) {
      const isBody = (arg: unknown, place: number): arg is Body =>
        place > 0 && typeof arg === "function" && !Array.isArray(args[0]);
      const given: unknown = Reflect.apply(
        target as Body,
        owner,
        args.map((arg, place) => (isBody(arg, place) ? adopted(arg) : arg)),
      );
      return typeof given === "function" ? adopting(given) : given;
    },
  });
}
