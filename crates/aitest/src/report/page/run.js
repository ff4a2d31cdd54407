// One run: its checks, timeline and conversation.

const ARGUMENT_CHARS = 200;

function runCard(run, label, open) {
  const stopTone = run.success ? "good" : run.stop_reason === "confirmation_required" ? "plain" : "bad";
  const figures = dotted(counted(run.tokens, "token"), run.cost_usd == null ? "cost unknown" : dollars(run.cost_usd), duration(run.duration_ms));
  const heading = h(
    "span.row",
    h("span.name", dotted(label, h("span", marked(run.agent)))),
    run.model !== run.agent && h("span.note", marked(run.model)),
    badge(run.program && !run.success && run.stop_reason === "done" ? "failed" : words(run.stop_reason), stopTone),
    run.checks.some((check) => !check.passed) && badge("check failed", "bad"),
    sourceBadge(run.source),
    h("span.note.push", figures),
  );
  return fold("card.run", heading, () => runBody(run), open);
}

function runBody(run) {
  const part = (title, ...content) => h("div.rows.tight-rows", h("h3", title), content);
  const { throttles, throttled_ms: waited, rate_limit_hits: hits, retries } = run.rate_limit_stats;
  const judged = run.timeline.filter((step) => step.type === "clarification");
  const figures = [
    throttles + hits + retries > 0 && ["Throttled", throttles ? `${times(throttles)}, ${duration(waited)}` : "0"],
    throttles + hits + retries > 0 && ["429 replies", whole(hits)],
    throttles + hits + retries > 0 && ["Retries", whole(retries)],
    judged.length > 0 && ["Clarifying questions", whole(judged.filter((step) => step.asked).length)],
  ];
  return [
    run.error && alertBox(run.stop_reason === "confirmation_required" ? "plain" : "bad", run.error),
    figures.some(Boolean) && facts(...figures),
    run.checks.length > 0 && part("Checks", checkList(run.checks)),
    part("Timeline", timeline(run)),
    run.files_changed.length > 0 && part("Files changed", block(run.files_changed.join("\n"))),
    run.program && part("Program", programOutput(run.program)),
    part("Sequence", diagram(run)),
    fold("extra", "Conversation", () => pagedList("ol.conversation", conversation(run), PAGE_ROWS, ([role, text]) => stepRow(role, block(text, "prose"))), hasMatch(inheritedTexts(run))),
  ];
}

function programOutput({ exit_code: code, stdout, stderr }) {
  const stream = (title, text) => text !== "" && fold("extra", title, () => block(text), hasMatch(text));
  return [facts(["Exit status", code == null ? "ended by aitest" : String(code)]), stream("Standard output", stdout), stream("Standard error", stderr)];
}

function checkList(checks) {
  const draw = ({ passed, message, type, details }) => {
    // A message quotes only the start of a long reason.
    const squeezed = (text) => text.replace(/\s+/g, "");
    const unsaid = typeof details?.reasoning === "string" && !squeezed(message).includes(squeezed(details.reasoning));
    return h("li.finding", mark(passed ? "passed" : "failed"), h("div", block(message || type, "bare"), unsaid && fold("extra", "The judge's reasons", () => block(details.reasoning, "prose"), hasMatch(details.reasoning))));
  };
  return pagedList("ul.checks", checks, PAGE_ROWS, draw);
}

const stepRow = (who, ...content) => h("li.step", h("span.who", who), h("div.rows", content));

/** A long text or structure is cut, so that it pushes no other argument out of sight. */
function signature({ name, arguments: given, raw_arguments: raw }, limit = ARGUMENT_CHARS) {
  const cutText = (_, value) => (typeof value === "string" && !value.startsWith("$aitest:int:") ? shortened(value, limit) : value);
  const named = ([key, value]) => `${key}=${shortened(asJson(value, cutText), 5 * limit)}`;
  return `${name}(${raw == null ? Object.entries(given).map(named).join(", ") : shortened(raw, 2 * limit)})`;
}

const argumentsOf = (call) => call.raw_arguments ?? asJson(call.arguments, null, 2);
const structuredResult = ({ value }) => (value == null || typeof value === "string" ? null : asJson(value, null, 2));

function callOutcome({ error, error_code: code, result, images }) {
  if (error != null) return error === code ? code : `${code}: ${error}`;
  return result || (images.length ? counted(images.length, "image") : "no content");
}

function elicited({ answer, url, cancelled }) {
  if (answer == null) return cancelled ? "cancelled" : "declined";
  return url ? "accepted" : asJson(answer);
}

