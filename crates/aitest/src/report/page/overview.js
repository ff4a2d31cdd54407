// The first screen, the list of tests, and the sessions.

const FIRST_FAILURES = 5;
const FIRST_ROWS = 25;

/** A test that failed because its provider was down says nothing about the agent. */
const statusOf = (test) => (test.outage || test.outcome === "interrupted" ? "error" : test.outcome);
const isBroken = (test) => ["failed", "error"].includes(statusOf(test));
const sourcesOf = (test) => (test.injected ? [...test.sources, "fault"] : test.sources);
const agentNames = (test) => test.agents.map((place) => agents[place].name).join(", ");

/** A test's name, with the file set back. */
function testName(name) {
  const start = name.split("[")[0].indexOf("::") + "::".length;
  return start < 2 ? name : [h("span.muted", name.slice(0, start)), h("wbr"), name.slice(start)];
}

const testLink = (test) => h("a.name.stop", { href: testAddress(test) }, testName(test.name));

function testBadges(test) {
  return [test.outage && badge("outage", "warn", "The provider was down"), sourcesOf(test).map(sourceBadge)];
}

function overviewView() {
  const broken = tests.filter(isBroken);
  return [
    verdict(),
    totals(),
    report.sweep && sweepTable(report.sweep),
    broken.length > 0 && failures(broken),
    report.comparison && baseline(report.comparison),
    isComparing && leaderboard(),
    !isComparing && tests.length > 0 && section("Tests", null, testTable(tests, FIRST_ROWS)),
    toolAdvice(),
    report.insights && insights(report.insights),
  ];
}

function headline() {
  const failed = summary.failed - summary.outages;
  const errors = summary.errors + summary.outages;
  const ran = counted(summary.total - summary.skipped, "test");
  if (failed) return ["failed", `${whole(failed)} of ${ran} failed${errors ? `, and ${whole(errors)} had no verdict` : ""}`];
  if (errors) return ["error", `${whole(errors)} of ${ran} had no verdict`];
  if (!summary.passed) return ["skipped", "No agent test ran"];
  const passed = summary.passed === 1 ? "1 test passed" : `All ${ran} passed`;
  const missed = report.problems.length > 0 || report.comparison?.verdict === "regressed";
  return missed ? ["failed", `${passed}, but the suite did not`] : ["passed", passed];
}

function verdict() {
  const [outcome, text] = headline();
  const when = report.timestamp.replace("T", " ").replace(/:\d\dZ$/, " UTC");
  const sources = groupBy(tests.flatMap(sourcesOf).filter((source) => SOURCES[source]), String);
  const labels = [...sources].map(([source, each]) => badge(`${whole(each.length)} ${SOURCES[source][0]}`, source, SOURCES[source][1]));
  return h(
    "div.rows",
    h("div.verdict", mark(outcome), h("div", h("h1", text), h("p.row.muted", h("span", dotted(report.name, when)), labels))),
    report.problems.map((problem) => h("p.alert.bad", sentence(problem))),
  );
}

function totals() {
  const errors = summary.errors + summary.outages;
  const counts = [
    ["passed", summary.passed, "passed"],
    ["failed", summary.failed - summary.outages, "failed"],
    ["error", errors, errors === 1 ? "error" : "errors"],
    ["skipped", summary.skipped, "skipped"],
  ].filter(([, count]) => count > 0);
  const spread = ({ min, max, avg }, format) => max > 0 && [`${format(avg)} per test`, `from ${format(min)} to ${format(max)}`];
  const { agents: spend, judges } = summary;
  const sessions = Object.keys(analysis.sessions).length;
  const judged = judges.live_requests > 0 && `judges: ${spent(judges)}`;
  return h(
    "dl.card.tiles",
    tile(
      "Pass rate",
      percent(summary.pass_rate == null ? null : summary.pass_rate / 100),
      h("div", stackedBar(...counts), h("div.spaced", counts.map(([, count, word]) => h("span.whole", `${whole(count)} ${word}`)))),
    ),
    tile("Tokens", whole(summary.total_tokens), spread(summary.token_stats, whole)),
    tile(
      "Spent",
      spent(spend),
      spread(summary.cost_stats, dollars),
      spend.unpriced_requests > 0 && `no price for ${counted(spend.unpriced_requests, "request")}`,
      spend.replayed_requests > 0 && `${counted(spend.replayed_requests, "request")} replayed`,
      spend.replayed_cost_usd > 0 && `${dollars(spend.replayed_cost_usd)} when recorded`,
      judged,
    ),
    tile("Duration", duration(report.duration_ms), spread(summary.duration_stats, duration)),
    tile(
      "Agents",
      whole(agents.length),
      analysis.tools.length > 0 && `${percent(analysis.tool_coverage)} of ${counted(analysis.tools.length, "tool")} called`,
      sessions > 0 && counted(sessions, "session"),
    ),
  );
}

