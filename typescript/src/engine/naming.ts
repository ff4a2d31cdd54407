// The engine's keys are in snake case, and ours in camel case. Only an object's own keys change.
type CamelKey<K> = K extends `${infer A}_${infer B}` ? `${A}${Capitalize<CamelKey<B>>}` : K;

export type Camel<T> = { [K in keyof T as CamelKey<K>]: T[K] };

function renamed(given: object, rename: (key: string) => string): unknown {
  return Object.fromEntries(Object.entries(given).map(([key, value]) => [rename(key), value]));
}

export function camel<T extends object>(given: T): Camel<T> {
  return renamed(given, (key) =>
    key.replace(/_(\w)/g, (_, letter) => letter.toUpperCase()),
  ) as Camel<T>;
}

/** A key that `T` lacks is passed on too, for the engine to refuse. */
export function snake<T extends object>(given: Camel<T>): T {
  return renamed(given, (key) =>
    key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
  ) as T;
}
