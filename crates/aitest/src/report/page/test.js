// One test: its trials, their runs, and each run's checks, timeline and conversation.

function testView({ name }) {
  const place = tests.findIndex((test) => test.name === name);
  if (place < 0) return h("p.card.padded.muted", `This report has no test ${name ?? ""}. `, h("a", { href: address("tests") }, "Show all"));
  const test = tests[place];
  const neighbour = (label, rel, other) => other && h("a.small", { href: testAddress(other), rel, title: other.name }, label);
  return h(
    "div.stacked.close",
    h(
      "div.row",
      h("div.titled.large", mark(statusOf(test)), h("h1", testName(test.name))),
      testBadges(test),
      h("span.row.push", copyButton("Copy link", location.href), neighbour("← Previous", "prev", tests[place - 1]), neighbour("Next →", "next", tests[place + 1])),
    ),
    testDetails(test, { linked: false }),
  );
}

function testDetails(test, { linked = true } = {}) {
  const detail = test.detail && JSON.parse(test.detail);
  return [
    test.docstring && h("pre.prose.muted", test.docstring.trim()),
    h(
      "div.row.apart",
      facts(
        test.agents.length > 0 && ["Agent", agentNames(test)],
        test.session != null && ["Session", h("a", { href: address("sessions") }, test.session)],
        test.trials > 0 && ["Trials passed", passes(test.tally)],
        test.trials > 0 && test.interval && ["95% interval", intervalText(test.interval)],
        test.trials > 0 && test.tally.errors > 0 && ["Errors", whole(test.tally.errors)],
        ["Tool calls", whole(test.tool_calls)],
        ["Tokens", whole(test.tokens)],
        [test.sources.includes("cassette") ? "Cost when recorded" : "Cost", dollars(test.cost_usd)],
        detail?.judges.live_requests > 0 && ["Judges", spent(detail.judges)],
        ["Time", duration(test.duration_ms)],
      ),
      linked && h("a.small", { href: testAddress(test) }, "Open"),
    ),
    // Each trial shows its own error, so the test's is cut to the line with the rate.
    test.error && alertBox(statusOf(test), detail?.trials.length ? test.error.split("\n\n")[0] : test.error),
    !detail && note("The page had no room for this test's runs. The JSON report has them."),
    detail && (detail.trials.length ? trials(detail) : attempt(detail.runs, detail.verdicts)),
  ];
}

/** What follows an error's first paragraph is mostly the transcript, which the timeline shows better. */
function alertBox(tone, error) {
  const [first, ...rest] = error.trim().split("\n\n");
  return h(`div.alert.rows.tight-rows.${tone}`, block(first), rest.length > 0 && fold("extra", "The rest of the message", () => block(rest.join("\n\n"))));
}

/** A strip of all the trials, and the chosen one: at first, the first that did not pass. */
function trials(detail) {
  const shown = h("div.stacked.close");
  const buttons = [];
  const choose = (place) => {
    const trial = detail.trials[place];
    buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === place));
    show(
      shown,
      h("h3", dotted(`Trial ${place + 1}`, trial.outcome, duration(trial.duration_ms))),
      trial.error && alertBox(trial.outcome, trial.error),
      attempt(trial.runs.map((run) => detail.runs[run]), trial.verdicts.map((verdict) => detail.verdicts[verdict])),
    );
  };
  for (const [place, { outcome }] of detail.trials.entries()) {
    const attributes = { type: "button", "aria-label": `Trial ${place + 1}, ${outcome}`, onclick: () => choose(place) };
    buttons.push(h(`button.cell.trial.${outcome}`, attributes, `${place + 1} ${MARKS[outcome]}`));
  }
  choose(Math.max(0, detail.trials.findIndex((trial) => trial.outcome !== "passed")));
  return [h("div.rows", pagedList("div.row", buttons, 2 * PAGE_ROWS, (button) => button)), shown];
}

function attempt(runs, verdicts) {
  const isSound = (run) => run.success && run.checks.every((check) => check.passed);
  const telling = Math.max(0, runs.findIndex((run) => !isSound(run)));
  const draw = (run, place) => runCard(run, runs.length > 1 && `Run ${place + 1}`, runs.length <= 3 || place === telling);
  return [
    verdicts.length > 0 && h("div.card.padded.rows", h("h3", "Verdicts"), checkList(verdicts)),
    runs.length > 0 && h("div.rows", pagedList("div.rows", runs, FIRST_ROWS, draw)),
  ];
}

function runCard(run, label, open) {
  const stopTone = run.success ? "good" : run.stop_reason === "confirmation_required" ? "plain" : "bad";
  const figures = dotted(counted(run.tokens, "token"), run.cost_usd == null ? "cost unknown" : dollars(run.cost_usd), duration(run.duration_ms));
  const heading = h(
    "span.row",
    h("span.name", dotted(label, run.agent)),
    run.model !== run.agent && h("span.note", run.model),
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
    part("Timeline", pagedList("ol.timeline", timeline(run), PAGE_ROWS, (draw) => draw())),
    run.files_changed.length > 0 && part("Files changed", block(run.files_changed.join("\n"))),
    run.program && part("Program", programOutput(run.program)),
    part("Sequence", diagram(run)),
    fold("extra", "Conversation", () => pagedList("ol.conversation", conversation(run), PAGE_ROWS, ([role, text]) => stepRow(role, block(text, "prose")))),
  ];
}

