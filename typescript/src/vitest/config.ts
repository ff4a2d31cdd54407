import type { Plugin } from "vitest/config";
import { send } from "../engine/bridge.js";
import { snake } from "../engine/naming.js";
import { type SuiteOptions, settingsOf } from "../engine/settings.js";
import { AITestError } from "../errors.js";
import type { ReportOptions } from "../generated/request.js";
import { SuiteReporter } from "./reporter.js";
import "./shared.js";

/** A run has a limit of its own, and vitest's 5 s would cut a live model off. */
const TEST_TIMEOUT_MS = 600_000;

/** What to write and to require at the end of the suite. */
export interface Reports {
  /** The path of the HTML report. */
  html?: string;
  /** The path of the Markdown report. */
  md?: string;
  /** The path of the JSON report. */
  json?: string;
  /** A JSON report to compare with. A regression fails the suite. */
  baseline?: string;
  /** Fails the suite if fewer than this percentage of the tools were called. */
  minToolCoverage?: number;
  /** Has a model write a summary. */
  summary?: boolean;
  summaryModel?: string;
  /** Leaves the transcripts of passing tests out of what that model is given. */
  summaryCompact?: boolean;
  /** Prints the tokens of each test. */
  showTokens?: boolean;
}

export interface PluginOptions extends SuiteOptions {
  reports?: Reports;
}

/** The plugin that gives a suite its options, its summary and its reports. */
export function aitest({
  reports: { minToolCoverage, ...wanted } = {},
  ...options
}: PluginOptions = {}): Plugin {
  const reports = snake<ReportOptions>({ ...wanted, minToolCoverage: minToolCoverage?.toString() });
  return {
    name: "aitest",
    config({ test }) {
      if (
        test?.projects?.some(
          (project) => typeof project === "string" || Object(project).extends === false,
        )
      ) {
        throw new AITestError(
          "config",
          "a project with a configuration of its own does not inherit aitest's plugin. Move the plugin there.",
        );
      }
      return { test: { testTimeout: test?.testTimeout ?? TEST_TIMEOUT_MS } };
    },
    configureVitest({ vitest }) {
      const settings = settingsOf(options, vitest.config.root, "vitest");
      send("done", { check_options: { settings, reports } });
      // An experiment is after the failures.
      if (process.env.AITEST_PLAN) Object.assign(vitest.config, { bail: 0, watch: false });
      if (vitest.config.reporters.some((reporter) => reporter instanceof SuiteReporter)) return;
      vitest.config.reporters.push(new SuiteReporter(vitest, settings, reports));
    },
  };
}

export default aitest;
