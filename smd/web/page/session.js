// Who is signed in, and what their role allows.
import {heldPassword, run, setCredential} from "./api.js";
import {byId, element, fill, notify, sentence, showDialog} from "./dom.js";

const SIGN_IN_PATIENCE_MS = 5000;
const NOBODY = {name: null, role: null, commands: []};

let caller = NOBODY, wasAsked = false;

export const may = command => caller.commands.includes(command);

// What needs a command says so in its attribute data-needs.
function setCaller(known) {
  const isNews = JSON.stringify(known) !== JSON.stringify(caller);
  caller = known;
  fill(byId("caller"),
    caller.name && element("span", element("b", caller.name), `, ${caller.role}`),
    caller.name ? element("button.small", {id: "sign-out", onclick: signOut}, "Sign out")
      : element("button.small", {id: "open-login", onclick: () => signIn()}, "Sign in"));
  for (const offer of document.querySelectorAll("[data-needs]"))
    offer.hidden = !may(offer.dataset.needs);
  if (isNews) dispatchEvent(new Event("changed"));
}

// A session needs a master, but a password alone is enough to look at a cluster that has none.
async function startSession(basic) {
  try {
    setCredential(await run("sign-in", {}, {authorization: basic, patience: SIGN_IN_PATIENCE_MS}));
  } catch (failure) {
    if (failure.status === 401) throw failure;
    await run("status", {}, {authorization: basic});
    setCredential({basic});
  }
}

export async function refreshCaller() {
  if (heldPassword()) await startSession(heldPassword());
  setCaller(await run("whoami"));
}

async function signIn(reason = "") {
  if (byId("login").open) return;
  wasAsked = true;
  fill(byId("login-reason"), reason && sentence(reason));
  await showDialog(byId("login"));
  byId("password").value = "";
}

byId("login").onsubmit = async event => {
  const bytes = new TextEncoder().encode(`${byId("user").value}:${byId("password").value}`);
  event.preventDefault();
  try {
    await startSession(`Basic ${btoa(String.fromCharCode(...bytes))}`);
    setCaller(await run("whoami"));
    wasAsked = false;
    byId("login").close();
  } catch (failure) {
    fill(byId("login-reason"),
      failure.status === 401 ? "The name or the password is wrong." : sentence(failure.message));
    byId("password").value = "";
    byId("password").focus();
  }
};

// Loading the page again leaves nothing of the fabric on the screen.
async function signOut() {
  const failure = !heldPassword() && await run("sign-out").then(() => null, error => error);
  setCredential({});
  if (!failure || failure.status === 401) location.reload();
  else notify("warning", `This page is signed out, but its session lasts: ${failure.message}.`);
  setCaller(NOBODY);
}

// No member takes the credential. The dialog opens once, so that Cancel means it.
export function onRefused() {
  const hadSession = Boolean(caller.name || sessionStorage.getItem("session"));
  if (hadSession) setCredential({});
  setCaller(NOBODY);
  if (!wasAsked) signIn(hadSession ? "your session has ended" : "this needs a name and a password");
}

setCaller(NOBODY);
