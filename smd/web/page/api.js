// Runs commands on a member: the one that served the page, or another once that stops answering.
import {addressWith, readAddress, setAddress} from "./address.js";

const STATUS_PATIENCE_MS = 2000, READ_PATIENCE_MS = 20000;

const home = new URL(".", location).href.slice(0, -1);
let site = home, sites = [home], leaving = new AbortController();
let password = null; // as HTTP Basic, while no master can trade it for a session

// A browser keeps storage by site, so a page that moves brings its session in the address.
if (readAddress().session) {
  sessionStorage.setItem("session", readAddress().session);
  setAddress({session: null}, {replace: true});
}

export function setCredential({basic = null, token = null}) {
  password = basic;
  if (token) sessionStorage.setItem("session", token);
  else sessionStorage.removeItem("session");
}

export const heldPassword = () => password;

function credential() {
  const token = sessionStorage.getItem("session");
  return token ? `Bearer ${token}` : password;
}

// Throws an Error whose `status` is that of HTTP, or 0 without an answer.
export async function run(command, args = {},
  {patience = READ_PATIENCE_MS, authorization = credential(), at = site} = {}) {
  const limit = new AbortController(), giveUp = () => limit.abort();
  const timer = setTimeout(giveUp, patience), signal = leaving.signal;
  const headers = {"Content-Type": "application/json", "X-Requested-With": "smd"};
  let status, body;
  if (authorization) headers.Authorization = authorization;
  signal.addEventListener("abort", giveUp);
  try {
    const response = await fetch(`${at}/api/${command}`, {
      method: "POST", headers, body: JSON.stringify(args), signal: limit.signal});
    [status, body] = [response.status, await response.json()];
  } catch (failure) {
    [status, body] = [0, {error: "the member does not answer"}];
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", giveUp);
  }
  if (status !== 200) throw Object.assign(new Error(body.error), {status});
  return body;
}

const askStatus = at => run("status", {}, {patience: STATUS_PATIENCE_MS, at});

// Each failure moves on to the next member, and so does one that has lost sight of the master.
// A member that is behind may not know the session, so a refusal stands only if no other takes it.
export async function readStatus() {
  const moveOn = () => site = sites[(sites.indexOf(site) + 1) % sites.length];
  try {
    const status = await askStatus(site);
    const others = status.members.map(member => member.url).filter(url => /^https?:/.test(url));
    sites = [...new Set([...sites, ...others])];
    if (!status.master) moveOn();
    return status;
  } catch (failure) {
    if (failure.status === 401) {
      const willing = credential() && await Promise.any(
        sites.map(at => askStatus(at).then(status => [at, status]))).catch(() => null);
      if (!willing) throw failure;
      site = willing[0];
      return willing[1];
    }
    leaving.abort();
    leaving = new AbortController();
    moveOn();
    throw failure;
  }
}

export const isAway = () => site !== home;

// Goes back to the member in the address bar. If that is dead, loads the page from the one in use,
// so that a reload and a copied address work. A held password would not survive that.
export async function settle(mayLeave) {
  const away = site, status = await askStatus(home).catch(failure => failure);
  if (status.master) site = home;
  else if (status.status === 0 && site === away && !password && mayLeave())
    location.replace(`${away}/${addressWith({session: sessionStorage.getItem("session")})}`);
}
