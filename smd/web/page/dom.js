// Builds elements. Strings only ever become text nodes, since any host can set its description.

import {readAddress} from "./address.js";

const FOCUSABLE = "a[href], button, input, select, [tabindex]";

export const byId = id => document.getElementById(id);

// `kind` is a tag and its classes, such as "span.pill.ok". A plain object among the children gives
// attributes and "on..." handlers. Children that are false, null or empty are left out.
export function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes.filter(Boolean));
  for (const child of children.flat(Infinity)) {
    if (child && child.constructor === Object) {
      for (const [name, value] of Object.entries(child)) {
        if (name.startsWith("on") || name === "disabled") made[name] = value;
        else made.setAttribute(name, value);
      }
    } else if (child || child === 0) {
      made.append(child);
    }
  }
  return made;
}

const identity = control => JSON.stringify([control.tagName, control.textContent, control.title,
  control.getAttribute("aria-label"), control.closest("[data-name]")?.dataset.name]);

// Focus goes to the same control among the new ones, or else to the one in its place.
function replaceKeepingFocus(parent, children) {
  const controls = () => [...parent.querySelectorAll(FOCUSABLE)];
  const place = controls().indexOf(document.activeElement);
  const focused = place >= 0 && identity(document.activeElement);
  parent.replaceChildren(...children);
  if (!focused) return;
  const now = controls(), isSame = control => control && identity(control) === focused;
  const heir = [now[place], ...now].find(isSame) || now[Math.min(place, now.length - 1)];
  heir?.focus({preventScroll: true});
}

// Leaves alone what has not changed, so that polling takes away no hover or selection.
export function fill(parent, ...children) {
  const wanted = element("div", ...children);
  const old = [...parent.childNodes], fresh = [...wanted.childNodes];
  if (old.length !== fresh.length || old.some((child, index) => !child.isEqualNode(fresh[index])))
    replaceKeepingFocus(parent, fresh);
}

// Resolves to whether the dialog was accepted.
export function showDialog(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise(resolve => dialog.addEventListener(
    "close", () => resolve(dialog.returnValue === "yes"), {once: true}));
}

for (const cancel of document.querySelectorAll("dialog .cancel"))
  cancel.onclick = () => cancel.closest("dialog").close();

export function askFirst(question, consequence, verb) {
  fill(byId("question"), question);
  fill(byId("consequence"), consequence);
  fill(byId("agree"), verb);
  return showDialog(byId("confirm"));
}

let noticeTimer;

// Without a tone it hides the notice, and without `seconds` the notice stays.
export function notify(tone, text, seconds) {
  clearTimeout(noticeTimer);
  Object.assign(byId("notice"), {hidden: !tone, className: tone || ""});
  fill(byId("notice"), element("span.grow", text),
    element("button.link", {"aria-label": "Dismiss", "onclick": () => notify(null)}, "×"));
  if (seconds) noticeTimer = setTimeout(notify, seconds * 1000);
}

export const count = number => number.toLocaleString("en");

export function scaled(number, unit) {
  const power = Math.min(Math.floor(Math.log10(Math.max(number, 1)) / 3), 6);
  const digits = (number / 1000 ** power).toFixed(power ? 1 : 0);
  return `${digits} ${" kMGTPE"[power].trim()}${unit}`.trim();
}

export const sentence = text => `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;

export const pause = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds));

// A length of time, in the largest unit of which it has two.
export function span(milliseconds) {
  const [size, unit] = [[86400, "days"], [3600, "h"], [60, "min"]]
    .find(([seconds]) => milliseconds >= 2000 * seconds) || [1, "s"];
  return `${Math.round(milliseconds / 1000 / size)} ${unit}`;
}

export const OWN_ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;

const formats = new Map();

// In the address's time zone, if the browser knows that. Swedish writes dates as ISO 8601 does.
function format() {
  const zone = readAddress().zone;
  const make = timeZone =>
    new Intl.DateTimeFormat("sv", {dateStyle: "short", timeStyle: "medium", timeZone});
  try {
    if (!formats.has(zone)) formats.set(zone, make(zone));
  } catch (unknownZone) {
    formats.set(zone, make(OWN_ZONE));
  }
  return formats.get(zone);
}

export const zoneInUse = () => format().resolvedOptions().timeZone;

// Such as "2026-03-01 14:05:09".
export const dateAndTime = milliseconds => format().format(milliseconds);

// The reverse, for what a date field holds. The second round is for the days when clocks change.
export function timeOf(text) {
  const asIfUtc = written => Date.parse(`${written.replace(" ", "T")}Z`), wanted = asIfUtc(text);
  const correct = guess => guess + wanted - asIfUtc(dateAndTime(guess));
  return correct(correct(wanted));
}

// Without the date, if that is today's.
export const clock = milliseconds =>
  dateAndTime(milliseconds).replace(dateAndTime(Date.now()).slice(0, 11), "");

// `rows` holds a list of cells for each row. On a phone each cell shows its heading.
export const table = (headings, rows) => element("table.list",
  element("thead", element("tr", headings.map(name => element("th", {scope: "col"}, name)))),
  element("tbody", rows.map(cells => element("tr",
    cells.map((cell, at) => element("td", {"data-heading": headings[at]}, cell))))));
