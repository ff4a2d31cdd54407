// JSON that keeps big integers exact, and refuses what JSON.stringify would silently change.
import { AITestError } from "../errors.js";
import { Handle } from "./addon.js";

const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };

export function write(message: unknown, handles: object[]): string {
  return JSON.stringify(message, (key, value: unknown) => {
    if (value instanceof Handle) return handles.push(value.external) - 1;
    if (typeof value === "bigint") return rawJSON(String(value));
    if (typeof value === "string") return value.toWellFormed();
    const isLost =
      typeof value === "function" ||
      typeof value === "symbol" ||
      (typeof value === "number" && !Number.isFinite(value)) ||
      [Map, Set, Promise, RegExp].some((kind) => value instanceof kind);
    if (isLost)
      throw new AITestError("config", `${key}: JSON cannot hold ${String(value)}; give plain data`);
    return value;
  });
}

function exactly(_key: string, value: unknown, context?: { source?: string }): unknown {
  const isRounded = typeof value === "number" && !Number.isSafeInteger(value);
  return isRounded && /^-?\d+$/.test(context?.source ?? "") ? BigInt(context?.source ?? "") : value;
}

export function read(text: string): unknown {
  // A reviver makes parsing several times slower.
  return JSON.parse(text, /[[:,]-?\d{16}|^-?\d{16}/.test(text) ? exactly : undefined);
}
