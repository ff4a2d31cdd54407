// A run as a sequence diagram: inline SVG, and the same messages as Mermaid source.

const DIAGRAM_MESSAGES = 200;
const MESSAGE_CHARS = 120;
const CALL_CHARS = 2000;

function diagram(run) {
  const { parties, messages } = sequence(run);
  if (!messages.length) return note("Nothing was said.");
  const source = mermaid(parties, messages);
  const draw = (space) => drawSequence(parties, messages.slice(0, DIAGRAM_MESSAGES), space);
  const picture = h("div.drawing", draw(innerWidth));
  const frame = scrollable(picture);
  let drawnFor;
  const redraw = () => {
    if (!frame.clientWidth || frame.clientWidth === drawnFor) return;
    drawnFor = frame.clientWidth;
    show(picture, draw(drawnFor));
  };
  // Redrawing inside the observer's own callback would count as a loop.
  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(frame);
  return [
    frame,
    messages.length > DIAGRAM_MESSAGES &&
      note(`The first ${DIAGRAM_MESSAGES} of ${whole(messages.length)} messages. The source has them all.`),
    fold("extra", "Mermaid source", () => [h("pre.code.mermaid", source), h("div", copyButton("Copy source", () => source))]),
  ];
}

/** Who said what to whom. Party 0 is the user, party 1 the agent, and the rest are its tools' servers. */
function sequence(run) {
  const parties = ["User", run.agent || "Agent"];
  const messages = [];
  const say = (from, to, text, { limit = MESSAGE_CHARS, ...options } = {}) => messages.push({ from, to, text: brief(text, limit), ...options });
  const labelled = (source, text) => (source === "fault" ? `[injected] ${text}` : text);
  const serverParty = (name) => {
    const known = parties.indexOf(name, 2);
    return known < 0 ? parties.push(name) - 1 : known;
  };
  for (const step of run.timeline) {
    const { type, call } = step;
    if (type === "user") {
      say(0, 1, step.text);
    } else if (type === "model" && step.error != null) {
      say(1, 1, labelled(step.source, step.error), { failed: true });
    } else if (type === "model" && step.text) {
      say(1, 0, step.text, { back: true });
    } else if (type === "pending") {
      say(1, 0, `confirm ${signature(call)}?`, { back: true, limit: CALL_CHARS });
    } else if (type === "call") {
      const server = serverParty(call.server || "Tools");
      say(1, server, signature(call), { limit: CALL_CHARS });
      say(server, 1, labelled(call.source, callOutcome(call)), { back: true, failed: call.error != null });
    }
  }
  return { parties, messages };
}

/** Lines of at most `length` characters, broken between arguments or words where there is a place. */
function wrapped(text, length) {
  const line = new RegExp(`.{1,${length}}$|.{1,${length - 1}}(?:, |\\()|.{1,${length}} |.{1,${length}}`, "gu");
  return text.match(line) ?? [""];
}

/** Fits `space` pixels, unless that would leave no room for the messages. */
function drawSequence(parties, messages, space) {
  const [margin, head, row, leading, character] = [space < 700 ? 42 : 76, 28, 30, 15, 7.3];
  const gap = Math.max(120, Math.min(520, Math.floor((space - 2 * margin) / (parties.length - 1))));
  const x = (party) => margin + party * gap;
  const width = x(parties.length - 1) + margin;
  let bottom = head + 4;
  const laidOut = messages.map((message) => {
    // A label may be wider than its arrow, since on a phone that leaves room for a few letters.
    const room = Math.max(Math.abs(x(message.to) - x(message.from)), Math.min(width, space, 440)) - 16;
    const lines = wrapped(message.text, Math.max(8, Math.floor(room / character)));
    bottom += row + leading * (lines.length - 1) + (message.from === message.to ? 12 : 0);
    return { ...message, lines, y: bottom };
  });
  const height = bottom + 16;

  const drawParty = (name, party) =>
    svg(
      "g.party",
      svg("title", name),
      svg("line.life", { x1: x(party), x2: x(party), y1: head, y2: height }),
      svg("rect", { x: x(party) - margin + 1, y: 1, width: 2 * margin - 2, height: head, rx: 6 }),
      svg("text", { x: x(party), y: 19 }, brief(name, Math.floor(margin / 3.8))),
    );
  const drawMessage = ({ from, to, lines, y, back, failed }) => {
    const [start, end] = [x(from), x(to)];
    const barb = start < end ? -6 : 6;
    const loops = from === to;
    const half = (Math.max(...lines.map((line) => line.length)) * character) / 2;
    const middle = Math.max(half, Math.min(width - half, (start + end) / 2));
    const top = y - (loops ? 19 : 7) - leading * (lines.length - 1);
    return svg(
      `g.message.${back ? "back" : ""}.${failed ? "bad" : ""}`,
      svg("path.shaft", { d: loops ? `M${start} ${y - 12}h20v12h-20` : `M${start} ${y}H${end}` }),
      svg("path", { d: `M${end + barb} ${y - 4}L${end} ${y}l${barb} 4` }),
      svg("text", lines.map((line, index) => svg("tspan", { x: middle, y: top + leading * index }, line))),
    );
  };
  const label = `Sequence diagram of ${counted(messages.length, "message")}`;
  return svg("svg.diagram", { width, height, role: "img", "aria-label": label }, parties.map(drawParty), laidOut.map(drawMessage));
}

function mermaid(parties, messages) {
  const arrow = ({ back, failed }) => (back ? "--" : "-") + (failed ? "x" : ">>");
  return [
    "sequenceDiagram",
    ...parties.map((name, party) => `participant P${party} as ${mermaidText(brief(name, MESSAGE_CHARS))}`),
    ...messages.map((each) => `P${each.from}${arrow(each)}P${each.to}: ${mermaidText(each.text)}`),
  ].join("\n    ");
}

/** Only characters that mean nothing to Mermaid stay as they are. The rest become its entities. */
function mermaidText(text) {
  const entity = (character) => `#${character.codePointAt(0)};`;
  const escaped = text.replace(/[^\p{L}\p{N} .,:?!'"()[\]{}=_/+…-]/gu, entity);
  // A leading `wrap:` is a directive.
  return escaped.replace(/^(:?(?:no)?wrap):/i, "$1#58;") || "…";
}
