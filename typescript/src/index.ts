export {
  Agent,
  type AgentOptions,
  type Decision,
  type Host,
  type HostName,
  type Policy,
  type Variant,
} from "./agent.js";
export { type Checks, type Expectation, expect, type Limits } from "./checks.js";
export type { Conversation, SimulationOptions, User } from "./conversation.js";
export type { TestOptions } from "./engine/lifecycle.js";
export type { SuiteOptions } from "./engine/settings.js";
export { AITestError } from "./errors.js";
export { Fault, type FaultOptions } from "./faults.js";
export type { Dimension, Judge, Scores, Verdict } from "./judge.js";
export { Lab, type LabOptions } from "./lab.js";
export {
  type Call,
  call,
  type Duration,
  type Message,
  type Model,
  Provider,
  type ProviderOptions,
  type Reply,
  Script,
  type ScriptRequest,
  type Steps,
} from "./models.js";
export {
  loadPrompt,
  loadPrompts,
  loadSkill,
  loadSystemPrompts,
  type Prompt,
  type Skill,
} from "./prompts.js";
export type { AgentResult, ToolCall, ToolInfo } from "./results.js";
export type { AgentRunner, Gateway, TrialsOptions } from "./runner.js";
export type { RunOptions } from "./runs.js";
export {
  CLIServer,
  type CLIServerOptions,
  MCPServer,
  type MCPServerOptions,
  type OAuthOptions,
} from "./servers.js";
export { Image, type Tool, type ToolOptions, tool } from "./tools.js";
export type { Trials } from "./trials.js";
