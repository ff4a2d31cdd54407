// A run as a sequence diagram: inline SVG, and the same messages as Mermaid source.

const DIAGRAM_MESSAGES = 200;

function diagram(run) {
  const { parties, messages } = sequence(run);
  if (!messages.length) return note("Nothing was said.");
  const source = mermaid(parties, messages);
  return [
    h("div.scroll", drawSequence(parties, messages.slice(0, DIAGRAM_MESSAGES))),
    messages.length > DIAGRAM_MESSAGES &&
      note(`The first ${DIAGRAM_MESSAGES} of ${whole(messages.length)} messages. The source has them all.`),
    fold("extra", "Mermaid source", () => [h("pre.code.mermaid", source), h("div", copyButton("Copy source", source))]),
  ];
}

/*SEQUENCE*/

function drawSequence(parties, messages) {
  const [margin, head, row, character] = [76, 28, 30, 7.3];
  const gap = Math.max(200, Math.min(440, 900 / (parties.length - 1)));
  const x = (party) => margin + party * gap;
  const width = x(parties.length - 1) + margin;
  const height = head + row * messages.length + 20;

  const drawParty = (name, party) =>
    svg(
      "g.party",
      svg("title", name),
      svg("line.life", { x1: x(party), x2: x(party), y1: head, y2: height }),
      svg("rect", { x: x(party) - margin + 1, y: 1, width: 2 * margin - 2, height: head, rx: 6 }),
      svg("text", { x: x(party), y: 19 }, brief(name, 20)),
    );
  const drawMessage = ({ from, to, text, back, failed }, index) => {
    const [start, end, y] = [x(from), x(to), head + row * (index + 1) + 4];
    const barb = start < end ? -6 : 6;
    return svg(
      `g.message.${back ? "back" : ""}.${failed ? "bad" : ""}`,
      svg("title", brief(text, 500)),
      svg("path.shaft", { d: `M${start} ${y}H${end}` }),
      svg("path", { d: `M${end + barb} ${y - 4}L${end} ${y}l${barb} 4` }),
      svg("text", { x: (start + end) / 2, y: y - 7 }, brief(text, Math.floor((Math.abs(end - start) - 24) / character))),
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
