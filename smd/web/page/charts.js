// Charts of a port's history. Where the port was not read, a line has a gap and not a zero.
import {run} from "./api.js";
import {count, dateAndTime, element, scaled, table} from "./dom.js";
import {linkTo, PERIOD, periodOf, portLink} from "./links.js";

const WIDTH = 1000, HEIGHT = 100;

const CHARTS = [
  {title: "Traffic", lines: {sent: "sent", received: "received"},
    write: bytes => scaled(8 * bytes, "b/s")},
  {title: "Waiting to send", lines: {waited: "PortXmitWait"},
    write: ticks => `${scaled(ticks, "")} ticks/s`},
  {title: "Errors in each sample",
    lines: {errors: "here", peer_errors: "at the far end", discards: "discards"}, write: count},
];

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function drawChart({title, lines, write}, points) {
  const from = points[0].from_ms, to = points[points.length - 1].to_ms, keys = Object.keys(lines);
  const values = points.flatMap(point => keys.map(key => point[key])).filter(Number.isFinite);
  const top = Math.max(0, ...values), peak = values.length ? `peak ${write(top)}` : "not read";
  const x = time => (WIDTH * (time - from) / (to - from || 1)).toFixed(1);
  const y = value => (HEIGHT - HEIGHT * value / (top || 1)).toFixed(1);
  const path = key => points.map((point, at) => {
    const previous = points[at - 1];
    const joins = previous && previous[key] !== null && previous.to_ms >= point.from_ms;
    return point[key] === null ? ""
      : `${joins ? "L" : "M"}${x(point.from_ms)} ${y(point[key])}H${x(point.to_ms)}`;
  }).join("");
  const sample = point => shape("rect", {class: point.state === "down" ? "down" : "",
    x: x(point.from_ms), width: x(from + point.to_ms - point.from_ms), height: HEIGHT},
  shape("title", {}, [dateAndTime(point.from_ms), ...keys.map(key =>
    `${lines[key]}: ${point[key] === null ? "not read" : write(point[key])}`)].join("\n")));
  return element("figure",
    element("figcaption", element("b", title), element("span.quiet.grow.peak", peak),
      keys.map((key, at) => element("span", element(`i.key.line-${at}`), ` ${lines[key]}`))),
    shape("svg", {"viewBox": `0 0 ${WIDTH} ${HEIGHT}`, "preserveAspectRatio": "none",
      "role": "img", "aria-label": `${title}: ${peak}`}, ...points.map(sample),
    ...keys.map((key, at) => shape("path", {class: `line-${at}`, d: path(key)}))),
    element("div.row.quiet", element("time.grow", dateAndTime(from)),
      element("time", dateAndTime(to))));
}

const troubleIn = point => [point.state === "down" && "down",
  point.downs && `times gone down: ${point.downs}`, point.slow && `slow, at ${point.rate}`,
  point.congested && "congested", point.errors && `errors: ${count(point.errors)}`,
  point.peer_errors && `errors at the far end: ${count(point.peer_errors)}`,
  point.discards && `discards: ${count(point.discards)}`].filter(Boolean).join("; ");

// Neighbouring samples with the same trouble become one row.
function troubleTable(points, port) {
  const spells = [];
  for (const point of points) {
    const words = troubleIn(point), last = spells[0];
    if (last && last.words === words && !/\d$/.test(words)) last.to = point.to_ms;
    else spells.unshift({words, from: point.from_ms, to: point.to_ms});
  }
  const rows = spells.filter(({words}) => words).map(({words, from, to}) => [
    linkTo({node: port.node_guid, port: port.port, at: from + 1}, dateAndTime(from)),
    dateAndTime(to), words]);
  return rows.length ? table(["From", "Until", "Trouble"], rows)
    : element("p.quiet", "No sample shows trouble.");
}

export const portView = {
  title: "A port's history",
  filters: PERIOD,
  async draw(address) {
    const name = address.port ? `${address.node}[${address.port}]` : address.node;
    const {port, peer, points} = await run("history", {port: name, ...periodOf(address)});
    const heading =
      element("h3", portLink(port), peer && [", cabled to ", portLink(peer, {view: "port"})]);
    if (!points.length) return [heading, element("p.quiet", "There is no sample of that time.")];
    return [heading, ...CHARTS.map(chart => drawChart(chart, points)), troubleTable(points, port)];
  },
};