function programOutput({ exit_code: code, stdout, stderr }) {
  const stream = (title, text) => text !== "" && fold("extra", title, () => block(text));
  return [facts(["Exit status", code == null ? "ended by aitest" : String(code)]), stream("Standard output", stdout), stream("Standard error", stderr)];
}

function checkList(checks) {
  const draw = ({ passed, message, type, details }) => {
    // A message quotes only the start of a long reason.
    const squeezed = (text) => text.replace(/\s+/g, "");
    const unsaid = typeof details?.reasoning === "string" && !squeezed(message).includes(squeezed(details.reasoning));
    return h("li.finding", mark(passed ? "passed" : "failed"), h("div", block(message || type, "bare"), unsaid && fold("extra", "The judge's reasons", () => block(details.reasoning, "prose"))));
  };
  return pagedList("ul.checks", checks, PAGE_ROWS, draw);
}

const stepRow = (who, ...content) => h("li.step", h("span.who", who), h("div.rows", content));

function signature({ name, arguments: given, raw_arguments: raw }) {
  return `${name}(${raw ?? Object.entries(given).map(([key, value]) => `${key}=${asJson(value)}`).join(", ")})`;
}

function callOutcome({ error, error_code: code, result, images }) {
  if (error != null) return error === code ? code : `${code}: ${error}`;
  return result || (images.length ? counted(images.length, "image") : "no content");
}

function elicited({ answer, url, cancelled }) {
  if (answer == null) return cancelled ? "cancelled" : "declined";
  return url ? "accepted" : asJson(answer);
}

/** A function that draws it, for each step that has something to show. */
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
    pending: ({ call }) => stepRow("tool", h("div.row", h("code", brief(signature(call), 2000)), badge("waits for confirmation", "warn"))),
    subagent: (step) => stepRow("subagent", runCard(step.run, null, false)),
    sampling: (step) => stepRow("sampling", runCard(step.run, null, false)),
    note: (step) => stepRow("note", h("div.muted", block(step.text, "prose"))),
    elicitation: (step) => stepRow("question", block(`${step.server}: ${step.message}`, "prose"), step.url && block(step.url), block(elicited(step))),
    clarification: (step) => stepRow("judge", h("div", step.asked ? badge("asked instead of acting", "warn") : badge("asked no question")), block(step.reasoning, "prose")),
  };
  const isSilent = (step) => step.type === "model" && step.error == null && !step.text && !step.thinking && step.calls > 0;
  return run.timeline.filter((step) => draws[step.type] && !isSilent(step)).map((step) => () => draws[step.type](step));
}

function callStep(call) {
  const failed = call.error != null;
  const heading = h(
    "span.row",
    h("code.clip", brief(signature(call), 300)),
    call.schema_errors.length > 0 && badge("breaks the schema", "warn"),
    call.output_errors.length > 0 && badge("breaks the output schema", "warn"),
    !call.executed && badge("not run"),
    sourceBadge(call.source),
    h("span.took.push", dotted(call.server, call.duration_ms != null && duration(call.duration_ms))),
  );
  const titled = (title, text) => text != null && text !== "" && [h("h3", title), block(text)];
  const structured = call.value == null || typeof call.value === "string" ? null : asJson(call.value, null, 2);
  const repeats = structured?.replace(/\s/g, "") === call.result?.replace(/\s/g, "");
  const body = () => [
    titled("Arguments", call.raw_arguments ?? asJson(call.arguments, null, 2)),
    titled("Against the schema", call.schema_errors.join("\n")),
    failed && titled("Error", callOutcome(call)),
    titled("Result", repeats ? structured : call.result),
    !repeats && titled("Structured result", structured),
    titled("As the host showed it", call.shown),
    titled("Against the output schema", call.output_errors.join("\n")),
  ];
  const picture = (key) => (report.images[key] ? h("img.picture", { src: report.images[key], alt: `An image from ${call.name}` }) : note("An image that this page cannot hold. The JSON report has it."));
  return [
    fold("call", heading, body),
    h(`code.outcome.clip.${failed ? "bad" : "plain"}`, `→ ${brief(callOutcome(call), 300)}`),
    call.images.length > 0 && h("div.row.pictures", call.images.map(picture)),
  ];
}

/** The thread as `[role, text]`, from the system prompt and what the run inherited. */
function conversation(run) {
  const system = report.texts[run.system_prompt];
  const own = run.timeline.flatMap(({ type, text, call }) => {
    if (type === "user") return [["user", text]];
    if (type === "model" && text) return [["assistant", text]];
    if (type === "pending") return [["assistant", signature(call)]];
    return type === "call" ? [["assistant", signature(call)], ["tool", callOutcome(call)]] : [];
  });
  const omitted = run.history_omitted ? [["earlier", `${run.history_omitted} messages, which are shown with the earlier turns`]] : [];
  return [...(system ? [["system", system]] : []), ...omitted, ...run.history.map(({ role, text }) => [role, text]), ...own];
}
