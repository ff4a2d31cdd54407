// A run as a sequence diagram: inline SVG, and the same messages as Mermaid source.

const DIAGRAM_MESSAGES = 200;

function diagram(run) {
  const { parties, messages } = sequence(run);
  if (!messages.length) return note("Nothing was said.");
  const source = mermaid(parties, messages);
  const draw = (space) => drawSequence(parties, messages.slice(0, DIAGRAM_MESSAGES), space);
  const frame = h("div.scroll", draw(innerWidth));
  // Redrawing inside the observer's own callback would count as a loop.
  new ResizeObserver(() => requestAnimationFrame(() => frame.clientWidth && show(frame, draw(frame.clientWidth)))).observe(frame);
  return [
    frame,
    messages.length > DIAGRAM_MESSAGES &&
      note(`The first ${DIAGRAM_MESSAGES} of ${whole(messages.length)} messages. The source has them all.`),
    fold("extra", "Mermaid source", () => [h("pre.code.mermaid", source), h("div", copyButton("Copy source", source))]),
  ];
}

/** Who said what to whom. Party 0 is the user, party 1 the agent, and the rest are its tools' servers. */
function sequence(run) {
  const parties = ["User", run.agent || "Agent"];
  const messages = [];
  const say = (from, to, text, options) => messages.push({ from, to, text, ...options });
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
      say(1, 0, `confirm ${signature(call)}?`, { back: true });
    } else if (type === "call") {
      const server = serverParty(call.server || "Tools");
      say(1, server, signature(call));
      say(server, 1, labelled(call.source, callOutcome(call)), { back: true, failed: call.error != null });
    }
  }
  return { parties, messages };
}

/** Fits `space` pixels, unless that would leave no room for the messages. */
function drawSequence(parties, messages, space) {
  const [margin, head, row, character] = [space < 700 ? 42 : 76, 28, 30, 7.3];
  const gap = Math.max(120, Math.min(520, Math.floor((space - 2 * margin) / (parties.length - 1))));
  const x = (party) => margin + party * gap;
  const width = x(parties.length - 1) + margin;
  const height = head + row * messages.length + 20;

  const drawParty = (name, party) =>
    svg(
      "g.party",
      svg("title", name),
      svg("line.life", { x1: x(party), x2: x(party), y1: head, y2: height }),
      svg("rect", { x: x(party) - margin + 1, y: 1, width: 2 * margin - 2, height: head, rx: 6 }),
      svg("text", { x: x(party), y: 19 }, brief(name, Math.floor(margin / 3.8))),
    );
  const drawMessage = ({ from, to, text, back, failed }, index) => {
    const [start, end, y] = [x(from), x(to), head + row * (index + 1) + 4];
    const barb = start < end ? -6 : 6;
    const loops = from === to;
    const room = Math.abs(end - start) || gap;
    return svg(
      `g.message.${back ? "back" : ""}.${failed ? "bad" : ""}.${loops ? "loop" : ""}`,
      svg("title", brief(text, 500)),
      svg("path.shaft", { d: loops ? `M${start} ${y - 12}h20v12h-20` : `M${start} ${y}H${end}` }),
      svg("path", { d: `M${end + barb} ${y - 4}L${end} ${y}l${barb} 4` }),
      svg("text", { x: loops ? start - 8 : (start + end) / 2, y: y - (loops ? 2 : 7) }, brief(text, Math.floor((room - 16) / character))),
    );
  };
  const label = `Sequence diagram of ${counted(messages.length, "message")}`;
  return svg("svg.diagram", { width, height, role: "img", "aria-label": label }, parties.map(drawParty), messages.map(drawMessage));
}

function mermaid(parties, messages) {
  const arrow = ({ back, failed }) => (back ? "--" : "-") + (failed ? "x" : ">>");
  return [
    "sequenceDiagram",
    ...parties.map((name, party) => `participant P${party} as ${mermaidText(name)}`),
    ...messages.map((each) => `P${each.from}${arrow(each)}P${each.to}: ${mermaidText(each.text)}`),
  ].join("\n    ");
}

/** Only characters that mean nothing to Mermaid stay as they are. The rest become its entities. */
function mermaidText(text) {
  const entity = (character) => `#${character.codePointAt(0)};`;
  const escaped = brief(text, 120).replace(/[^\p{L}\p{N} .,:?!'"()[\]{}=_/+…-]/gu, entity);
  // A leading `wrap:` is a directive.
  return escaped.replace(/^(:?(?:no)?wrap):/i, "$1#58;") || "…";
}
