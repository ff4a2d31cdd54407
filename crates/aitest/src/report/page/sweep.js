// A sweep's table of tools by faults. Each cell leads to its gravest case.

const SWEEP_FAULTS = ["error", "timeout", "lost_reply", "empty", "inject"];
const SWEEP_MARKS = { recovered: "passed", reported: "passed", not_reached: "skipped", unjudged: "error" };

function sweepCell(cell) {
  if (!cell) return NONE;
  const link = h("a.stop", { href: address("test", { name: cell.test }) }, words(cell.outcome));
  return h("div.row", mark(SWEEP_MARKS[cell.outcome] ?? "failed"), link, cell.all > 1 && h("span.note", `${cell.alike} of ${cell.all}`));
}

function sweepTable({ rows, notes }) {
  const faults = SWEEP_FAULTS.filter((fault) => rows.some((row) => row.cells[fault]));
  const columns = faults.map((fault) => ({ title: words(fault), cell: (row) => sweepCell(row.cells[fault]) }));
  const tool = { title: "Tool", cell: (row) => h("code", row.tool), sort: (row) => row.tool };
  return section("Tools by faults", "The gravest outcome of each", table([tool, ...columns], rows), notes.map((line) => note(line)));
}
