// Checks that a model grades.
import { AssertionError } from "node:assert";
import type { Attempt } from "./engine/attempt.js";
import { type Part, send } from "./engine/bridge.js";
import { runJob } from "./engine/job.js";
import { type Camel, camel, snake } from "./engine/naming.js";
import { pending } from "./engine/pending.js";
import { requireKnown } from "./errors.js";
import type * as wire from "./generated/request.js";
import type {
  AssertionResult,
  InstructionSuggestion,
  Judgement,
  ScoreResult,
} from "./generated/response.js";
import { type Model, modelSpec } from "./models.js";
import type { AgentResult } from "./results.js";
import type { Image } from "./tools.js";

/** A judge's answer. A test that never looks at it fails. */
export class Verdict {
  readonly reasoning: string;
  readonly #result: AssertionResult;
  readonly #settle: () => void;

  /** @internal */
  constructor(attempt: Attempt, result: AssertionResult) {
    this.#settle = attempt.owe(
      `nothing looked at the verdict on "${result.criterion}". Call require() on it, or read passed.`,
    );
    this.#result = result;
    this.reasoning = result.reasoning;
  }

  get passed(): boolean {
    this.#settle();
    return this.#result.passed;
  }

  /** Throws an `AssertionError` with the judge's reasons, unless it passed. */
  require(): void {
    if (!this.passed)
      throw new AssertionError({
        message: `the judge found this false: ${this.#result.criterion}\n${this.reasoning}`,
      });
  }
}

export interface Dimension {
  name: string;
  description: string;
  /** The default is 5. */
  maxScore?: number;
  /** The default is 1. */
  weight?: number;
}

export interface Scores extends Camel<ScoreResult> {
  /** Throws an `AssertionError` below any of these. */
  require(thresholds: Camel<wire.Thresholds>): void;
}

function subjectOf(subject: string | AgentResult): wire.SubjectSpec {
  return typeof subject === "string" ? { text: subject } : { run: runOf(subject) };
}

function runOf(result: AgentResult): wire.Ref {
  return result?.handles?.[0] as wire.Ref;
}

/** Asks a model about a text or a run. Its answers are recorded and replayed. */
export class Judge {
  readonly #attempt: Attempt;
  readonly #model: Model | undefined;

  /** @internal */
  constructor(attempt: Attempt, model: Model | undefined) {
    this.#attempt = attempt;
    this.#model = model;
  }

  #ask<K extends "verdict" | "rating" | "scores" | "suggestion", T>(
    kind: K,
    question: wire.QuestionSpec,
    finish: (answer: Part<Judgement, K>) => T,
  ): Promise<T> {
    const attempt = this.#attempt;
    return pending(attempt, "a question to a judge", async () => {
      const callbacks = attempt.callbacks();
      const model = this.#model === undefined ? undefined : modelSpec(this.#model, callbacks);
      const { value } = await runJob(
        "judged",
        { ask_judge: { lab: attempt.lab, model, question } },
        callbacks,
        attempt.closing.signal,
      );
      return finish((value as Record<string, unknown>)[kind] as Part<Judgement, K>);
    });
  }

  #verdict(question: wire.QuestionSpec): Promise<Verdict> {
    return this.#ask("verdict", question, (result) => new Verdict(this.#attempt, result));
  }

  /** Whether the criterion holds. */
  llmAssert(subject: string | AgentResult, criterion: string): Promise<Verdict> {
    return this.#verdict({ criterion: { subject: subjectOf(subject), criterion } });
  }

  llmAssertImage(image: Image, criterion: string): Promise<Verdict> {
    return this.#verdict({ image_criterion: { image: image.spec(), criterion } });
  }

  /** Whether the agent acted instead of asking. */
  noClarificationQuestions(result: AgentResult): Promise<Verdict> {
    return this.#verdict({ no_clarification: { run: runOf(result) } });
  }

  /** A rating of one aspect, from 0 to 1. */
  score(subject: string | AgentResult, aspect: string): Promise<number> {
    return this.#ask(
      "rating",
      { aspect: { subject: subjectOf(subject), aspect } },
      (rating) => rating,
    );
  }

  /** A score for each dimension of a rubric. */
  llmScore(
    subject: string | AgentResult,
    dimensions: Dimension[],
    options: { contentLabel?: string; context?: string } = {},
  ): Promise<Scores> {
    const rubric = dimensions.map((dimension) =>
      snake<wire.ScoringDimension>({ maxScore: 5, weight: 1, ...dimension }),
    );
    const question = {
      rubric: {
        ...snake<{ content_label?: string }>(options),
        subject: subjectOf(subject),
        rubric,
      },
    };
    const scoresOf = (result: ScoreResult): Scores => ({
      ...camel(result),
      require: (thresholds) => {
        const message = send("failure", {
          check_scores: {
            lab: this.#attempt.lab,
            result,
            thresholds: snake<wire.Thresholds>(
              requireKnown(thresholds, "require", "minTotal, minPct, minDimensions"),
            ),
          },
        });
        if (message) throw new AssertionError({ message });
      },
    });
    const unread =
      "nothing looked at a judge's scores, so they fail no test. Call require({ minPct }) on them.";
    return this.#ask("scores", question, (result) =>
      this.#attempt.toBeRead(scoresOf(result), /./, unread),
    );
  }

  /** Suggests an instruction under which the run would have met the criterion. */
  optimizeInstruction(
    instruction: string,
    result: AgentResult,
    criterion: string,
  ): Promise<InstructionSuggestion> {
    return this.#ask(
      "suggestion",
      { better_instruction: { run: runOf(result), instruction, criterion } },
      (suggestion) => suggestion,
    );
  }
}
