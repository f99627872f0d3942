// Builds elements. Strings only ever become text nodes, since any host can set its description.

export const byId = id => document.getElementById(id);

// `kind` is a tag and its classes, such as "span.pill.ok". A plain object among the children gives
// attributes and "on..." handlers. Children that are false, null or empty are left out.
export function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes.filter(Boolean));
  for (const child of children.flat()) {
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

// Leaves alone what has not changed, so that polling takes away no focus, hover or selection.
export function fill(parent, ...children) {
  const wanted = element("div", ...children);
  const old = [...parent.childNodes], fresh = [...wanted.childNodes];
  if (old.length !== fresh.length || old.some((child, index) => !child.isEqualNode(fresh[index])))
    parent.replaceChildren(...fresh);
}

// Resolves to whether the dialog was accepted.
export function showDialog(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise(resolve => dialog.addEventListener(
    "close", () => resolve(dialog.returnValue === "yes"), {once: true}));
}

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
  Object.assign(byId("notice"), {hidden: !tone, className: tone || "", textContent: text || ""});
  if (seconds) noticeTimer = setTimeout(notify, seconds * 1000);
}

export const count = number => number.toLocaleString("en");

export function scaled(number, unit) {
  const power = Math.min(Math.floor(Math.log10(Math.max(number, 1)) / 3), 6);
  const digits = (number / 1000 ** power).toFixed(power ? 1 : 0);
  return `${digits} ${" kMGTPE"[power].trim()}${unit}`.trim();
}

export function clock(milliseconds) {
  const time = new Date(milliseconds);
  const day = time.toDateString() === new Date().toDateString()
    ? "" : time.toLocaleDateString("en", {month: "short", day: "numeric"}) + " ";
  return day + time.toTimeString().slice(0, 8);
}
