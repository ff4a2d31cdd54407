// Routing, the search box, the theme and the keyboard.

const VIEWS = [
  { path: "", title: "Overview", draw: overviewView },
  { path: "tests", title: "Tests", draw: testsView, count: tests.length },
  agents.length > 1 && { path: "agents", title: "Agents", draw: agentsView, count: agents.length },
  Object.keys(analysis.sessions).length > 0 && { path: "sessions", title: "Sessions", draw: sessionsView, count: Object.keys(analysis.sessions).length },
  analysis.tools.length + report.mistakes.length > 0 && { path: "tools", title: "Tools", draw: toolsView, count: analysis.tools.length },
].filter(Boolean);
const TEST_VIEW = { path: "test", draw: testView };
const SEARCH_PAUSE_MS = 120;
const KEPT_VISITS = 20;

const [main, nav, search, themeButton] = ["view", "views", "search", "theme"].map((id) => document.getElementById(id));

function route() {
  const { path, query } = currentAddress();
  return { view: [...VIEWS, TEST_VIEW].find((each) => each.path === path) ?? VIEWS[0], query };
}

/** Draws the view of the address, unless its `content` was kept. */
function render(content) {
  const { view, query } = route();
  setSearch(query.q);
  const tab = view === TEST_VIEW ? "tests" : view.path;
  const drawTab = ({ path, title, count }) =>
    h("a", { href: address(path), "aria-current": path === tab && "page" }, title, count != null && h("span.count", whole(count)));
  show(nav, VIEWS.map(drawTab));
  // A view that was kept means Back or Forward, and not typing.
  if (content || document.activeElement !== search) search.value = query.q ?? "";
  document.title = `${view === VIEWS[0] ? headline()[1] : (view.title ?? query.name)} · ${report.name}`;
  show(main, content ?? view.draw(query));
}

/** The views that were left, as they were left, by their entries in the browser's history. */
const visits = new Map();
let visit;

function arrive() {
  if (visit) visits.set(visit, { content: [...main.childNodes], top: scrollY, focused: document.activeElement });
  if (!history.state) history.replaceState(`${Math.random()}`, "");
  visit = history.state;
  const kept = visits.get(visit);
  visits.delete(visit);
  if (visits.size > KEPT_VISITS) visits.delete(visits.keys().next().value);
  render(kept?.content);
  scrollTo(0, kept?.top ?? 0);
  if (!kept && route().view === TEST_VIEW) main.querySelector("mark")?.scrollIntoView({ block: "nearest" });
  if (document.activeElement !== search) (main.contains(kept?.focused ?? null) ? kept.focused : main).focus({ preventScroll: true });
}

/** Changes the view's query in place, keeping the scroll position and the focus. */
function refine(changes) {
  const [focused, top] = [main.contains(document.activeElement) && document.activeElement.id, scrollY];
  amendAddress(changes);
  render();
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  scrollTo(0, top);
}

function searchTests() {
  if (route().view.path === "tests") refine({ q: search.value, open: null, trial: null });
  else if (search.value) location.hash = address("tests", { q: search.value });
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  themeButton.setAttribute("aria-pressed", dark);
}

const toggleTheme = () => setTheme(document.documentElement.dataset.theme !== "dark");

/** On a test's page, goes to its neighbour. Elsewhere, moves the focus through the rows. */
function move(by) {
  if (route().view === TEST_VIEW) return main.querySelector(`a[rel=${by > 0 ? "next" : "prev"}]`)?.click();
  const stops = [...main.querySelectorAll(".stop, .more:not([hidden])")];
  stops[Math.max(0, stops.indexOf(document.activeElement) + by)]?.focus();
}

const KEYS = new Map([
  ["/", () => search.focus()],
  ["j", () => move(1)],
  ["k", () => move(-1)],
  ["t", toggleTheme],
  ...VIEWS.map((view, index) => [String(index + 1), () => (location.hash = address(view.path))]),
]);

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === search) {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault();
    if (event.key === "Escape") search.value = "";
    clearTimeout(pendingSearch);
    searchTests();
    main.focus({ preventScroll: true });
  } else if (KEYS.has(event.key) && !event.target.matches("select")) {
    event.preventDefault();
    KEYS.get(event.key)();
  }
}

let pendingSearch;
search.addEventListener("input", () => {
  clearTimeout(pendingSearch);
  pendingSearch = setTimeout(searchTests, SEARCH_PAUSE_MS);
});
addEventListener("hashchange", arrive);
addEventListener("keydown", onKey);
themeButton.addEventListener("click", toggleTheme);

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
setTheme(prefersDark.matches);
history.scrollRestoration = "manual";
arrive();
