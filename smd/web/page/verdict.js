// The one word in the header. It is the health's only while nothing gives reason to doubt that.
import {byId, clock, fill, span} from "./dom.js";

const SILENCE_MS = 1000, LAG_MS = 1000, HEALTH_PATIENCE_MS = 3000;

// Others write here. `askedAt` and `healthAskedAt` are of the oldest question without an answer.
export const known = {status: null, heardAt: null, askedAt: null, isRefused: false,
  health: null, healthAskedAt: null, doubtedAt: 0, failures: new Map()};

const isOlder = (time, limit) => time !== null && Date.now() - time > limit;

// [tone, words, explanation], if all that is shown may be out of date.
function doubtOfAll() {
  const {status, heardAt} = known, old = heardAt ? ` What is shown is from ${clock(heardAt)}.` : "";
  if (known.isRefused) return ["warning", "Signed out", `Sign in to see the fabric.${old}`];
  if (isOlder(known.askedAt, SILENCE_MS))
    return ["critical", "No answer", `No member has answered yet. Still trying.${old}`];
  if (!status) return ["", "Connecting", ""];
  const self = status.members.find(sm => sm.self);
  const age = self.lag_ms === null ? "of unknown age" : `${span(self.lag_ms)} old`;
  if (!status.master)
    return ["critical", "No master", `${status.name} knows of no master. Its data is ${age}.`];
  if (!self.in_sync && (self.lag_ms === null || self.lag_ms > LAG_MS)) {
    return ["warning", "Out of sync",
      `${status.name} is out of sync with the master, ${status.master}. Its data is ${age}.`];
  }
  return null;
}

function verdictOfHealth() {
  if (known.failures.has("health") || isOlder(known.healthAskedAt, HEALTH_PATIENCE_MS))
    return ["warning", "Health unknown"];
  if (!known.health || known.health.askedAt < known.doubtedAt) return ["", "Checking"];
  const {critical, warning} = known.health.counts;
  return [known.health.health, critical ? `${critical} critical`
    : warning ? `${warning} warning${warning > 1 ? "s" : ""}` : "Healthy"];
}

export function showVerdict() {
  const doubt = doubtOfAll(), [tone, words] = doubt || verdictOfHealth();
  const explanation = doubt ? doubt[2] : [...known.failures].map(([what, why]) =>
    `The ${what} could not be read, so what is shown of it is old: ${why}.`).join(" ");
  if (doubt) known.doubtedAt = Date.now();
  byId("verdict").className = `pill ${tone}`;
  fill(byId("verdict"), words);
  fill(byId("doubt"), explanation);
  byId("doubt").hidden = !explanation;
  document.title = `smd · ${words}`;
  document.body.classList.toggle("stale", Boolean(doubt));
  document.body.classList.toggle("health-unknown", Boolean(doubt) || words === "Health unknown");
}
