// The search box. It offers what the map knows; anything else, such as a GID, goes to the daemon.
import {byId, element, fill} from "./dom.js";

const OFFERED = 12;

export function startSearch(getNodes, select) {
  const input = byId("search"), list = byId("matches");
  let matches = [], chosen = 0;

  const pick = text => {
    matches = [];
    show();
    input.blur();
    select(text);
  };

  function show() {
    list.hidden = !matches.length;
    fill(list, matches.map((node, index) => element(`li.${index === chosen ? "chosen" : ""}`,
      {title: node.guid, onpointerdown: () => pick(node.guid)},
      element("span.grow", node.name), element("span.quiet", `LID ${node.lid}`))));
  }

  input.oninput = input.onfocus = () => {
    const text = input.value.trim().toLowerCase();
    const isExact = node => node.name.toLowerCase() === text || String(node.lid) === text;
    const contains = node =>
      node.name.toLowerCase().includes(text) || (text.length > 5 && node.guid.includes(text));
    const nodes = text ? getNodes() : [];
    matches = [...new Set([...nodes.filter(isExact), ...nodes.filter(contains)])].slice(0, OFFERED);
    chosen = 0;
    show();
  };
  input.onblur = () => list.hidden = true;
  input.onkeydown = event => {
    const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
    if (step && matches.length) {
      event.preventDefault();
      chosen = (chosen + step + matches.length) % matches.length;
      show();
    } else if (event.key === "Enter" && input.value.trim()) {
      pick(matches.length ? matches[chosen].guid : input.value);
    }
  };
  document.addEventListener("keydown", event => {
    if (event.key !== "/" || event.target.tagName === "INPUT") return;
    event.preventDefault();
    input.select();
  });
}
