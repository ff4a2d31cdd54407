// Loads the engine.
import { createRequire } from "node:module";

/** Something that lives in the engine for as long as this is held. */
export class Handle {
  constructor(readonly external: object) {}
}

export interface Reply {
  text: string;
  handles: object[];
}

interface Addon {
  send(request: string, handles: object[]): Reply;
  sendCheck(
    request: string,
    handles: object[],
    matches: (id: number, value: string) => boolean,
  ): Reply;
  sendJob(request: string, handles: object[], wake: () => void): Reply;
  sendLater(request: string, handles: object[]): Promise<Reply>;
  main(words: string[]): number;
}

let loaded: Addon | undefined;

export function addon(): Addon {
  const system = `${process.platform}-${process.arch}`;
  try {
    loaded ??= createRequire(import.meta.url)(`../../addon/${system}.node`) as Addon;
  } catch (cause) {
    const advice = "Install a tarball that was packed on this kind of system.";
    throw new Error(`aitest cannot load its engine for ${system}. ${advice}`, { cause });
  }
  return loaded;
}
