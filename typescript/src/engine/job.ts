// Work on the engine's threads, which calls back into the test's functions on the test's own thread.
import type { Answer, Request } from "../generated/request.js";
import type { Argument, Event } from "../generated/response.js";
import { addon, type Handle } from "./addon.js";
import { exchange, type Part, send } from "./bridge.js";

type KeyOf<T> = T extends unknown ? keyof T : never;
type Callback = (argument: Argument, signal: AbortSignal) => unknown;

/** The functions of one job. Its request names them by number. */
export class Callbacks {
  readonly #all: Callback[] = [];

  /** `fileScope` names the scope of the servers that outlive the test. */
  constructor(readonly fileScope: string) {}

  add<K extends KeyOf<Argument>>(
    kind: K,
    callback: (given: Part<Argument, K>, signal: AbortSignal) => unknown,
  ): number {
    const unwrap: Callback = (argument, signal) =>
      callback((argument as Record<string, unknown>)[kind] as Part<Argument, K>, signal);
    return this.#all.push(unwrap) - 1;
  }

  async call(id: number, argument: Argument, signal: AbortSignal): Promise<unknown> {
    return this.#all[id]?.(argument, signal);
  }
}

export interface Ended<K extends KeyOf<Event>> {
  value: Part<Event, K>;
  handle(place: number): Handle;
}

/** Settles when the job ends with the event `last`, when a callback throws, or at `closing`. */
export async function runJob<K extends KeyOf<Event>>(
  last: K,
  request: Request,
  callbacks: Callbacks,
  closing: AbortSignal,
): Promise<Ended<K>> {
  closing.throwIfAborted();
  const { promise, resolve, reject } = Promise.withResolvers<Ended<K>>();
  const waiting = new Map<number, AbortController>();
  let isOver = false;

  async function answer({
    ticket,
    function: id,
    argument,
  }: Part<Event, "callback">): Promise<void> {
    const controller = new AbortController();
    waiting.set(ticket, controller);
    const value = await callbacks.call(id, argument, controller.signal);
    waiting.delete(ticket);
    send("done", { answer: { job, ticket, value: value as Answer } });
  }

  function takeEvents(): void {
    try {
      while (!isOver) {
        const { value: event, handle } = exchange("event", { next_event: { job } });
        if (!event) return;
        if ("callback" in event) answer(event.callback).catch(reject);
        else if ("abandoned" in event) waiting.get(event.abandoned.ticket)?.abort();
        else resolve({ value: (event as Record<string, unknown>)[last] as Part<Event, K>, handle });
      }
    } catch (error) {
      reject(error);
    }
  }

  const started = exchange("job", request, (text, handles) =>
    addon().sendJob(text, handles, takeEvents),
  );
  const job = started.handle(started.value.job);
  const close = (): void => reject(closing.reason);
  closing.addEventListener("abort", close);
  try {
    return await promise;
  } finally {
    isOver = true;
    closing.removeEventListener("abort", close);
    for (const controller of waiting.values()) controller.abort();
    // This also lets Node exit.
    send("done", { cancel: { job } });
  }
}
