// The time control, and the fabric as the history has it.
import {followAddress, readAddress, setAddress} from "./address.js";
import {run} from "./api.js";
import {byId, clock, dateAndTime, fill, timeOf} from "./dom.js";
import {Fabric} from "./fabric.js";

const SEVERITIES = {avoided: "notice", congested: "notice", bounced: "warning", slow: "warning",
  errors: "warning", discards: "warning"};

// In the form of the command "health". A drained link is one that the routes avoided.
function problemsOf(fabric, places) {
  return Object.entries(SEVERITIES).flatMap(([kind, severity]) => places[kind].map(place => {
    const {a, aPort} = fabric.listed[place];
    return {kind: kind === "avoided" ? "drained" : kind, severity,
      at: {node_guid: a.guid, port: aPort}};
  }));
}

// Calls `show` with {fabric, problems} for the time in the address, or with null for the present.
export function followTime(show) {
  const slider = byId("time-slider"), field = byId("time-field");
  const last = {fabric: new Fabric(), isReading: false};

  async function readAt(time) {
    const sample = await run("history-map", {at_ms: time, have: last.fabric.version});
    const {fabric} = Object.assign(last, sample.nodes && {fabric: new Fabric(sample)});
    fabric.setLoads(sample.loads, sample.problems.down);
    Object.assign(slider, {min: sample.history_from_ms, max: Date.now(), value: time});
    return {fabric, problems: problemsOf(fabric, sample.problems),
      words: `The map is as it was from ${clock(sample.from_ms)} to ${clock(sample.to_ms)}. `
        + "Paths, routes, members and the panels are those of now."};
  }

  // One read at a time, so that dragging does not queue them up.
  async function follow() {
    const {at} = readAddress(), time = new Date(Number(at)).getTime();
    byId("time").hidden = !at;
    byId("time-open").setAttribute("aria-pressed", Boolean(at));
    if (!at) show(null);
    if (!at || last.isReading) return;
    last.isReading = true;
    if (time && document.activeElement !== field)
      field.value = dateAndTime(time).replace(" ", "T");
    const past = await (time > 0 ? readAt(time) : Promise.reject(new Error("that is no time")))
      .catch(failure =>
        ({fabric: new Fabric(), problems: [], words: `There is no map: ${failure.message}.`}));
    Object.assign(last, {isReading: false});
    if (readAddress().at !== at) {
      follow();
      return;
    }
    fill(byId("time-note"), past.words);
    slider.setAttribute("aria-valuetext", time ? clock(time) : "");
    show(past);
  }

  byId("time-open").onclick = () => setAddress({at: readAddress().at ? null : Date.now()});
  slider.oninput = () => setAddress({at: Math.round(slider.value)}, {replace: true});
  field.onchange = () => field.value && setAddress({at: timeOf(field.value)}, {replace: true});
  followAddress(["at", "zone"], follow);
}
