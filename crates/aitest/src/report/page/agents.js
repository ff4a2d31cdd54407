// Agents against each other: the leaderboard, the plot, the matrix, and two agents side by side.

const MEDALS = ["🥇", "🥈", "🥉"];
const MATRIX_COLUMNS = 12;
const PLOTTED_AGENTS = 30;

/** Agents are worth comparing once two of them have taken the same test. */
const isComparing = analysis.cases.some((row) => Object.keys(row.cells).length > 1);

const agentOptions = () => agents.map((agent, place) => [place, brief(agent.name, 48)]);
const agentLink = (place) => h("a.name.stop", { href: address("tests", { agent: place }) }, agents[place].name);

function agentsView(query) {
  return [
    leaderboard(),
    isComparing && h("div.columns", plot(), dimensionGrid()),
    matrix(),
    isComparing && sideBySide(query),
  ];
}

/** Neighbours with one rate share a rank. */
const rankOf = (agent) => agents.slice(0, agents.indexOf(agent)).findLastIndex((other) => other.pass_rate !== agent.pass_rate) + 2;

function leaderboard() {
  // A medal would name a winner, so there are none unless the data do.
  const rank = (agent) => {
    const medal = analysis.winner != null && MEDALS[rankOf(agent) - 1];
    return medal ? h("span.medal", { title: `Rank ${rankOf(agent)}` }, medal) : h("span.muted", rankOf(agent));
  };
  const named = (agent) => {
    const place = agents.indexOf(agent);
    const unsaid = analysis.dimensions.map((dimension) => agent[dimension]).filter((value) => value && !agent.name.includes(value.split("/").pop()));
    return [
      h("div.row", agentLink(place), place === analysis.winner && badge("winner", "good"), agent.sources.map(sourceBadge), agent.errors > 0 && badge(counted(agent.errors, "error"), "warn", "Left out of the pass rate")),
      unsaid.length > 0 && h("span.sub", dotted(unsaid.map((value) => brief(value, 60)))),
      agent.difference && h("span.sub", agent.difference),
      analysis.tests_note && h("span.sub", `Ran ${whole(agent.cases)} of ${counted(analysis.cases.length, "test")}`),
    ];
  };
  const columns = [
    { title: "#", kind: "tight", cell: rank },
    { title: "Agent", kind: "wide", cell: named, sort: (agent) => agent.name },
    { title: "Passed", kind: "number.optional", hint: "Each trial counts", cell: passes },
    { title: "Rate", kind: "number", cell: (agent) => h("b", percent(agent.pass_rate)), sort: (agent) => agent.pass_rate },
    { title: "95% interval", kind: "optional.bar", cell: (agent) => agent.interval && intervalBar(agent.pass_rate, agent.interval) },
    { title: "Range", kind: "number.muted", hint: "Wilson's 95% interval", cell: (agent) => (agent.interval ? intervalText(agent.interval) : NONE) },
    { title: "Cost / pass", kind: "number", cell: (agent) => (agent.passed ? dollars(agent.cost_per_pass) : NONE), sort: (agent) => agent.cost_per_pass },
    { title: "Tokens / pass", kind: "number.optional", cell: (agent) => whole(agent.tokens_per_pass), sort: (agent) => agent.tokens_per_pass },
    { title: "Cost", kind: "number.optional", hint: "A replayed run counts with what it cost when it was recorded", cell: (agent) => dollars(agent.cost_usd), sort: (agent) => agent.cost_usd },
    { title: "Time", kind: "number.optional", cell: (agent) => duration(agent.duration_ms), sort: (agent) => agent.duration_ms },
  ];
  const hasScriptsLast = agents.some((agent, place) => place > 0 && agent.pass_rate > agents[place - 1].pass_rate && agent.model === "script");
  return section("Leaderboard", dotted(analysis.winner_note, hasScriptsLast && "Scripts come last"), analysis.tests_note && h("p.alert.warn", analysis.tests_note), table(columns, agents, { size: FIRST_ROWS }));
}

