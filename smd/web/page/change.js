// Makes a change: asks first, and then reports what is known of how it went.
import {run} from "./api.js";
import {askFirst, notify, pause} from "./dom.js";

const CHANGE_PATIENCE_MS = 120000, LOOK_MS = 500, LOOK_FOR_MS = 20000, READING_MS = 8000;

let underWay = 0;

// Until there has been time to read the outcome.
export const isChanging = () => underWay > 0;

async function lookFor(effect, verb) {
  const until = Date.now() + LOOK_FOR_MS;
  let seen;
  while (!(seen = await effect().catch(() => undefined)) && Date.now() < until)
    await pause(LOOK_MS);
  return seen || ["warning", seen === undefined
    ? `${verb}: the outcome is still unknown. Look at the events once a member answers.`
    : `${verb} has not taken effect so far.`];
}

// `effect` reads the cluster, and gives [tone, words] if the change shows there, or else false.
// It is given the answer, if one came. `args` is a function, as the dialog may hold fields.
export async function change({question, consequence, verb, command, args, effect}) {
  if (!await askFirst(question, consequence, verb)) return;
  underWay++;
  notify("manager", "Working…");
  const [answer, failure] = await run(command, args(), {patience: CHANGE_PATIENCE_MS})
    .then(result => [result, null], error => [null, error]);
  // A master that fails while it works gives 503, and may have made the change.
  const isUnknown = failure && (failure.status === 0 || failure.status >= 500);
  if (isUnknown)
    notify("warning", `${verb}: the outcome is unknown (${failure.message}). Looking…`);
  const [tone, words] = failure && !isUnknown ? ["critical", `${verb} failed: ${failure.message}`]
    : await lookFor(() => effect(answer), verb);
  notify(tone, words, tone === "ok" ? READING_MS / 1000 : 0);
  dispatchEvent(new Event("changed"));
  await pause(READING_MS);
  underWay--;
}
