// Live models and scripted ones.
import { randomInt } from "node:crypto";
import type { Callbacks } from "./engine/job.js";
import { type Camel, camel, snake } from "./engine/naming.js";
import { AITestError } from "./errors.js";
import type * as wire from "./generated/request.js";
import type { RequestView } from "./generated/response.js";
import type { ToolInfo } from "./results.js";

/** Milliseconds, or text such as `"30s"`. */
export type Duration = number | string;

/** @internal A bare number would be seconds to the engine. */
export function duration(given: Duration | undefined): string | undefined {
  return typeof given === "number" ? `${given}ms` : given;
}

/** @internal Random, since the threads of one process share the engine. */
export function newIdentity(): number {
  return randomInt(1, 2 ** 47);
}

export interface ProviderOptions {
  /** Such as `"openai/gpt-6.1-terra"`. The default is the suite's model. */
  model?: string;
  temperature?: number;
  maxTokens?: number;
  /** The most requests in a minute, over all workers. */
  rpm?: number;
  /** The most tokens in a minute, over all workers. */
  tpm?: number;
  /** The default is the provider's usual variable. */
  apiKey?: string;
  apiBase?: string;
  apiVersion?: string;
  awsRegionName?: string;
  /** The limit of one request. */
  timeout?: Duration;
  maxRetries?: number;
  /** Which of OpenAI's formats to speak. */
  api?: "chat" | "responses";
  headers?: Record<string, string>;
  /** Added to each request's JSON. */
  extraBody?: Record<string, unknown>;
}

/** A live model. */
export class Provider {
  // Private, so that printing it shows no key.
  readonly #options: ProviderOptions;

  constructor(options: string | ProviderOptions = {}) {
    this.#options = typeof options === "string" ? { model: options } : { ...options };
    Object.freeze(this);
  }

  /** @internal */
  spec(): wire.ModelSpec {
    return {
      provider: snake<wire.Provider>({
        ...this.#options,
        timeout: duration(this.#options.timeout),
      }),
    };
  }
}

/** A tool call, for a script to make or for a check to look for. */
export class Call {
  readonly arguments: Record<string, unknown> | string;

  constructor(
    readonly name: string,
    given: Record<string, unknown> | string,
  ) {
    this.arguments = given;
  }
}

/** In a script, text is sent as the model's raw arguments, valid JSON or not. */
export function call(tool: string, args: Record<string, unknown> | string = {}): Call {
  return new Call(tool, args);
}

/** One scripted reply in full. */
export interface Reply {
  text?: string;
  calls?: Call[];
  usage?: { prompt?: number; completion?: number };
}

/** A message in the format of OpenAI's Chat Completions. */
export interface Message {
  role: "system" | "user" | "assistant" | "tool";
  content: string | null | unknown[];
  [field: string]: unknown;
}

/** What a script is asked. */
export interface ScriptRequest extends Omit<Camel<RequestView>, "messages" | "tools"> {
  messages: Message[];
  tools: ToolInfo[];
}

export type Answer = string | Call | Call[] | Reply;
export type Respond = (request: ScriptRequest) => Answer | Promise<Answer>;
/** A function in place of the list answers every request. */
export type Steps = (Answer | Respond)[] | Respond;

/** @internal */
export function requestOf(view: RequestView): ScriptRequest {
  return { ...camel(view), messages: view.messages as Message[], tools: view.tools.map(camel) };
}

function replyOf(step: Answer): wire.ReplySpec {
  if (typeof step === "string") return { text: step };
  if (step instanceof Call) return { calls: [step] };
  if (Array.isArray(step)) return { calls: step };
  if (step?.text !== undefined || step?.calls !== undefined) return step;
  throw new AITestError(
    "config",
    "a script's step is text, a call(…), a list of calls, { text, calls }, or a function that gives one of those",
  );
}

/** A model that answers from a list. Its position belongs to the test, so tests can share it. */
export class Script {
  /** @internal */
  readonly identity = newIdentity();
  #routes: [string | null, Steps][];

  constructor(steps: Steps) {
    if (!Array.isArray(steps) && typeof steps !== "function") {
      throw new AITestError(
        "config",
        'a Script takes a list of steps, as in new Script([call("a"), "Done"])',
      );
    }
    this.#routes = [[null, steps]];
  }

  /** Answers each request from the route whose key appears in its system prompt. */
  static bySystemPrompt(routes: Record<string, Steps>): Script {
    const script = new Script([]);
    script.#routes = Object.entries(routes);
    return script;
  }

  /** @internal */
  spec(callbacks: Callbacks): wire.ModelSpec {
    const add = (respond: Respond): number =>
      callbacks.add("request", async (view) => replyOf(await respond(requestOf(view))));
    const stepOf = (step: Answer | Respond): wire.StepSpec =>
      typeof step === "function" ? { function: add(step) } : { reply: replyOf(step) };
    const routes = this.#routes.map(([key, steps]) =>
      typeof steps === "function" ? { key, always: add(steps) } : { key, steps: steps.map(stepOf) },
    );
    return { script: { identity: this.identity, routes } };
  }
}

/** A model's name, a provider or a script. */
export type Model = string | Provider | Script;

/** @internal */
export function modelSpec(model: Model, callbacks: Callbacks): wire.ModelSpec {
  if (model instanceof Script) return model.spec(callbacks);
  if (model instanceof Provider) return model.spec();
  if (typeof model === "string") return new Provider(model).spec();
  throw new AITestError("config", "a provider is a model's name, a Provider or a Script");
}