/** Pass rate against the cost of one trial; against its tokens where no prices are known. */
function plot() {
  const rated = agents.filter((agent) => agent.interval).slice(0, PLOTTED_AGENTS);
  const byCost = rated.filter((agent) => agent.cost_usd > 0).length > 1;
  const [key, format, unit] = byCost ? ["cost_usd", dollars, "cost"] : ["tokens", whole, "tokens"];
  const priceOf = (agent) => agent[key] / (agent.passed + agent.failed + agent.errors);
  const plotted = rated.filter((agent) => agent[key] != null);
  const most = Math.max(0, ...plotted.map(priceOf));
  if (plotted.length < 2 || most === 0) return null;

  const [width, height, left, right, top, bottom] = [Math.max(300, Math.min(600, innerWidth - 58)), 290, 44, 28, 14, 44];
  const magnitude = 10 ** Math.floor(Math.log10(most / 4));
  const tick = [1, 2, 5, 10, 20].map((factor) => factor * magnitude).find((size) => most / size <= (width < 500 ? 3 : 5));
  const ticks = Array.from({ length: Math.ceil(most / tick) + 1 }, (_, index) => index * tick);
  const x = (price) => left + (price / ticks.at(-1)) * (width - left - right);
  const y = (rate) => top + (1 - rate) * (height - top - bottom);

  const at = (agent) => [x(priceOf(agent)), y(agent.pass_rate)];
  const taken = plotted.map(at).map(([cx, cy]) => ({ x: cx - 6, y: cy, length: 12 }));
  const isFree = (box) => !taken.some((other) => Math.abs(other.y - box.y) < 13 && other.x < box.x + box.length && box.x < other.x + other.length);
  // A label goes in the free place that is nearest to its point.
  const drawLabel = (agent, cx, cy) => {
    const text = brief(agent.name, Math.min(26, Math.floor(width / 19)));
    const length = text.length * 6.6;
    const places = [0, 13, -13, 26, -26, 39, 52]
      .flatMap((shift) => [cx + 10, cx - 10 - length].map((start) => ({ x: start, y: cy + shift, length })))
      .filter((box) => box.x >= left && box.x + length <= width && box.y > 6);
    const box = places.find(isFree) ?? places[0];
    taken.push(box);
    const before = box.x < cx;
    const edge = before ? cx - 10 : cx + 10;
    return [
      Math.abs(box.y - cy) > 13 && svg("path.leader", { d: `M${cx} ${cy}L${edge + (before ? 2 : -2)} ${box.y}` }),
      svg("text.label", { x: edge, y: box.y + 4, "text-anchor": before ? "end" : "start" }, text),
    ];
  };
  const drawPoint = (agent) => {
    const [cx, cy] = at(agent);
    const said = `${agent.name}: ${percent(agent.pass_rate)} (${intervalText(agent.interval)}), ${format(priceOf(agent))} a trial`;
    return svg("circle", { cx, cy, r: 6 }, svg("title", said));
  };
  const title = `Pass rate against ${unit}`;
  const picture = svg(
    "svg.plot",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    [0, 0.25, 0.5, 0.75, 1].map((rate) => [
      svg("line.grid", { x1: left, x2: width - right, y1: y(rate), y2: y(rate) }),
      svg("text", { x: left - 8, y: y(rate) + 4, "text-anchor": "end" }, percent(rate)),
    ]),
    ticks.map((price) => svg("text", { x: x(price), y: y(0) + 18, "text-anchor": "middle" }, format(price))),
    svg("text", { x: (left + width - right) / 2, y: height - 4, "text-anchor": "middle" }, `${unit} of one trial`),
    plotted.map((agent) => svg("path.whisker", { d: `M${at(agent)[0]} ${y(agent.interval[0])}V${y(agent.interval[1])}` })),
    plotted.map(drawPoint),
    plotted.map((agent) => drawLabel(agent, ...at(agent))),
  );
  const missing = agents.length - plotted.length;
  return section(title, dotted("Lines are 95% intervals", missing > 0 && `${counted(missing, "agent")} not shown`), h("div.card.padded", picture));
}

function toneOf({ passed, failed, errors }) {
  if (!passed && !failed) return errors ? "error" : "skipped";
  if (!failed) return "passed";
  return passed > failed ? "warn" : "failed";
}

