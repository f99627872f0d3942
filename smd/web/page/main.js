// Keeps the page up to date: the status twice a second, and the rest when something has happened.
import {followAddress} from "./address.js";
import {isAway, readStatus, run, settle} from "./api.js";
import {isChanging} from "./change.js";
import {showStatus} from "./cluster.js";
import {refreshLatestEvents} from "./events.js";
import {refreshMap, select, showHealth, showSms} from "./explore.js";
import {onRefused, refreshCaller} from "./session.js";
import {known, showVerdict} from "./verdict.js";
import {refreshView} from "./views.js";

const STATUS_MS = 500, REFRESH_MS = 5000, HIDDEN_MS = 5000, VERDICT_MS = 200, SETTLE_MS = 2000;

async function refreshHealth() {
  const askedAt = known.healthAskedAt = Date.now();
  try {
    known.health = {...await run("health"), askedAt};
  } finally {
    known.healthAskedAt = null;
  }
  showHealth(known.health);
}

// Each is read by itself, so that a slow one holds up no other.
const parts = Object.entries({"health": refreshHealth, "role": refreshCaller, "map": refreshMap,
  "list of events": refreshLatestEvents, "view": refreshView})
  .map(([name, read]) => ({name, read, news: null, time: 0, isBusy: false, isSettled: false}));

// A sweep's events come before its result, so news is followed up once more.
async function refresh(part, status, news) {
  const isNews = news !== part.news;
  const isFresh = part.isSettled && Date.now() < part.time + REFRESH_MS;
  if (part.isBusy || (!isNews && isFresh)) return;
  Object.assign(part, {isBusy: true, news, isSettled: !isNews});
  try {
    await part.read(status);
    known.failures.delete(part.name);
  } catch (failure) {
    known.failures.set(part.name, failure.message);
    if (failure.status === undefined) throw failure;
  } finally {
    Object.assign(part, {isBusy: false, time: Date.now()});
  }
}

function onStatus(status) {
  const news = JSON.stringify([status.name, status.last_event, status.subnet, status.converged,
    status.members.map(sm => [sm.state, sm.in_sync])]);
  Object.assign(known, {status, heardAt: Date.now(), askedAt: null, isRefused: false});
  showVerdict();
  showStatus(status, select);
  showSms(status);
  // A verdict from before a doubt is not shown.
  if (!document.body.classList.contains("stale") && known.health?.askedAt < known.doubtedAt)
    parts[0].news = null;
  for (const part of parts) refresh(part, status, news);
}

let wake = () => {}, settleAt = 0;

function refreshAll() {
  for (const part of parts) part.news = null;
  wake();
}

async function follow() {
  for (;;) {
    known.askedAt = known.askedAt || Date.now();
    try {
      onStatus(await readStatus());
    } catch (failure) {
      if (failure.status === undefined) throw failure;
      known.isRefused = failure.status === 401;
      if (known.isRefused) {
        known.askedAt = null;
        onRefused();
      }
      refreshAll();
    }
    if (!isAway() || known.askedAt || known.isRefused || !known.status.master) {
      settleAt = Date.now() + SETTLE_MS;
    } else if (Date.now() > settleAt) {
      settleAt = Date.now() + 2 * SETTLE_MS;
      settle(() => !isChanging() && !document.querySelector("dialog[open]"));
    }
    await new Promise(resolve => {
      wake = resolve;
      // Each refusal is audited, so a page that is signed out asks nothing until someone signs in.
      if (!known.isRefused) setTimeout(resolve, document.hidden ? HIDDEN_MS : STATUS_MS);
    });
  }
}

addEventListener("changed", refreshAll);
document.addEventListener("visibilitychange", () => known.isRefused || wake());
followAddress(["zone"], refreshAll);
setInterval(showVerdict, VERDICT_MS);
follow();