function spent({ known_cost_usd: known, unpriced_requests: unpriced }) {
  if (!unpriced) return dollars(known);
  return known > 0 ? `≥ ${dollars(known)}` : "unknown";
}

function failures(broken) {
  const draw = (test) =>
    h(
      "li.failure",
      mark(statusOf(test)),
      h("div.row", testLink(test), testBadges(test), h("span.note.push", dotted(agents.length > 1 && agentNames(test), test.trials > 0 && `${passes(test.tally)} trials`))),
      test.error && h("pre", gist(test)),
    );
  const all = h("a", { href: address("tests", { status: "broken" }) }, "Filter and search");
  return section("Failures", broken.length > FIRST_FAILURES && all, h("div.card", pagedList("ul.list", broken, FIRST_FAILURES, draw)));
}

/** An error's first paragraph. That of a series of trials is its rate, so the reason is in the next. */
function gist(test) {
  const paragraphs = test.error.trim().split(/\n\s*\n/, 2);
  const lines = (paragraphs[test.trials > 0 ? 1 : 0] ?? paragraphs[0]).split("\n", 3);
  const [first, ...rest] = lines.map((line) => (line.length > 240 ? brief(line, 240) : line));
  return [first, h("span.muted", rest.map((line) => `\n${line}`))];
}

const VERDICT_TONES = { regressed: "bad", improved: "good", inconclusive: "plain", unchanged: "plain" };

function baseline(comparison) {
  const order = Object.keys(VERDICT_TONES);
  const moved = ({ old, new: now, verdict }) =>
    order.indexOf(verdict) < 2 || passes(old) !== passes(now) || sideChanges(old, now).length > 0;
  const changes = sorted(comparison.tests.filter(moved), (change) => order.indexOf(change.verdict));
  const anyLive = comparison.tests.some((change) => !change.deterministic);
  const suite = { ...comparison, name: null, adjusted_p_value: comparison.p_value };
  const chance = (p) => (p == null ? NONE : p < 0.001 ? "< 0.001" : p.toFixed(3));
  const named = ({ name }) => (name == null ? h("span.name", `The suite, over ${counted(comparison.tests.length, "shared test")}`) : testLink({ name }));
  const columns = [
    { title: "Verdict", kind: "tight", cell: (change) => badge(change.verdict, VERDICT_TONES[change.verdict]) },
    { title: "Test", kind: "wide", cell: named },
    { title: "Passed", kind: "number", cell: (change) => `${passes(change.old)} → ${passes(change.new)}` },
    anyLive && { title: "p (live tests)", kind: "number", hint: "For one test, corrected for the number of tests", cell: (change) => chance(change.adjusted_p_value) },
    { title: "Changes", kind: "wide", cell: (change) => note(dotted(sideChanges(change.old, change.new))) },
  ];
  const listed = (heading, names) =>
    names.length > 0 && fold("extra", `${counted(names.length, "test")} ${heading}`, () => block(names.join("\n")));
  return section("Against the baseline", null, table(columns, [suite, ...changes], { size: FIRST_ROWS }), listed("added", comparison.added), listed("removed", comparison.removed));
}

function sideChanges(old, now) {
  const [before, after] = [old, now].map((side) => new Map(Object.entries(side.calls)));
  const mean = (calls, tool) => String(Math.round((calls.get(tool) ?? 0) * 10) / 10);
  const calls = [...new Set([...before.keys(), ...after.keys()])].map((tool) => [`calls to ${tool}`, mean(before, tool), mean(after, tool)]);
  // Two means of one cost can round apart.
  const isSameCost = Math.abs(now.cost_usd - old.cost_usd) < 0.01 * old.cost_usd;
  const all = isSameCost ? calls : [["cost", dollars(old.cost_usd), dollars(now.cost_usd)], ...calls];
  return all.filter(([, from, to]) => from !== to).map(([what, from, to]) => `${what} ${from} → ${to}`);
}

function insights({ model, html, cost_usd: cost }) {
  const text = h("div.card.padded.insights");
  // The only markup in the data. The engine made it from Markdown, without raw HTML, links or images.
  text.innerHTML = html;
  return section("AI summary", dotted(`Written by ${model || "a model"}, and may be wrong`, cost != null && dollars(cost)), text);
}

