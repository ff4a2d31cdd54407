// Sends the engine a request, and reads its response.
import { AITestError } from "../errors.js";
import type { Request } from "../generated/request.js";
import type { Response } from "../generated/response.js";
import { addon, Handle, type Reply } from "./addon.js";
import { read, write } from "./json.js";

type KeyOf<T> = T extends unknown ? keyof T : never;
export type Part<T, K extends KeyOf<T>> = T extends Record<K, infer Value> ? Value : never;
export type Kind = KeyOf<Response>;

export interface Received<K extends Kind> {
  value: Part<Response, K>;
  handle(place: number): Handle;
}

type Carrier<T> = (request: string, handles: object[]) => T;

function carried<T>(request: Request, carry: Carrier<T>): T {
  const handles: object[] = [];
  return carry(write(request, handles), handles);
}

function received<K extends Kind>(kind: K, reply: Reply): Received<K> {
  const response = read(reply.text) as Response;
  if ("error" in response)
    throw new AITestError(response.error.kind, respelled(response.error.message));
  return {
    value: (response as Record<string, unknown>)[kind] as Part<Response, K>,
    handle: (place) => new Handle(reply.handles[place] as object),
  };
}

export function exchange<K extends Kind>(
  kind: K,
  request: Request,
  carry: Carrier<Reply> = addon().send,
): Received<K> {
  return received(kind, carried(request, carry));
}

export function send<K extends Kind>(kind: K, request: Request): Part<Response, K> {
  return exchange(kind, request).value;
}

/** For a request that may wait, as for a server to end. */
export async function sendLater<K extends Kind>(
  kind: K,
  request: Request,
): Promise<Part<Response, K>> {
  return received(kind, await carried(request, addon().sendLater)).value;
}

export function open(request: Request): Handle {
  const { value, handle } = exchange("handle", request);
  return handle(value);
}

/** One of the engine's messages, with the names that TypeScript has for things. */
export function respelled(text: string): string {
  return send("text", { in_typescript: { text } });
}
