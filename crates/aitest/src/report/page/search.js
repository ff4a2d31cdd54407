// Search: the words that a test's page shows, which tests and trials have the wanted ones, and their marks.

const MOST_MARKS = 200;

/** Those of the address, in lower case. */
let searchWords = [];
let searchPattern = null;

const asPattern = (word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

function setSearch(q = "") {
  searchWords = q.toLowerCase().split(/\s+/).filter(Boolean);
  const escaped = sorted(searchWords, (word) => word.length, -1).map(asPattern);
  searchPattern = searchWords.length > 0 ? new RegExp(`(${escaped.join("|")})`, "i") : null;
}

const hasMatch = (...texts) => searchPattern != null && nodes(texts).some((text) => searchPattern.test(text));

/** The text, with what was searched for marked. */
function marked(text) {
  const parts = searchPattern ? text.split(searchPattern) : [text];
  const first = parts.slice(0, 2 * MOST_MARKS).map((part, index) => (index % 2 ? h("mark", part) : part));
  return [first, parts.slice(2 * MOST_MARKS).join("")];
}

const checkTexts = (check) => [check.message, typeof check.details?.reasoning === "string" && check.details.reasoning];

/** What a call shows only once it is opened. */
const callTexts = (call) => [argumentsOf(call), call.error != null && callOutcome(call), call.result, structuredResult(call), call.shown, call.schema_errors, call.output_errors];

/** What only the conversation of a run shows. */
const inheritedTexts = (run) => [report.texts[run.system_prompt], run.history.map((message) => message.text)];

function stepTexts(step) {
  if (step.run) return runTexts(step.run);
  if (step.call) return [signature(step.call, Infinity), callTexts(step.call)];
  return [step.text, step.error, step.thinking, step.commentary, step.reasoning, step.message, step.url, step.answer && asJson(step.answer)];
}

const runTexts = (run) => [run.agent, run.model, run.error, run.checks.map(checkTexts), run.timeline.map(stepTexts), inheritedTexts(run), run.files_changed, run.program?.stdout, run.program?.stderr];

const asOneText = (texts) => nodes(texts).join("\n").toLowerCase();
const searchIndex = new WeakMap();

/** The text of the test as a whole, and that of each trial. A test with no trials counts as one. */
function indexOf(test) {
  if (!searchIndex.has(test)) {
    const detail = test.detail && JSON.parse(test.detail);
    const ofTrial = ({ error, runs, verdicts }) => asOneText([error, runs.map(runTexts), verdicts.map(checkTexts)]);
    const own = asOneText([test.name, test.docstring, test.session, agentNames(test), shownError(test, detail)]);
    searchIndex.set(test, { own, trials: detail ? attemptsOf(detail).map(ofTrial) : [] });
  }
  return searchIndex.get(test);
}

function isFound(test) {
  if (!searchWords.length) return true;
  const { own, trials } = indexOf(test);
  return searchWords.every((word) => own.includes(word) || trials.some((text) => text.includes(word)));
}

/** The places of the trials that have the most of the wanted words. Whole words beat parts: 200 is in 2000. */
function trialsFound(test) {
  if (!searchWords.length) return [];
  const alone = searchWords.map((word) => new RegExp(`(?<!\\w)${asPattern(word)}(?!\\w)`));
  const counts = indexOf(test).trials.map((text) => searchWords.filter((word) => text.includes(word)).length + alone.filter((pattern) => pattern.test(text)).length / (alone.length + 1));
  const most = counts.reduce((a, b) => Math.max(a, b), 1);
  return counts.flatMap((count, place) => (count === most ? [place] : []));
}
