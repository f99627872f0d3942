// Keeps what is shown in the address, after its "#", so that it can be pasted and Back works.

const listeners = [];

// Every value is a string, and what is not set is undefined.
export const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// The address with `changes` made to it, for a link. Null or "" removes a name.
export function addressWith(changes) {
  const wanted = Object.entries({...readAddress(), ...changes})
    .filter(([, value]) => value || value === 0);
  return `#${new URLSearchParams(wanted)}`;
}

function tellListeners() {
  for (const listener of listeners) {
    const now = readAddress();
    const values = JSON.stringify(listener.names ? listener.names.map(name => now[name]) : now);
    if (values === listener.values) continue;
    listener.values = values;
    listener.follow(now);
  }
}

// With `replace` it is no step for Back, as suits typing or dragging.
export function setAddress(changes, {replace = false} = {}) {
  const address = addressWith(changes);
  if (address === addressWith({})) return;
  history[replace ? "replaceState" : "pushState"](null, "", address);
  tellListeners();
}

// Calls `follow` with the address once the modules have loaded, and when one of `names` changes.
// Null stands for every name.
export function followAddress(names, follow) {
  listeners.push({names, follow, values: null});
  queueMicrotask(tellListeners);
}

addEventListener("hashchange", tellListeners);
