// Functions as tools.
import type { Callbacks } from "./engine/job.js";
import { AITestError, isAssertion, requireKnown } from "./errors.js";
import type * as wire from "./generated/request.js";

type Validated<T> =
  | { value: T; issues?: undefined }
  | { issues: readonly { message: string; path?: readonly unknown[] }[] };

/** A schema of any library that follows Standard Schema, such as zod. */
export interface StandardSchema<T> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Validated<T> | Promise<Validated<T>>;
    readonly jsonSchema?: {
      readonly input: (options: { target: "draft-2020-12" }) => Record<string, unknown>;
    };
  };
}

export interface ToolOptions<T> {
  name: string;
  description: string;
  /** A JSON Schema, or a Standard Schema, which also validates. The default takes no arguments. */
  parameters?: StandardSchema<T> | { type: "object"; [keyword: string]: unknown };
  /** Whether a policy for writes lets it pass. */
  readOnly?: boolean;
  /** What it throws is the tool's error. `signal` aborts once nobody waits for it. */
  run: (args: T, signal: AbortSignal) => unknown;
}

/** An image, for a tool to give or for a judge to see. */
export class Image {
  readonly base64: string;

  constructor(
    data: Uint8Array,
    readonly mediaType = "image/png",
  ) {
    this.base64 = Buffer.from(data).toString("base64");
  }

  /** @internal */
  spec(): wire.Image {
    return { media_type: this.mediaType, base64: this.base64 };
  }
}

/** @internal A failed assertion or a harness error is the test's, and is not shown to the model. */
export async function toolResult(run: () => unknown): Promise<wire.ToolResultSpec> {
  try {
    const value = await run();
    const parts = [value].flat();
    const images = parts.filter((part) => part instanceof Image).map((image) => image.spec());
    return images.length > 0
      ? { images, captions: parts.filter((part) => !(part instanceof Image)) }
      : { value };
  } catch (error) {
    if (error instanceof AITestError || isAssertion(error)) throw error;
    return { error: error instanceof Error ? error.message : String(error) };
  }
}

async function validated<T>(schema: StandardSchema<T>, given: unknown): Promise<T> {
  const outcome = await schema["~standard"].validate(given);
  if (!outcome.issues) return outcome.value;
  const place = (path: readonly unknown[] = []): string =>
    path.map((part) => Object(part).key ?? part).join(".");
  throw new Error(
    outcome.issues
      .map((issue) => `${place(issue.path) || "arguments"}: ${issue.message}`)
      .join("; "),
  );
}

function jsonSchemaOf(schema: StandardSchema<unknown>, name: string): Record<string, unknown> {
  const converter = schema["~standard"].jsonSchema;
  if (!converter) {
    const advice = "Wrap it in its library's converter, such as valibot's toStandardJsonSchema.";
    throw new AITestError(
      "config",
      `the parameters of ${name} cannot be shown as JSON Schema. ${advice}`,
    );
  }
  const { $schema: _, ...shown } = converter.input({ target: "draft-2020-12" });
  return shown;
}

/** What `tool` gives. */
export class Tool {
  constructor(/** @internal */ readonly spec: (callbacks: Callbacks) => wire.FunctionSpec) {}
}

/** Makes a function a tool. */
export function tool<T = Record<string, unknown>>(options: ToolOptions<T>): Tool {
  const {
    name,
    description,
    parameters = { type: "object", properties: {} },
    readOnly,
    run,
  } = requireKnown(options, "tool", "name, description, parameters, readOnly, run");
  if (typeof run !== "function")
    throw new AITestError("config", `the tool ${name} needs a function as its run`);
  const standard = "~standard" in parameters ? (parameters as StandardSchema<T>) : undefined;
  const input_schema = standard ? jsonSchemaOf(standard, name) : parameters;
  const respond = (given: unknown, signal: AbortSignal): Promise<wire.ToolResultSpec> =>
    toolResult(async () => run(standard ? await validated(standard, given) : (given as T), signal));
  return new Tool((callbacks) => ({
    name,
    description,
    input_schema,
    read_only: readOnly,
    function: callbacks.add("arguments", respond),
  }));
}
