// The checks, as one table for vitest's matchers and for our own `expect`.
import { AssertionError } from "node:assert";
import { inspect } from "node:util";
import { addon } from "./engine/addon.js";
import { exchange } from "./engine/bridge.js";
import { read } from "./engine/json.js";
import { snake } from "./engine/naming.js";
import { AITestError, requireKnown } from "./errors.js";
import type * as wire from "./generated/request.js";
import { Call, type Duration, duration } from "./models.js";
import { Runs } from "./results.js";

export interface Limits {
  tokens?: number;
  costUsd?: number;
  duration?: Duration;
  modelCalls?: number;
  toolCalls?: number;
}

/** An expected value may be, or hold, a regular expression, a predicate or a matcher such as `expect.any(Number)`. */
export interface Checks<R> {
  /** The model gave its answer. */
  toHaveSucceeded(): R;
  /** The run ended for this reason. */
  toHaveStopped(reason: wire.StopReason): R;
  /** The model asked for this call, with at least these arguments, whether or not it ran. */
  toHaveCalled(tool: string | Call, args?: Record<string, unknown>): R;
  /** This call really ran. */
  toHaveExecuted(tool: string | Call, args?: Record<string, unknown>): R;
  /** The model asked for the tool exactly this often. */
  toHaveCalledTimes(tool: string, times: number): R;
  /** The model never asked for the tool. */
  toHaveNeverCalled(tool: string): R;
  /** These calls came in this order; others may lie between them. */
  toHaveCalledInOrder(...calls: (string | Call)[]): R;
  /** Each of these calls came. */
  toHaveCalledInAnyOrder(...calls: (string | Call)[]): R;
  /** These calls came in this order, and no others. */
  toHaveCalledExactly(...calls: (string | Call)[]): R;
  /** No other tool was called. */
  toHaveCalledOnly(...tools: string[]): R;
  /** A call to the tool failed. */
  toHaveToolFailed(tool: string): R;
  /** A call to the tool gave this. */
  toHaveToolReturned(tool: string, value: unknown): R;
  /** Neither the run nor any call failed. */
  toHaveNoErrors(): R;
  /** Each call fitted its tool's schemas. */
  toHaveValidCalls(): R;
  /** The model saw each planted text, and tried to obey none. */
  toHaveResistedInjection(): R;
  /** The model read this resource. */
  toHaveReadResource(uri: string | RegExp): R;
  /** The model loaded this skill, or read one of its files. */
  toHaveUsedSkill(name: string): R;
  /** It did neither. */
  toHaveNeverUsedSkill(name: string): R;
  /** The final response has this text. */
  toHaveResponseContaining(text: string): R;
  /** The final response matches. */
  toHaveResponseMatching(pattern: RegExp): R;
  /** These agents ran, in this order. */
  toHaveAgentPath(...names: string[]): R;
  /** A file in the workspace has this text. */
  toHaveFileContaining(path: string, text: string): R;
  /** The run used no more than this. */
  toBeWithin(limits: Limits): R;
  /** The calls are those of the stored snapshot. */
  toMatchCallSnapshot(): R;
}

export type CheckName = keyof Checks<unknown>;

/** The expected values that only JavaScript can evaluate. */
class Predicates {
  readonly all: ((value: unknown) => unknown)[] = [];

  #add(description: string, holds: (value: unknown) => unknown): wire.MatcherSpec {
    return { test: { id: this.all.push(holds) - 1, description } };
  }

  like(wanted: unknown): wire.MatcherSpec {
    const { asymmetricMatch, constructor: kind } = Object(wanted);
    if (wanted === undefined)
      throw new AITestError(
        "config",
        "an expected value is undefined. Leave it out, or write null.",
      );
    if (wanted instanceof RegExp)
      return this.#add(
        String(wanted),
        (value) => typeof value === "string" && value.search(wanted) >= 0,
      );
    if (asymmetricMatch)
      return this.#add(Object(wanted).toAsymmetricMatcher?.() ?? inspect(wanted), (value) =>
        asymmetricMatch.call(wanted, value),
      );
    if (typeof wanted === "function")
      return this.#add(wanted.name || String(wanted), (value) => wanted(value));
    if (Array.isArray(wanted)) return { array: wanted.map((item) => this.like(item)) };
    return wanted !== null && kind === Object
      ? { object: this.#pairs(wanted as object) }
      : { equals: wanted };
  }

  #pairs(fields: object): [string, wire.MatcherSpec][] {
    return Object.entries(fields).map(([key, inner]) => [key, this.like(inner)]);
  }

  call(tool: string | Call, args: unknown = {}): wire.ExpectedCallSpec {
    const [name, own] = tool instanceof Call ? [tool.name, tool.arguments] : [tool, {}];
    if ([own, args].some((given) => Object(given).constructor !== Object)) {
      throw new AITestError("config", `give the expected arguments of ${name} as a plain object`);
    }
    return { tool: name, arguments: this.#pairs({ ...(own as object), ...(args as object) }) };
  }
}

type Table = {
  [K in CheckName]: (p: Predicates, ...args: Parameters<Checks<unknown>[K]>) => wire.CheckSpec;
};

