// The list of jobs, and one job with its diagnosis.
import {run} from "./api.js";
import {count, dateAndTime, element, sentence, table} from "./dom.js";
import {eventTable} from "./events.js";
import {linkTo, portLink} from "./links.js";

const VERDICTS = {found: ["warning", "The fabric may have slowed this job"],
  clear: ["ok", "Nothing was found in the fabric"], unknown: ["notice", "Not known"]};
const COLLECTIVES = {ring: "Ring", all_to_all: "All to all", butterfly: "Butterfly"};

const time = milliseconds => milliseconds && element("time", dateAndTime(milliseconds));

async function drawList(address) {
  const {jobs, more} = await run("job-list", {all: address.state !== "running"});
  const text = (address.text || "").toLowerCase();
  const shown = jobs.filter(job => (!address.state || job.state === address.state)
    && `${job.name} ${job.author}`.toLowerCase().includes(text))
    .sort((a, b) => b.started_ms - a.started_ms);
  return [!shown.length ? element("p.quiet", "No job matches.")
    : table(["Job", "State", "Hosts", "Partition", "Started", "Ended", "By"], shown.map(job =>
      [linkTo({view: "job", job: job.name}, job.name), job.state, count(job.host_count), job.pkey,
        time(job.started_ms), time(job.ended_ms), job.author])),
  more && element("p.quiet", "Older jobs are not listed. Find one by its name: ",
    address.text && linkTo({view: "job", job: address.text}, address.text))];
}

export const jobsView = {
  title: "Jobs",
  filters: [{name: "text", label: "Name or author"}, {name: "state", label: "State",
    choices: ["running", "ended", "timed-out", "reconciled", "replaced", "refused"]}],
  draw: drawList,
};

function describeDiagnosis(diagnosis) {
  const [tone, words] = VERDICTS[diagnosis.verdict];
  const chart = end => portLink(end, {view: "port", since: diagnosis.since_ms});
  const leftOut = number => number > 0 && element("p.quiet", `And ${count(number)} more.`);
  return [element("p", element(`span.pill.${tone}`, words)),
    ...diagnosis.notes.map(note => element("p.quiet", sentence(note))),
    diagnosis.causes.length > 0 && table(["Link", "Likely", "What happened", "What to do"],
      diagnosis.causes.map(cause => [[chart(cause.a), " – ", chart(cause.b)],
        cause.likely ? "yes" : "no", cause.text, cause.advice])),
    leftOut(diagnosis.causes_left_out),
    diagnosis.events.length > 0 && eventTable(diagnosis.events),
    leftOut(diagnosis.events_left_out)];
}

const shareTable = share => table(["Collective", "With the usual routes", "With the job's"],
  Object.entries(COLLECTIVES).map(([key, name]) =>
    [name, ...[share.before, share.after].map(each => `${Math.round(100 * each[key])}%`)]));

export const jobView = {
  title: "Job",
  filters: [],
  async draw({job: name}) {
    const job = await run("job-show", {name});
    const diagnosis = await run("diagnose", {of: name}).then(describeDiagnosis,
      failure => element("p.toned.warning", `There is no diagnosis: ${failure.message}.`));
    return [element("h3", job.name),
      element("p", `${job.state}, started by ${job.author} at `, time(job.started_ms),
        job.ended_ms && [", ended at ", time(job.ended_ms)], ". ",
        linkTo({job: job.name}, "Show it on the map")),
      element("h3", "Diagnosis"), diagnosis,
      job.share && [element("h3", "Predicted share of a link"), shareTable(job.share)],
      element("h3", "Hosts, in the order of their ranks"),
      element("p.hosts", job.hosts.map(host => element("span", linkTo({node: host.name}, host.name),
        host.down.length > 0 && element("span.toned.critical", " (down)"))))];
  },
};