/** The agents laid out by what they differ in: the first dimension down, the others across. */
function dimensionGrid() {
  const [down, ...across] = analysis.dimensions;
  if (!across.length) return null;
  const valueOf = (agent, dimension) => agent[dimension] || "none";
  const heading = (agent) => across.map((dimension) => agent[dimension]).filter(Boolean).join(" + ") || "none";
  const drawCell = (agent, _, sharing) =>
    h(`a.cell.${toneOf(agent)}`, { href: address("tests", { agent: agents.indexOf(agent) }), title: agent.name }, percent(agent.pass_rate), h("span.sub", agent.interval ? intervalText(agent.interval) : NONE), sharing.length > 1 && h("span.sub", brief(agent.name, 20)));
  const columns = [...groupBy(agents, heading).keys()].slice(0, MATRIX_COLUMNS).map((title) => ({
    title: brief(title, 40),
    hint: title,
    cell: ([, members]) => members.filter((agent) => heading(agent) === title).map(drawCell),
  }));
  const rows = [...groupBy(agents, (agent) => valueOf(agent, down))];
  const first = { title: down, kind: "wide", cell: ([value]) => h("span.name", brief(value, 60)) };
  return section(`By ${inWords(analysis.dimensions)}`, null, table([first, ...columns], rows, { kind: "matrix", size: FIRST_ROWS }));
}

/** Its colour and its mark are the verdict, which a rate alone does not give: tests ask for different rates. */
function matrixCell(cell, place, name) {
  if (!cell) return h("span.muted", { title: "Not run" }, "·");
  const tone = STATUS_ORDER.find((status) => cell.tests.some((test) => statusOf(tests[test]) === status));
  const isRate = cell.passed + cell.failed > 1;
  const href = cell.tests.length === 1 ? testAddress(tests[cell.tests[0]]) : address("tests", { agent: place, q: name.split("[")[0] });
  const said = `${agents[place].name}: ${tone}. ${cell.passed} passed, ${cell.failed} failed, ${counted(cell.errors, "error")}`;
  return h(`a.cell.${tone}`, { href, title: said, "aria-label": said, "data-mark": isRate && MARKS[tone] }, isRate ? passes(cell) : MARKS[tone]);
}

function matrix() {
  const holder = h("div");
  const draw = (start) => {
    const columns = agents.slice(start, start + MATRIX_COLUMNS).map((agent, index) => ({
      title: brief(agent.name, 40),
      hint: agent.difference ?? agent.name,
      cell: (row) => matrixCell(row.cells[start + index], start + index, row.name),
    }));
    const first = { title: "Test", kind: "wide", cell: (row) => h("span.name", testName(row.name)) };
    show(holder, table([first, ...columns], analysis.cases, { kind: "matrix", size: FIRST_ROWS }));
  };
  draw(0);
  const starts = agents.map((_, place) => place).filter((place) => place % MATRIX_COLUMNS === 0);
  const ranges = starts.map((start) => [start, `Agents ${start + 1} to ${Math.min(start + MATRIX_COLUMNS, agents.length)}`]);
  const differing = analysis.dimensions.length > 0 && `The agents differ in ${inWords(analysis.dimensions)}`;
  return section("Tests by agent", ranges.length > 1 ? select("Columns", ranges, 0, (start) => draw(Number(start))) : differing, holder);
}

function sideBySide(query) {
  const chosen = (key, otherwise) => (/^\d+$/.test(query[key]) && query[key] < agents.length ? Number(query[key]) : otherwise);
  const [first, second] = analysis.cases.map((row) => Object.keys(row.cells).map(Number)).filter((places) => places.length > 1).reduce((best, places) => (places[0] < best[0] ? places : best));
  const pair = [chosen("left", first), chosen("right", second)];
  const picker = (label, key, side) => select(label, agentOptions(), pair[side], (value) => refine({ [key]: value }));
  const shared = analysis.cases.filter((row) => pair.every((place) => row.cells[place]));
  const differs = (row) => passes(row.cells[pair[0]]) !== passes(row.cells[pair[1]]);
  const drawSide = (row, place) =>
    h("div.rows", h("h2", agents[place].name), pagedList("div.rows", row.cells[place].tests, 3, (test) => h("div.stacked.close", testDetails(tests[test]))));
  const columns = [
    { title: "Test", kind: "wide", cell: (row) => h("div.row", opener(testName(row.name)), differs(row) && badge("differs")) },
    ...pair.map((place) => ({ title: brief(agents[place].name, 40), cell: (row) => matrixCell(row.cells[place], place, row.name) })),
  ];
  const expand = (row) => h("div.columns", pair.map((place) => drawSide(row, place)));
  return section(
    "Side by side",
    h("div.row", picker("Left agent", "left", 0), "and", picker("Right agent", "right", 1)),
    shared.length ? table(columns, sorted(shared, differs, -1), { kind: "matrix", size: FIRST_ROWS, expand }) : h("p.card.padded.muted", "These two share no test."),
  );
}
