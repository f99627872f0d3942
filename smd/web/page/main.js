// Keeps the page up to date: the status twice a second, and the rest when something has happened.
import {readStatus, run} from "./api.js";
import {showEvents, showStatus, showVerdict} from "./cluster.js";
import {notify} from "./dom.js";
import {refreshMap, select, showHealth, showSms} from "./explore.js";

const STATUS_MS = 500, REFRESH_MS = 5000, HIDDEN_MS = 5000, MISSES_UNTIL_STALE = 4;

const history = {last: 0, source: null};

async function refreshHealth() {
  const health = await run("health"), {critical, warning} = health.counts;
  showVerdict(health.health, critical ? `${critical} critical`
    : warning ? `${warning} warning${warning > 1 ? "s" : ""}` : "Healthy");
  showHealth(health);
}

// Numbers hold within one master's history, so the list starts afresh with each.
async function refreshEvents(status) {
  const source = `${status.name} ${status.election.epoch}`;
  const afresh = source !== history.source || status.last_event < history.last;
  const {events, last} = await run("events", {after: afresh ? 0 : history.last});
  Object.assign(history, {last, source});
  showEvents(events, afresh);
}

const refreshed = {news: null, time: 0, isBusy: false, isSettled: false};

// A sweep's events come before its result, so news is followed up once more.
async function refresh(status) {
  const news = JSON.stringify([status.name, status.last_event, status.subnet, status.converged,
    status.members.map(sm => [sm.state, sm.in_sync])]);
  const isNews = news !== refreshed.news;
  if (refreshed.isBusy
      || (!isNews && refreshed.isSettled && Date.now() < refreshed.time + REFRESH_MS)) return;
  refreshed.isBusy = true;
  await Promise.allSettled([refreshEvents(status), refreshHealth(), refreshMap(status)]);
  Object.assign(refreshed, {news, time: Date.now(), isBusy: false, isSettled: !isNews});
}

async function follow() {
  for (let misses = 0; ;) {
    try {
      const status = await readStatus();
      if (misses >= MISSES_UNTIL_STALE) notify(null);
      misses = 0;
      showStatus(status, select);
      showSms(status);
      refresh(status);
    } catch (failure) {
      if (failure.status === undefined) throw failure;
      if (++misses >= MISSES_UNTIL_STALE) {
        refreshed.news = null;
        showVerdict("critical", "No answer");
        notify("critical", "No member answers, so what is shown is old. Still trying.");
      }
    }
    document.body.classList.toggle("stale", misses >= MISSES_UNTIL_STALE);
    await new Promise(resolve => setTimeout(resolve, document.hidden ? HIDDEN_MS : STATUS_MS));
  }
}

follow();
