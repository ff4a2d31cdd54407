// Prompt files and skills.
import { send } from "./engine/bridge.js";
import { type Camel, camel } from "./engine/naming.js";
import type * as wire from "./generated/response.js";

export type Prompt = Camel<wire.Prompt>;
export type Skill = wire.Skill;

export function loadPrompt(path: string): Prompt {
  return camel(send("prompt", { load_prompt: { path } }));
}

export function loadPrompts(folder: string): Prompt[] {
  return send("prompts", { load_prompts: { path: folder } }).map(camel);
}

/** The system prompts of a folder's files, by their names. */
export function loadSystemPrompts(folder: string): Record<string, string> {
  const prompts = send("prompts", { load_system_prompts: { path: folder } });
  return Object.fromEntries(prompts.map((prompt) => [prompt.name, prompt.system_prompt]));
}

/** `path` is a `SKILL.md`, or its folder. */
export function loadSkill(path: string): Skill {
  return send("skill", { load_skill: { path } });
}
