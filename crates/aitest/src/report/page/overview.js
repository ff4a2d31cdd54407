// The first screen: the verdict, the totals, the failures and the baseline.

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
  return start < 2 ? marked(name) : [h("span.muted", marked(name.slice(0, start))), h("wbr"), marked(name.slice(start))];
}

const testLink = (test, from) => h("a.name.stop", { href: testAddress(test, from) }, testName(test.name));

function testBadges(test) {
  return [test.outage && badge("outage", "warn", "The provider was down"), sourcesOf(test).map(sourceBadge)];
}

function overviewView(query) {
  const broken = tests.filter(isBroken);
  return [
    verdict(),
    totals(),
    report.sweep && sweepTable(report.sweep),
    broken.length > 0 && failures(broken),
    report.comparison && baseline(report.comparison),
    isComparing && leaderboard(),
    !isComparing && tests.length > 0 && section("Tests", null, testTable(tests, query, { size: FIRST_ROWS })),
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
      h("div.row", testLink(test, { status: "broken" }), testBadges(test), h("span.note.push", dotted(agents.length > 1 && agentNames(test), test.trials > 0 && `${whole(test.tally.passed)} of ${counted(test.trials, "trial")} passed`))),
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
  return section("Against the baseline", null, report.comparison_note && h("p", report.comparison_note), table(columns, [suite, ...changes], { size: FIRST_ROWS }), listed("added", comparison.added), listed("removed", comparison.removed));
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
