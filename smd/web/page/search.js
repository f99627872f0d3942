// The search box. Enter takes the text as it is, and an offer only once the arrows have chosen it:
// a name that is merely alike is another machine.
import {byId, element, fill} from "./dom.js";

const OFFERED = 12;

export function startSearch(getFabric, select) {
  const input = byId("search"), list = byId("matches");
  let matches = [], chosen = -1;

  function show() {
    const offer = (node, index) => element("li", {
      "id": `match-${index}`, "role": "option", "aria-selected": index === chosen,
      "title": `${node.guid}[${node.port}]`,
      "onpointerdown": event => {
        event.preventDefault();
        pick(node.guid, node.port);
      },
    }, element("span.grow", getFabric().label(node)),
    element("span", node.isGone ? "down" : `LID ${node.lid}`));
    list.hidden = !matches.length;
    input.setAttribute("aria-expanded", matches.length > 0);
    input.setAttribute("aria-activedescendant", chosen < 0 ? "" : `match-${chosen}`);
    fill(list, matches.map(offer));
  }

  function close() {
    [matches, chosen] = [[], -1];
    show();
  }

  async function pick(text, port) {
    const typed = input.value;
    if (await select(text, port || null) && input.value === typed) close();
  }

  function search() {
    const text = input.value.trim().toLowerCase(), fabric = getFabric();
    const contains = node =>
      node.name.toLowerCase().includes(text) || (text.length > 5 && node.guid.includes(text));
    matches = text ? [...new Set([...fabric.called(text), ...fabric.nodes.filter(contains)])] : [];
    [matches, chosen] = [matches.slice(0, OFFERED), -1];
    show();
  }

  input.oninput = input.onfocus = search;
  input.onblur = close;
  input.onkeydown = event => {
    const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
    if (step) {
      event.preventDefault();
      if (!matches.length) search();
      chosen = Math.min(Math.max(chosen + step, -1), matches.length - 1);
      show();
    } else if (event.key === "Escape") {
      close();
    } else if (event.key === "Enter" && chosen >= 0) {
      pick(matches[chosen].guid, matches[chosen].port);
    } else if (event.key === "Enter" && input.value.trim()) {
      pick(input.value);
    }
  };
  document.addEventListener("keydown", event => {
    if (event.key !== "/" || event.target.matches("input, textarea, select")) return;
    event.preventDefault();
    input.select();
  });
}
