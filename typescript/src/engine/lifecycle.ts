// Runs a test's body, once or for each trial, and has the engine decide its outcome.
import { inspect } from "node:util";
import { AITestError, isAssertion, requireKnown } from "../errors.js";
import type { PhaseStatus, TestInfo, TestReport } from "../generated/request.js";
import type { Handle } from "./addon.js";
import { Attempt, current } from "./attempt.js";
import { open, respelled, send, sendLater } from "./bridge.js";
import { snake } from "./naming.js";

const PROGRESS_SECONDS = 5;

/** The options of one test. */
export interface TestOptions {
  /** How often the test is run, as one test with one verdict. */
  trials?: number;
  /** The share of the trials that must pass. The default is 1. */
  minPassRate?: number;
  /** The time limit of each run. */
  timeoutMs?: number;
  /** The most replies in each run. */
  maxTurns?: number;
  /** Whether a provider's rate limit skips the test instead of failing it. */
  skipOnRateLimit?: boolean;
  /** Excuses a failed check, and nothing else. Reports still count the test as failed. */
  knownFailure?: string;
  /** Regular expressions and JSON paths for the values that change from run to run. */
  volatile?: string[];
  /** JSON paths of the lists in tools' results whose order means nothing. */
  unordered?: string[];
}

export type Thrown = { error: unknown } | undefined;

export interface Ending {
  /** Absent for a test that used no agent. */
  record?: string;
  thrown: Thrown;
  status: PhaseStatus;
}

function statusOf(error: unknown): PhaseStatus {
  if (error instanceof AITestError) {
    const statuses: Partial<Record<string, PhaseStatus>> = {
      skipped: "skipped",
      unmet: "failed",
      slip: "broken",
    };
    return statuses[error.kind] ?? "harness_error";
  }
  if (Object(error).code === "VITEST_PENDING") return "skipped";
  if (isAssertion(error)) return "failed";
  const isBadValue =
    error instanceof SyntaxError ||
    (error instanceof TypeError && /undefined|null/.test(error.message));
  return isBadValue ? "bad_value" : "broken";
}

function reportOf(thrown: Thrown, duration_ms: number): TestReport {
  const status = thrown ? statusOf(thrown.error) : "passed";
  const message = thrown && String(Object(thrown.error).message ?? thrown.error);
  return { phases: [{ name: "call", status, message, duration_ms }] };
}

function warn(lines: (string | null)[]): void {
  for (const line of lines) if (line) console.warn(`aitest: ${respelled(line)}`);
}

/** Ends the attempt's servers. `thrown` is what its body threw. */
export async function close(
  attempt: Attempt,
  given: Thrown,
): Promise<Ending & { rerun?: boolean }> {
  let thrown = given;
  try {
    if (!thrown) attempt.verify();
  } catch (error) {
    thrown = { error };
  }
  attempt.closing.abort(
    new AITestError("other", `${attempt.test.name} has ended, and its servers with it.`),
  );
  const status = thrown ? statusOf(thrown.error) : "passed";
  const lab = attempt.opened;
  if (!lab) {
    if (thrown?.error instanceof Error && status !== "skipped") scrub(thrown.error);
    return { thrown, status };
  }

  const report = reportOf(thrown, performance.now() - attempt.started);
  const excuse = thrown && send("failure", { excuse: { lab, report } });
  if (thrown?.error instanceof Error && status !== "skipped") annotate(thrown.error, lab);
  const request = { close_lab: { lab, report } };
  const closed = send("flag", { is_busy: { lab } })
    ? await sendLater("closed", request)
    : send("closed", request);
  warn(closed.warnings);
  if (excuse && !attempt.test.trial)
    return { ...closed, status: "passed", thrown: excused(excuse) };
  return { ...closed, thrown, status };
}

function excused(reason: string): undefined {
  console.warn(`aitest: known failure: ${reason}`);
}

/** Adds the transcripts that its message lacks. */
function annotate(error: Error, lab: Handle): void {
  const transcripts = send("text", { explain: { lab, shown: error.message } });
  Reflect.set(error, "message", `${error.message}\n\n${transcripts}`.trimEnd());
  scrub(error);
}

/** Takes known secrets out of all that a runner prints of it. */
function scrub(error: Error): void {
  for (const key of ["message", "stack", "actual", "expected"]) {
    const value: unknown = Reflect.get(error, key);
    const text =
      typeof value === "string"
        ? value
        : inspect(value, { depth: 20, maxStringLength: null, maxArrayLength: null });
    const [clean] = send("texts", { scrub_report: { texts: [text] } });
    if (clean !== text) Reflect.set(error, key, clean);
  }
}

async function attemptOnce(
  settings: Handle,
  test: TestInfo,
  body: (attempt: Attempt) => unknown,
): Promise<Ending & { lab?: Handle }> {
  const attempt = new Attempt(settings, test);
  let thrown: Thrown;
  try {
    await current.run(attempt, body, attempt);
  } catch (error) {
    thrown = { error };
  }
  const ending = await close(attempt, thrown);
  return ending.rerun ? attemptOnce(settings, test, body) : { ...ending, lab: attempt.opened };
}

export async function runTest(
  settings: Handle,
  which: TestInfo,
  options: TestOptions,
  body: (attempt: Attempt) => unknown,
): Promise<Ending> {
  const {
    trials: asked,
    minPassRate: min_pass_rate,
    ...rest
  } = requireKnown(
    options,
    "a test",
    "trials, minPassRate, timeoutMs, maxTurns, skipOnRateLimit, knownFailure, volatile, unordered",
  );
  const test = { ...snake<TestInfo>(rest), ...which, can_rerun: true };
  const { id = "", name = "" } = test;
  if (send("texts", { planned_tests: { settings, ids: [id] } }).length === 0) {
    return {
      status: "skipped",
      thrown: { error: new AITestError("skipped", "it is not in this round of the experiment") },
    };
  }
  const trials = send("number", {
    count_trials: { settings, trials: asked, min_pass_rate, in_session: false },
  });
  if (trials === 1) return attemptOnce(settings, test, body);

  let series: Handle | undefined;
  for (let trial = 1; trial <= trials; trial++) {
    const ending = await attemptOnce(settings, { ...test, trial }, body);
    if (!ending.record && !series) return ending;
    series ??= open({
      open_series: {
        settings,
        id,
        test: name,
        trials,
        min_pass_rate,
        progress_seconds: PROGRESS_SECONDS,
      },
    });
    const record =
      ending.record ??
      send("text", { record_without_lab: { id, report: reportOf(ending.thrown, 0) } });
    warn([send("progress", { add_trial: { series, record, lab: ending.lab } })]);
  }
  const verdict = send("series_verdict", {
    finish_series: { series: series as Handle, every_trial: false },
  });
  const { record, outcome, known_failure, message } = verdict;
  warn(verdict.warnings);
  if (outcome === "passed" || known_failure) {
    return { record, status: "passed", thrown: known_failure ? excused(known_failure) : undefined };
  }
  const kinds = {
    skipped: "skipped",
    failed: "unmet",
    error: "other",
    interrupted: "other",
  } as const;
  const error = new AITestError(kinds[outcome], respelled(message));
  return { record, status: statusOf(error), thrown: { error } };
}