function testTable(shown, size = PAGE_ROWS) {
  const figure = (title, key, format, kind = "number.optional") => ({ title, kind, cell: (test) => format(test[key]), sort: (test) => test[key] });
  const order = ["failed", "error", "passed", "skipped"];
  const columns = [
    { title: "Test", kind: "wide", cell: (test) => h("div.titled", mark(statusOf(test)), h("div.row", opener(testName(test.name)), testBadges(test))), sort: (test) => order.indexOf(statusOf(test)) },
    agents.length > 1 && { title: "Agent", kind: "optional.agent", cell: agentNames, sort: agentNames },
    shown.some((test) => test.trials > 0) && { title: "Trials", kind: "number", cell: (test) => test.trials > 0 && passes(test.tally), sort: (test) => test.interval?.[0] },
    figure("Calls", "tool_calls", whole),
    shown.some((test) => test.tokens > 0) && figure("Tokens", "tokens", whole),
    shown.some((test) => test.cost_usd !== 0) && figure("Cost", "cost_usd", dollars),
    figure("Time", "duration_ms", duration, "number"),
  ];
  return table(columns, shown, { size, expand: testDetails });
}

const searchTexts = new WeakMap();

function searchText(test) {
  if (!searchTexts.has(test)) {
    const parts = [test.name, test.docstring, test.error, test.session, agentNames(test)];
    searchTexts.set(test, parts.join("\n").toLowerCase());
  }
  return searchTexts.get(test);
}

/** Whether the word is in what was said, called or returned. The unparsed detail rules out most tests. */
function detailHas(test, word) {
  if (!test.detail?.toLowerCase().includes(JSON.stringify(word).slice(1, -1))) return false;
  const has = (value) => (typeof value === "string" ? value.toLowerCase().includes(word) : value != null && typeof value === "object" && Object.values(value).some(has));
  return has(JSON.parse(test.detail));
}

function calledTool(test, name) {
  const calls = (run) => run.timeline.some((step) => (step.run ? calls(step.run) : step.call && [step.call.name, step.call.name.slice(step.call.server?.length + 1)].includes(name)));
  return test.detail?.includes(JSON.stringify(name).slice(1, -1)) && JSON.parse(test.detail).runs.some(calls);
}

function testsView(query) {
  const { q = "", status = "", agent = "", source = "", tool = "" } = query;
  const wanted = q.toLowerCase().split(/\s+/).filter(Boolean);
  const found = tests.filter(
    (test) =>
      (!agent || test.agents.includes(Number(agent))) &&
      (!source || sourcesOf(test).includes(source)) &&
      (!tool || calledTool(test, tool)) &&
      wanted.every((word) => searchText(test).includes(word) || detailHas(test, word)),
  );
  const has = (value) => (test) => !value || (value === "broken" ? isBroken(test) : statusOf(test) === value);
  const chip = ([value, label]) => {
    const count = found.filter(has(value)).length;
    const attributes = { type: "button", id: `status-${value}`, "aria-pressed": String(value === status), onclick: () => refine({ status: value }) };
    return (count > 0 || !value || value === status) && h("button.chip", attributes, label, h("span.count", whole(count)));
  };
  const statuses = [["", "All"], status === "broken" && ["broken", "Failed or error"], ["failed", "Failed"], ["error", "Errors"], ["passed", "Passed"], ["skipped", "Skipped"]];
  const sources = [...new Set(tests.flatMap(sourcesOf))].map((each) => [each, SOURCES[each]?.[0] ?? each]);
  const shown = found.filter(has(status));
  const filters = h(
    "div.row",
    statuses.filter(Boolean).map(chip),
    tool && h("button.chip", { type: "button", "aria-pressed": "true", onclick: () => refine({ tool: "" }) }, `Called ${brief(tool, 30)} ✕`),
    h("span.push"),
    agents.length > 1 && select("Agent", [["", "Every agent"], ...agentOptions()], agent, (value) => refine({ agent: value })),
    sources.length > 1 && select("Source", [["", "Every source"], ...sources], source, (value) => refine({ source: value })),
  );
  const count = h("span", { role: "status" }, `${whole(shown.length)} of ${counted(tests.length, "test")}`);
  return section("Tests", count, filters, shown.length ? testTable(shown) : h("p.card.padded.muted", "No test matches. ", h("a", { href: address("tests") }, "Show all")));
}

function sessionsView() {
  const draw = ([name, places]) => {
    const members = places.map((place) => tests[place]);
    const passed = members.filter((test) => test.outcome === "passed").length;
    return section(name, `${passed} of ${counted(members.length, "test")} passed, in this order`, testTable(members));
  };
  return pagedList("div.stacked", Object.entries(analysis.sessions), PAGE_CARDS, draw);
}
