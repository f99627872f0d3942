// Runs commands on a member: the one that served the page, or another once that stops answering.
import {askFirst, byId, fill, notify, showDialog} from "./dom.js";

const STATUS_PATIENCE_MS = 2000, READ_PATIENCE_MS = 20000, CHANGE_PATIENCE_MS = 120000;

let site = ".", sites = [site], credential = null, signingIn = null;
let leaving = new AbortController();

byId("login-cancel").onclick = () => byId("login").close();

async function askForCredential(reason) {
  fill(byId("login-reason"), `${reason[0].toUpperCase()}${reason.slice(1)}.`);
  const given = await showDialog(byId("login"));
  const bytes = new TextEncoder().encode(`${byId("user").value}:${byId("password").value}`);
  if (given) credential = `Basic ${btoa(String.fromCharCode(...bytes))}`;
  byId("password").value = "";
  signingIn = null;
  return given;
}

async function send(command, args, patience) {
  const limit = new AbortController(), giveUp = () => limit.abort();
  const timer = setTimeout(giveUp, patience), signal = leaving.signal;
  const headers = {"Content-Type": "application/json", "X-Requested-With": "smd"};
  if (credential) headers.Authorization = credential;
  signal.addEventListener("abort", giveUp);
  try {
    const response = await fetch(`${site}/api/${command}`, {
      method: "POST", headers, body: JSON.stringify(args), signal: limit.signal});
    return {status: response.status, body: await response.json()};
  } catch (failure) {
    return {status: 0, body: {error: "the member does not answer"}};
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", giveUp);
  }
}

// Throws an Error whose `status` is that of HTTP, or 0 without an answer.
export async function run(command, args = {}, patience = READ_PATIENCE_MS) {
  for (;;) {
    const {status, body} = await send(command, args, patience);
    if (status === 200) return body;
    if (status === 401 || (status === 403 && body.error.endsWith("may only read"))) {
      signingIn = signingIn || askForCredential(body.error);
      if (await signingIn) continue;
    }
    throw Object.assign(new Error(body.error), {status});
  }
}

// Each failure moves on to the next member, and so does one that has lost sight of the master.
export async function readStatus() {
  const moveOn = () => site = sites[(sites.indexOf(site) + 1) % sites.length];
  try {
    const status = await run("status", {}, STATUS_PATIENCE_MS);
    const others = status.members.map(member => member.url).filter(url => /^https?:/.test(url));
    sites = [...new Set([...sites, ...others])];
    if (!status.master) moveOn();
    return status;
  } catch (failure) {
    if (failure.status !== 401) {
      leaving.abort();
      leaving = new AbortController();
      moveOn();
    }
    throw failure;
  }
}

// Asks first, and reports how it went.
export async function change({question, consequence, verb, command, args, done}) {
  if (!await askFirst(question, consequence, verb)) return;
  notify("manager", "Working…");
  try {
    notify("ok", done(await run(command, args, CHANGE_PATIENCE_MS)), 5);
  } catch (failure) {
    notify("critical", `${verb} failed: ${failure.message}`, 15);
  }
}