function timeline(run) {
  const lastReply = run.timeline.findLast((step) => step.type === "model");
  const took = (step) => h("span.took", dotted(step.tokens > 0 && counted(step.tokens, "token"), step.duration_ms >= 1 && duration(step.duration_ms)));
  const draws = {
    user: (step) => stepRow("user", block(step.text, "prose")),
    model: (step) => {
      const said = step.error != null ? h("div.toned.bad", block(step.error, "bare")) : block(step.text, "prose");
      const who = step.error != null ? "model" : step === lastReply && !step.calls ? "answer" : "agent";
      const asides = [["thinks", step.thinking], ["aside", step.commentary]].filter(([, words]) => words);
      const before = asides.map(([label, words]) => h("div.muted", badge(label), block(words, "prose")));
      return stepRow(who, ...before, h("div.said", said, step.source !== run.source && sourceBadge(step.source), took(step)));
    },
    call: (step) => stepRow("tool", callStep(step.call)),
    pending: ({ call }) => stepRow("tool", h("div.row", h("code", marked(signature(call, Infinity))), badge("waits for confirmation", "warn"))),
    subagent: (step) => stepRow("subagent", runCard(step.run, null, hasMatch(stepTexts(step)))),
    sampling: (step) => stepRow("sampling", runCard(step.run, null, hasMatch(stepTexts(step)))),
    note: (step) => stepRow("note", h("div.muted", block(step.text, "prose"))),
    elicitation: (step) => stepRow("question", block(`${step.server}: ${step.message}`, "prose"), step.url && block(step.url), block(elicited(step))),
    clarification: (step) => stepRow("judge", h("div", step.asked ? badge("asked instead of acting", "warn") : badge("asked no question")), block(step.reasoning, "prose")),
  };
  const isSilent = (step) => step.type === "model" && step.error == null && !step.text && !step.thinking && step.calls > 0;
  const steps = run.timeline.filter((step) => draws[step.type] && !isSilent(step));
  const found = searchPattern ? steps.findIndex((step) => hasMatch(stepTexts(step))) : 0;
  return pagedList("ol.timeline", steps, PAGE_ROWS, (step) => draws[step.type](step), found);
}

function callStep(call) {
  const failed = call.error != null;
  const short = signature(call);
  const heading = h(
    "span.row",
    h("code.signature", marked(hasMatch(signature(call, Infinity)) && !hasMatch(short) ? signature(call, Infinity) : short)),
    call.schema_errors.length > 0 && badge("breaks the schema", "warn"),
    call.output_errors.length > 0 && badge("breaks the output schema", "warn"),
    !call.executed && badge("not run"),
    sourceBadge(call.source),
    h("span.took.push", dotted(call.server, call.duration_ms != null && duration(call.duration_ms))),
  );
  const titled = (title, text) => text != null && text !== "" && [h("h3", title), block(text)];
  const structured = structuredResult(call);
  const repeats = structured?.replace(/\s/g, "") === call.result?.replace(/\s/g, "");
  const body = () => [
    titled("Arguments", argumentsOf(call)),
    titled("Against the schema", call.schema_errors.join("\n")),
    failed && titled("Error", callOutcome(call)),
    titled("Result", repeats && !hasMatch(call.result) ? structured : call.result),
    !repeats && titled("Structured result", structured),
    titled("As the host showed it", call.shown),
    titled("Against the output schema", call.output_errors.join("\n")),
  ];
  const picture = (key) => (report.images[key] ? h("img.picture", { src: report.images[key], alt: `An image from ${call.name}` }) : note("An image that this page cannot hold. The JSON report has it."));
  return [
    fold("call", heading, body, hasMatch(callTexts(call))),
    call.schema_errors.filter((problem) => !call.error?.includes(problem)).map((problem) => h("code.outcome.toned.warn", `schema: ${brief(problem, 300)}`)),
    h(`code.outcome.${failed ? "bad" : "clip.plain"}`, `→ ${brief(callOutcome(call), 300)}`),
    call.images.length > 0 && h("div.row.pictures", call.images.map(picture)),
  ];
}

/** The thread as `[role, text]`, from the system prompt and what the run inherited. */
function conversation(run) {
  const system = report.texts[run.system_prompt];
  const own = run.timeline.flatMap(({ type, text, call }) => {
    if (type === "user") return [["user", text]];
    if (type === "model" && text) return [["assistant", text]];
    if (type === "pending") return [["assistant", signature(call, Infinity)]];
    return type === "call" ? [["assistant", signature(call, Infinity)], ["tool", callOutcome(call)]] : [];
  });
  const omitted = run.history_omitted ? [["earlier", `${run.history_omitted} messages, which are shown with the earlier turns`]] : [];
  return [...(system ? [["system", system]] : []), ...omitted, ...run.history.map(({ role, text }) => [role, text]), ...own];
}
