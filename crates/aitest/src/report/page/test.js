// One test: its figures, its trials, and their verdicts and runs.

function testView({ name, trial, ...from }) {
  const test = tests.find((each) => each.name === name);
  if (!test) return h("p.card.padded.muted", `This report has no test ${name ?? ""}. `, h("a", { href: address("tests") }, "Show all"));
  const chosen = sortedBy(testColumns(), filtered(from), from.sort);
  const list = chosen.includes(test) ? chosen : tests;
  const place = list.indexOf(test);
  const neighbour = (label, rel, other) => other && h("a.small", { href: testAddress(other, from), rel, title: other.name }, label);
  return h(
    "div.stacked.close",
    h(
      "div.row",
      h("div.titled.large", mark(statusOf(test)), h("h1", testName(test.name))),
      testBadges(test),
      h(
        "span.row.push",
        copyButton("Copy link", () => location.href),
        neighbour("← Previous", "prev", list[place - 1]),
        h("span.note.whole", `${whole(place + 1)} of ${whole(list.length)}`),
        neighbour("Next →", "next", list[place + 1]),
      ),
    ),
    testDetails(test, { linked: false, from, trial, onTrial: (number) => amendAddress({ trial: number }) }),
  );
}

/** Each trial shows its own error, so the test's is cut to the line with the rate. */
const shownError = (test, detail) => (detail?.trials.length ? test.error?.split("\n\n")[0] : test.error);

/** The trials with their own runs and verdicts, or else the test as its only attempt. */
function attemptsOf({ trials, runs, verdicts }) {
  const complete = (trial) => ({ ...trial, runs: trial.runs.map((run) => runs[run]), verdicts: trial.verdicts.map((verdict) => verdicts[verdict]) });
  return trials.length ? trials.map(complete) : [{ runs, verdicts }];
}

/** The trial that the address names; else one that has what was looked for, and of those one that did not pass. */
function firstTrial(test, trials, number, from) {
  if (/^\d+$/.test(number) && trials[number - 1]) return number - 1;
  const found = trialsFound(test);
  const mistaken = report.mistakes[from.mistake]?.tests?.[tests.indexOf(test)];
  const all = [...trials.keys()];
  const calling = from.tool ? all.filter((place) => trials[place].runs.some((run) => calledIn(run, from.tool))) : [];
  const places = [found, mistaken == null ? [] : [mistaken], calling, all].find((some) => some.length > 0);
  return places.find((place) => trials[place].outcome !== "passed") ?? places[0];
}

function testDetails(test, { linked = true, from = {}, trial, onTrial } = {}) {
  const detail = test.detail && JSON.parse(test.detail);
  const attempts = detail && attemptsOf(detail);
  const link = linked && h("a.small", { href: testAddress(test, { ...from, trial }) }, "Open");
  const onChoice = (number) => {
    if (link) link.href = testAddress(test, { ...from, trial: number });
    onTrial?.(number);
  };
  const differences = test.agents.map((place) => agents[place].difference).filter(Boolean);
  return [
    test.docstring && h("pre.prose.muted", marked(test.docstring.trim())),
    h(
      "div.row.apart",
      facts(
        test.agents.length > 0 && ["Agent", marked(agentNames(test))],
        test.session != null && ["Session", h("a", { href: address("sessions") }, marked(test.session))],
        test.trials > 0 && ["Trials passed", passes(test.tally)],
        test.trials > 0 && test.interval && ["95% interval", intervalText(test.interval)],
        test.trials > 0 && test.tally.errors > 0 && ["Errors", whole(test.tally.errors)],
        ["Tool calls", whole(test.tool_calls)],
        ["Tokens", whole(test.tokens)],
        [test.sources.includes("cassette") ? "Cost when recorded" : "Cost", dollars(test.cost_usd)],
        detail?.judges.live_requests > 0 && ["Judges", spent(detail.judges)],
        ["Time", duration(test.duration_ms)],
      ),
      link,
    ),
    differences.map((line) => note(line)),
    test.error && alertBox(statusOf(test), shownError(test, detail)),
    !detail && note("The page had no room for this test's runs. The JSON report has them."),
    detail && (detail.trials.length ? trialStrip(attempts, firstTrial(test, attempts, trial, from), onChoice, from) : attempt(attempts[0], from)),
  ];
}

/** What follows an error's first paragraph is mostly the transcript, which the timeline shows better. */
function alertBox(tone, error) {
  const [first, ...rest] = error.trim().split("\n\n");
  return h(`div.alert.rows.tight-rows.${tone}`, block(first), rest.length > 0 && fold("extra", "The rest of the message", () => block(rest.join("\n\n")), hasMatch(rest)));
}

/** A button for each trial, and the chosen one. */
function trialStrip(trials, first, onChoice, from) {
  const shown = h("div.stacked.close");
  const choose = (place) => {
    const trial = trials[place];
    buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === place));
    show(shown, h("h3", dotted(`Trial ${place + 1}`, trial.outcome, duration(trial.duration_ms))), trial.error && alertBox(trial.outcome, trial.error), attempt(trial, from));
  };
  const buttons = trials.map(({ outcome }, place) => {
    const onclick = () => {
      choose(place);
      onChoice(place + 1);
    };
    return h(`button.cell.trial.${outcome}`, { type: "button", "aria-label": `Trial ${place + 1}, ${outcome}`, onclick }, `${place + 1} ${MARKS[outcome]}`);
  });
  choose(first);
  return [h("div.rows", pagedList("div.row", buttons, 2 * PAGE_ROWS, (button) => button, first)), shown];
}

/** Of many runs, the one that opens has what was looked for, or else went wrong. */
function attempt({ runs, verdicts }, from) {
  const tool = report.mistakes[from.mistake]?.tool;
  const isWrong = (call) => call.error != null || call.schema_errors.length + call.output_errors.length > 0;
  const signs = [
    (run) => searchPattern && hasMatch(runTexts(run)),
    (run) => tool && calledIn(run, tool, isWrong),
    (run) => (tool ?? from.tool) && calledIn(run, tool ?? from.tool),
    (run) => !run.success || run.checks.some((check) => !check.passed),
  ];
  const telling = signs.map((sign) => runs.findIndex(sign)).find((place) => place >= 0) ?? 0;
  const draw = (run, place) => runCard(run, runs.length > 1 && `Run ${place + 1}`, runs.length <= 3 || place === telling);
  return [
    verdicts.length > 0 && h("div.card.padded.rows", h("h3", "Verdicts"), checkList(verdicts)),
    runs.length > 0 && h("div.rows", pagedList("div.rows", runs, FIRST_ROWS, draw, telling)),
  ];
}
