// Long lists and tables, drawn a page at a time.

const PAGE_ROWS = 100;
const PAGE_CARDS = 10;

/** Draws pages of `size` items into `list`, as far as the item at `through`. Gives a button that draws the next. */
function paged(list, items, size, draw, through = 0) {
  let drawn = 0;
  const more = h("button.more", { type: "button" });
  const drawPage = () => {
    const page = nodes(items.slice(drawn, drawn + size).map((item, index) => draw(item, drawn + index)));
    list.append(...page);
    drawn = Math.min(drawn + size, items.length);
    const left = items.length - drawn;
    more.hidden = left === 0;
    more.textContent = left > size ? `Show ${size} more of ${whole(left)}` : `Show ${left} more`;
    return page;
  };
  more.addEventListener("click", () => drawPage()[0].querySelector("a, button, summary")?.focus({ preventScroll: true }));
  do drawPage();
  while (drawn <= through && drawn < items.length);
  return more;
}

function pagedList(selector, items, size, draw, through = 0) {
  const list = h(selector);
  return [list, paged(list, items, size, draw, through)];
}

/** Unknown values come last in either direction. */
function sorted(items, keyOf, direction = 1) {
  const compare = (a, b) => (a == null) - (b == null) || direction * ((a > b) - (a < b));
  return [...items].sort((a, b) => compare(keyOf(a), keyOf(b)));
}

/** `sort` is a column's title, after a `-` for a descending order. */
function sortedBy(columns, items, sort = "") {
  const column = columns.find((each) => each.sort && each.title === sort.replace(/^-/, ""));
  return column ? sorted(items, column.sort, sort.startsWith("-") ? -1 : 1) : items;
}

/**
 * A column is `{title, cell, kind, hint, sort}`: `kind` is its CSS classes, and `sort` gives the value
 * to order by. With `expand`, a row opens to what that draws; the row of `open` is open at first.
 */
function table(columns, items, { size = PAGE_ROWS, kind = "", sort = "", onSort, expand, open, onToggle } = {}) {
  columns = columns.filter(Boolean);
  const body = h("tbody");
  const footer = h("div");
  const opened = new Set(open ? [open] : []);
  const toggle = (item, isOpen) => {
    if (isOpen) opened.add(item);
    else opened.delete(item);
    onToggle?.(item, isOpen);
  };
  const draw = (through) => {
    for (const [index, { title }] of columns.entries()) {
      if (sort === title || sort === `-${title}`) headings[index].setAttribute("aria-sort", sort === title ? "ascending" : "descending");
      else headings[index].removeAttribute("aria-sort");
    }
    const rows = sortedBy(columns, items, sort);
    show(body);
    show(footer, paged(body, rows, size, (item) => tableRow(columns, item, expand, opened.has(item), toggle), rows.indexOf(through)));
  };
  const sortBy = ({ title, kind }) => {
    const [first, other] = kind?.includes("number") ? [`-${title}`, title] : [title, `-${title}`];
    sort = sort === first ? other : first;
    onSort?.(sort);
    draw();
  };
  const headings = columns.map((column) => {
    const sorter = column.sort && h("button", { type: "button", onclick: () => sortBy(column) }, column.title);
    return h(`th.${column.kind ?? ""}`, { scope: "col", title: column.hint }, sorter || column.title);
  });
  draw(open);
  return h("div.card", scrollable(h(`table.${kind}`, h("thead", h("tr", headings)), body)), footer);
}

function tableRow(columns, item, expand, isOpen, onToggle) {
  const row = h("tr", columns.map((column) => h(`td.${column.kind ?? ""}`, column.cell(item))));
  const opener = row.querySelector(".opener");
  if (!expand || !opener) return row;
  const details = () => h("tr.opened", h("td", { colspan: columns.length }, h("div.inset", expand(item))));
  let opened = isOpen && details();
  opener.setAttribute("aria-expanded", isOpen);
  row.classList.add("opens");
  row.addEventListener("click", (event) => {
    if (event.target.closest("a")) return;
    onToggle(item, !opened);
    if (opened) opened.remove();
    opened = !opened && details();
    if (opened) row.after(opened);
    opener.setAttribute("aria-expanded", Boolean(opened));
  });
  return [row, opened];
}

/** The button by which the keyboard opens a row of a table. */
const opener = (...content) => h("button.opener.stop", { type: "button", "aria-expanded": "false" }, h("span", content));
