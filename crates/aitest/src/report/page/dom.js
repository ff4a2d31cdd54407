// What every view shares: the data, element builders, number formats and small widgets.
// Text enters the page only as text nodes and attribute values, never as markup.

const report = JSON.parse(document.getElementById("data").textContent);
const { analysis, summary, tests } = report;
const { agents } = analysis;

const FOLDED_CHARS = 1500;
const FOLDED_LINES = 14;

// Elements

/** `h("a.name", {href}, ...children)`. Attributes are optional, and empty children are dropped. */
function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, content);
}

function svg(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, content);
}

function fill(element, classes, content) {
  element.classList.add(...classes.filter(Boolean));
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(content));
  return element;
}

const nodes = (content) => [content].flat(Infinity).filter((node) => node || node === 0);
const show = (element, ...content) => element.replaceChildren(...nodes(content));
const dotted = (...parts) => nodes(parts).flatMap((part, index) => (index ? [" · ", part] : [part]));

// Formats. A figure that is not known is null.

const NONE = "–";
const integers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const cents = new Intl.NumberFormat("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const slivers = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 2 });

const whole = (number) => (number == null ? NONE : integers.format(number));
const counted = (count, noun, plural = `${noun}s`) => `${whole(count)} ${count === 1 ? noun : plural}`;
const times = (count) => (count === 1 ? "once" : `${whole(count)} times`);
const sentence = (clause) => clause.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".");
const inWords = (items) => new Intl.ListFormat("en-GB").format(items);
const words = (identifier) => identifier.replaceAll("_", " ");

/** Only a perfect share shows as 100%, and only none as 0%. */
function percent(share) {
  if (share == null) return NONE;
  const rounded = Math.round(share * 100);
  if (rounded === 100 && share < 1) return ">99%";
  return rounded === 0 && share > 0 ? "<1%" : `${rounded}%`;
}

function dollars(amount) {
  if (amount == null) return "unknown";
  if (amount === 0) return "$0";
  return `$${(amount >= 0.1 ? cents : slivers).format(amount)}`;
}

function duration(ms) {
  if (ms == null) return NONE;
  if (ms < 1) return "<1 ms";
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** One line of at most `limit` characters. */
function brief(text, limit) {
  const characters = [...text.trim().slice(0, limit * 8).replace(/\s+/g, " ")];
  return characters.length > limit ? `${characters.slice(0, limit - 1).join("")}…` : characters.join("");
}

/** Keeps both ends, since a wrong value is as likely to differ at the last. */
function shortened(text, limit) {
  if (text.length <= limit) return text;
  return `${text.slice(0, limit / 2)}…${text.slice(-limit / 2)}`.toWellFormed();
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// Widgets

const MARKS = { passed: "✓", failed: "✕", error: "!", interrupted: "!", skipped: "–" };

const mark = (outcome) => h(`span.mark.${outcome}`, { role: "img", "aria-label": outcome, title: outcome }, MARKS[outcome]);
const badge = (text, tone = "", title = null) => h(`span.badge.${tone}`, { title }, text);
const note = (...content) => h("p.note", content);

const SOURCES = {
  script: ["scripted", "A script played the model"],
  cassette: ["replayed", "Read from a recording"],
  fault: ["injected", "Made by an injected fault"],
  inferred: ["inferred", "Ran inside the agent, and was read from its traffic with the model"],
};

/** Labels whatever did not come from a live model or tool. */
const sourceBadge = (source) => SOURCES[source] && badge(SOURCES[source][0], source, SOURCES[source][1]);

function section(title, aside, ...content) {
  return h("section", { "aria-label": title }, h("header", h("h2", title), aside && h("div.aside", aside)), content);
}

function tile(label, value, ...details) {
  return h("div.tile", h("dt", label), h("dd.value", value), nodes(details).map((detail) => h("dd", detail)));
}

function facts(...pairs) {
  return h("dl.facts", pairs.filter(Boolean).map(([label, value]) => h("div", h("dt", label), h("dd", value))));
}

/** A `<details>` whose content is built when it is first opened. */
function fold(selector, heading, build, open = false) {
  const details = h(`details.${selector}`, { open }, h("summary", heading));
  const fillIn = () => details.append(h("div.folded", build()));
  if (open) fillIn();
  else details.addEventListener("toggle", fillIn, { once: true });
  return details;
}

/** Text as it was written. A long one shows its start until the rest is asked for, or searched for. */
function block(text, kind = "code") {
  const start = text.slice(0, FOLDED_CHARS).split("\n", FOLDED_LINES).join("\n");
  if (text.length - start.length < 200 || hasMatch(text)) return h(`pre.${kind}`, marked(text));
  const expand = () => show(shown, text);
  const more = h("button.link", { type: "button", onclick: expand }, `Show all ${counted(text.length, "character")}`);
  const shown = h(`pre.${kind}`, start, "…\n", more);
  return shown;
}

function copyButton(label, getText) {
  const copy = async () => {
    // There is no clipboard on a page served over plain HTTP.
    const copied = await navigator.clipboard?.writeText(getText()).then(() => true, () => false);
    button.textContent = copied ? "Copied" : "Could not copy";
    setTimeout(() => (button.textContent = label), 1500);
  };
  const button = h("button.small", { type: "button", onclick: copy }, label);
  return button;
}

/** What may be wider than the page, with a sign for as long as some of it is out of sight. */
function scrollable(content) {
  const frame = h("div.scroll", content);
  const sign = h("p.overflow", { hidden: true }, "Scroll sideways for more ↔");
  const update = () => {
    sign.hidden = frame.scrollWidth <= frame.clientWidth + 1;
    if (sign.hidden) frame.removeAttribute("tabindex");
    else frame.tabIndex = 0;
  };
  // Changing the layout inside the observer's own callback would count as a loop.
  const observer = new ResizeObserver(() => requestAnimationFrame(update));
  observer.observe(frame);
  observer.observe(content);
  return h("div", sign, frame);
}

function select(label, options, chosen, choose) {
  const choices = options.map(([value, text]) => h("option", { value, selected: String(value) === String(chosen) }, text));
  return h("select", { id: label.replaceAll(" ", "-"), "aria-label": label, onchange: (event) => choose(event.target.value) }, choices);
}

/** A pass rate as a point on a scale from 0 to 100%, inside its interval. */
function intervalBar(rate, [low, high]) {
  const at = (share) => `${(share * 100).toFixed(1)}%`;
  return h(
    "span.interval",
    { role: "img", "aria-label": `95% interval ${percent(low)} to ${percent(high)}` },
    h("span.range", { style: `left:${at(low)};width:${at(high - low)}` }),
    h("span.point", { style: `left:${at(rate)}` }),
  );
}

const passes = (tally) => `${whole(tally.passed)}/${whole(tally.passed + tally.failed)}`;
const intervalText = ([low, high]) => `${Math.round(low * 100)}–${Math.round(high * 100)}%`;

/** A bar of `[tone, count]` parts. */
function stackedBar(...parts) {
  const drawn = parts.filter(([, count]) => count > 0);
  return h("span.stack", { "aria-hidden": "true" }, drawn.map(([tone, count]) => h(`span.${tone}`, { style: `flex:${count}` })));
}

// An integer past 64 bits comes as a marked string, since JSON.parse would round it.
function asJson(...given) {
  return JSON.stringify(...given)?.replace(/"\$aitest:int:(-?\d+)"/g, "$1");
}