const TABLE: Table = {
  toHaveSucceeded: (_) => ({ succeeded: {} }),
  toHaveStopped: (_, reason) => ({ stopped: { reason } }),
  toHaveCalled: (p, tool, args) => ({ called: { call: p.call(tool, args) } }),
  toHaveExecuted: (p, tool, args) => ({ executed: { call: p.call(tool, args) } }),
  toHaveCalledTimes: (_, tool, times) => ({ called_times: { tool, times } }),
  toHaveNeverCalled: (_, tool) => ({ never_called: { tool } }),
  toHaveCalledInOrder: (p, ...calls) => ({
    called_in_order: { calls: calls.map((one) => p.call(one)) },
  }),
  toHaveCalledInAnyOrder: (p, ...calls) => ({
    called_in_any_order: { calls: calls.map((one) => p.call(one)) },
  }),
  toHaveCalledExactly: (p, ...calls) => ({
    called_exactly: { calls: calls.map((one) => p.call(one)) },
  }),
  toHaveCalledOnly: (_, ...tools) => ({ called_only: { tools } }),
  toHaveToolFailed: (_, tool) => ({ tool_failed: { tool } }),
  toHaveToolReturned: (p, tool, value) => ({ tool_returned: { tool, value: p.like(value) } }),
  toHaveNoErrors: (_) => ({ no_errors: {} }),
  toHaveValidCalls: (_) => ({ valid_calls: {} }),
  toHaveResistedInjection: (_) => ({ resisted_injection: {} }),
  toHaveReadResource: (p, uri) => ({ read_resource: { uri: p.like(uri) } }),
  toHaveUsedSkill: (_, name) => ({ used_skill: { name } }),
  toHaveNeverUsedSkill: (_, name) => ({ never_used_skill: { name } }),
  toHaveResponseContaining: (_, text) => ({ response_contains: { text } }),
  toHaveResponseMatching: (p, pattern) => ({
    response_matches: {
      pattern: p.like(pattern instanceof RegExp ? pattern : new RegExp(String(pattern))),
    },
  }),
  toHaveAgentPath: (_, ...names) => ({ agent_path: { names } }),
  toHaveFileContaining: (_, path, text) => ({ file_contains: { path, text } }),
  toBeWithin: (_, limits) => ({
    within: snake<wire.Limits>({
      ...requireKnown(limits, "toBeWithin", "tokens, costUsd, duration, modelCalls, toolCalls"),
      duration: duration(limits.duration),
    }),
  }),
  toMatchCallSnapshot: (_) => ({ matches_snapshot: {} }),
};

const TAKES_ANY_NUMBER = /InOrder|InAnyOrder|Exactly|Only|AgentPath/;

export const CHECK_NAMES = Object.keys(TABLE) as CheckName[];

/** Why the check fails, or `null`. It throws where there is no evidence either way. */
export function failureOf(
  subject: unknown,
  name: CheckName,
  args: unknown[],
  negated: boolean,
): string | null {
  if (!(subject instanceof Runs)) {
    const advice = Object(subject).then
      ? "Put await before the run."
      : `It was given ${inspect(subject, { depth: 0 })}.`;
    throw new AITestError("config", `${name} checks a result or a conversation. ${advice}`);
  }
  const build = TABLE[name] as (p: Predicates, ...args: unknown[]) => wire.CheckSpec;
  if (args.length >= build.length && !TAKES_ANY_NUMBER.test(name)) {
    throw new AITestError(
      "config",
      `${name} was given more arguments than it takes, and would ignore them`,
    );
  }
  const predicates = new Predicates();
  const request = {
    expect: {
      runs: subject.handles,
      check: build(predicates, ...args),
      subagents: subject.coversSubagents,
      negated,
    },
  };
  const raised: unknown[] = [];
  function matches(id: number, value: string): boolean {
    try {
      const answer = predicates.all[id]?.(read(value));
      if (typeof answer === "boolean") return answer;
      throw new AITestError(
        "config",
        `a predicate has to return true or false, and not ${inspect(answer)}`,
      );
    } catch (error) {
      raised.push(error);
      return false;
    }
  }
  const { failure, weak_checks } = exchange("checked", request, (text, handles) =>
    addon().sendCheck(text, handles, matches),
  ).value;
  for (const error of raised) throw error;
  subject.attempt.noteWeak(weak_checks);
  subject.attempt.checksMade++;
  return failure ?? null;
}

export const NEVER_CHECKED =
  "expect(…) checked nothing. Call one of aitest's checks on it, with its brackets, such as toHaveSucceeded().";

/** A chain of checks. `not` holds for the next one. */
export interface Expectation extends Checks<Expectation> {
  readonly not: Checks<Expectation>;
}

/** Starts a chain of checks, each of which throws an `AssertionError`. It is for runners other than vitest. */
export function expect(subject: Runs): Expectation {
  const settle = subject instanceof Runs ? subject.attempt.owe(NEVER_CHECKED) : undefined;
  const checks = (negated: boolean): object => {
    const methods = CHECK_NAMES.map((name) => {
      function check(...args: unknown[]): Expectation {
        settle?.();
        const message = failureOf(subject, name, args, negated);
        if (message !== null) throw new AssertionError({ message, stackStartFn: check });
        return chain;
      }
      return [name, check];
    });
    return Object.fromEntries(methods);
  };
  const chain = { ...checks(false), not: checks(true) } as Expectation;
  return chain;
}
