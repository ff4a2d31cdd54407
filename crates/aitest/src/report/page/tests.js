// The lists of tests: all of them under their filters, and the sessions.

const STATUS_ORDER = ["failed", "error", "passed", "skipped"];

/** A column with `when` is shown only if that holds for one of the tests. */
function testColumns() {
  const figure = (title, key, format, more) => ({ title, kind: "number.optional", cell: (test) => format(test[key]), sort: (test) => test[key], ...more });
  const named = (test) => h("div.titled", mark(statusOf(test)), h("div.row", opener(testName(test.name)), testBadges(test)));
  return [
    { title: "Test", kind: "wide", cell: named, sort: (test) => STATUS_ORDER.indexOf(statusOf(test)) },
    { title: "Agent", kind: "optional.agent", cell: (test) => marked(agentNames(test)), sort: agentNames, when: () => agents.length > 1 },
    { title: "Trials passed", kind: "number", cell: (test) => test.trials > 0 && passes(test.tally), sort: (test) => test.interval?.[0], when: (test) => test.trials > 0 },
    figure("Calls", "tool_calls", whole),
    figure("Tokens", "tokens", whole, { when: (test) => test.tokens > 0 }),
    figure("Cost", "cost_usd", dollars, { when: (test) => test.cost_usd !== 0 }),
    figure("Time", "duration_ms", duration, { kind: "number" }),
  ];
}

/** Its order, the row that was last opened and that row's trial are kept in the address. */
function testTable(shown, query, { size = PAGE_ROWS, session } = {}) {
  const columns = testColumns().filter(({ when }) => !when || shown.some(when));
  const expand = (test) => {
    const { open, trial, ...list } = currentAddress().query;
    const onTrial = (number) => amendAddress({ open: test.name, trial: number });
    return testDetails(test, { from: { ...list, session }, trial: open === test.name ? trial : null, onTrial });
  };
  const onToggle = (test, isOpen) => amendAddress({ open: isOpen ? test.name : null, trial: null });
  const open = shown.find((test) => test.name === query.open);
  return table(columns, shown, { size, sort: query.sort, onSort: (sort) => amendAddress({ sort }), expand, open, onToggle });
}

/** Whether the run, or a sub-agent of it, made a call to that tool for which `holds`. */
function calledIn(run, name, holds = () => true) {
  const isIt = (call) => [call.name, call.name.slice(call.server?.length + 1)].includes(name) && holds(call);
  return run.timeline.some((step) => (step.run ? calledIn(step.run, name, holds) : step.call && isIt(step.call)));
}

const calledTool = (test, name) => test.detail?.includes(JSON.stringify(name).slice(1, -1)) && JSON.parse(test.detail).runs.some((run) => calledIn(run, name));

const hasStatus = (status) => (test) => !status || (status === "broken" ? isBroken(test) : statusOf(test) === status);

/** The tests that pass the filters of a query, and the search. */
function filtered({ status, agent, source, tool, mistake, session }) {
  const misused = report.mistakes[mistake]?.tests;
  return tests.filter(
    (test, place) =>
      hasStatus(status)(test) &&
      (!agent || test.agents.includes(Number(agent))) &&
      (!source || sourcesOf(test).includes(source)) &&
      (session == null || test.session === session) &&
      (!misused || place in misused) &&
      (!tool || calledTool(test, tool)) &&
      isFound(test),
  );
}

function testsView(query) {
  const { status = "", agent = "", source = "", tool = "" } = query;
  const found = filtered({ ...query, status: "" });
  const chip = ([value, label]) => {
    const count = found.filter(hasStatus(value)).length;
    const attributes = { type: "button", id: `status-${value}`, "aria-pressed": String(value === status), onclick: () => refine({ status: value }) };
    return (count > 0 || !value || value === status) && h("button.chip", attributes, label, h("span.count", whole(count)));
  };
  const removable = (key, label) => h("button.chip", { type: "button", "aria-pressed": "true", onclick: () => refine({ [key]: "" }) }, `${label} ✕`);
  const statuses = [["", "All"], status === "broken" && ["broken", "Failed or error"], ["failed", "Failed"], ["error", "Errors"], ["passed", "Passed"], ["skipped", "Skipped"]];
  const sources = [...new Set(tests.flatMap(sourcesOf))].map((each) => [each, SOURCES[each]?.[0] ?? each]);
  const shown = found.filter(hasStatus(status));
  const mistake = report.mistakes[query.mistake];
  const filters = h(
    "div.row",
    statuses.filter(Boolean).map(chip),
    tool && removable("tool", `Called ${brief(tool, 30)}`),
    mistake?.tool && removable("mistake", `Went wrong with ${brief(mistake.tool, 24)}`),
    query.session != null && removable("session", brief(query.session, 40)),
    h("span.push"),
    agents.length > 1 && select("Agent", [["", "Every agent"], ...agentOptions()], agent, (value) => refine({ agent: value })),
    sources.length > 1 && select("Source", [["", "Every source"], ...sources], source, (value) => refine({ source: value })),
  );
  const count = h("span", { role: "status" }, `${whole(shown.length)} of ${counted(tests.length, "test")}`);
  return section("Tests", count, filters, shown.length ? testTable(shown, query) : h("p.card.padded.muted", "No test matches. ", h("a", { href: address("tests") }, "Show all")));
}

function sessionsView(query) {
  const draw = ([name, places]) => {
    const members = places.map((place) => tests[place]);
    const passed = members.filter((test) => test.outcome === "passed").length;
    return section(name, `${passed} of ${counted(members.length, "test")} passed`, testTable(members, query, { session: name }));
  };
  const all = Object.entries(analysis.sessions);
  const open = all.findIndex(([, places]) => places.some((place) => tests[place].name === query.open));
  return pagedList("div.stacked", all, PAGE_CARDS, draw, open);
}
