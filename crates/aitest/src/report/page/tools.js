// How each tool fared, and what about it could trouble a model.

const FIRST_ADVICE = 5;

const toolLink = (name, query) => h("a.stop", { href: address("tests", query) }, h("code", name));

/** What the runs showed to be wrong, as opposed to what a definition suggests. Each leads to the tests that show it. */
function mistakeSection(aside, size) {
  const draw = ({ tool, what }, mistake) => h("li.finding", h("span.mark.warn", { "aria-hidden": "true" }, "!"), h("p", toolLink(tool, { mistake }), ` ${what}.`));
  return report.mistakes.length > 0 && section("Tools to mend", aside, h("div.card", pagedList("ul.list", report.mistakes, size, draw)));
}

const toolAdvice = () => mistakeSection(h("a", { href: address("tools") }, "Every tool"), FIRST_ADVICE);

function hostChanges() {
  const columns = [
    { title: "Host", cell: (change) => change.host, sort: (change) => change.host },
    { title: "Of", cell: ({ tool, server }) => h("div.row", tool && h("code", tool), h("span.note", server)), sort: ({ tool, server }) => tool ?? server },
    { title: "The host", kind: "wide", cell: (change) => change.what, sort: (change) => change.what },
  ];
  return analysis.host_changes.length > 0 && section("What hosts changed", "Where a model got something else than the server gave", table(columns, analysis.host_changes));
}

function toolsView() {
  const { tools } = analysis;
  const busiest = tools.reduce((most, tool) => Math.max(most, tool.calls), 1);
  const count = (title, key, tone, hint) => ({
    title,
    hint,
    kind: "number",
    cell: (tool) => h(tool[key] ? `span.${tone}` : "span.muted", whole(tool[key])),
    sort: (tool) => tool[key],
  });
  const named = (tool) => [
    h("div.row", tool.calls ? toolLink(tool.name, { tool: tool.name }) : h("code.stop", { tabindex: "-1" }, tool.name), h("span.note", tool.server), !tool.calls && badge("never called")),
    tool.description && h("span.sub", { title: tool.description }, brief(tool.description, 160)),
    tool.findings.map((clause) => h("span.sub.flagged", sentence(clause))),
  ];
  const share = (tool) => stackedBar(["used", tool.calls - tool.errors], ["bad", tool.errors], ["unused", busiest - tool.calls]);
  const columns = [
    { title: "Tool", kind: "wide", cell: named, sort: (tool) => tool.name },
    { title: "Use", kind: "optional.bar", cell: share },
    count("Calls", "calls", ""),
    count("Errors", "errors", "toned.bad", "Injected errors are counted apart"),
    tools.some((tool) => tool.injected) && count("Injected", "injected", "toned.fault"),
    count("Schema violations", "schema_violations", "toned.warn"),
    count("Tokens", "tokens", "", "An estimate of what its definition adds to every request"),
  ];
  const unused = tools.filter((tool) => !tool.calls).length;
  const coverage = dotted(`${percent(analysis.tool_coverage)} coverage`, unused > 0 && `${whole(unused)} of ${whole(tools.length)} never called`);
  return [
    mistakeSection(null, PAGE_CARDS),
    hostChanges(),
    tools.length > 0 && section("Tools", coverage, table(columns, sorted(tools, (tool) => tool.calls, -1))),
  ];
}
