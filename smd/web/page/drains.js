// Draining, and the view of what awaits someone: drains, cables and settings.
import {run} from "./api.js";
import {change} from "./change.js";
import {byId, count, dateAndTime, element, notify, table} from "./dom.js";
import {linkTo, portLink} from "./links.js";
import {may} from "./session.js";

const CABLES_SHOWN = 500;

const drainCount = async () => (await run("drains")).drains.length;

function describePlan(now, plan) {
  const share = ({shuffled_bandwidth: bandwidth}) => `${Math.round(100 * bandwidth)}%`;
  const unnamed = plan.cut_off - (plan.cut_off_names || []).length;
  const loop = plan.credit_loop || plan.credit_loop_on_the_way;
  return element("ul.effects",
    plan.lost_host_pairs > 0 && plan.cut_off > 0 && element("li.toned.critical",
      `This cuts off ${plan.cut_off_names.join(", ")}`,
      unnamed > 0 && ` and ${count(unnamed)} more`, "."),
    plan.lost_host_pairs ? element("li.toned.critical",
      `${count(plan.lost_host_pairs)} pairs of hosts lose their route.`)
      : element("li", "Every host still reaches every other."),
    loop && element("li.toned.critical", `There is a risk of a credit loop: ${loop}.`),
    element("li", `Between random pairs of hosts, a flow gets ${share(plan)} of a link. `
      + `It now gets ${share(now)}.`),
    plan.engine !== now.engine && element("li.toned.warning", `${plan.engine} takes over routing.`),
    element("li", `Switches whose tables change: ${count(plan.switches_changed)}.`));
}

async function drain(target, name) {
  let now, plan, before;
  notify("manager", "Planning…");
  try {
    plan = await run("plan", {without: [target]});
    now = await run("plan");
    before = await drainCount();
  } catch (failure) {
    notify("critical", `Nothing was drained, as it cannot be planned: ${failure.message}`);
    return;
  }
  notify(null);
  const force = plan.lost_host_pairs > 0;
  await change({
    question: `Drain ${name}?`,
    consequence: [describePlan(now, plan),
      element("label", "Reason", element("input", {id: "reason"}))],
    verb: force ? "Drain anyway" : "Drain", command: "drain",
    args: () => ({target, force, reason: byId("reason").value.trim() || undefined}),
    effect: async answer => answer ? ["ok", `${name} is drained.`] : await drainCount() > before
      && ["warning", `The drain has begun. Drain ${name} again to learn when to unplug it.`],
  });
}

// `target` is a switch or a port, as the command takes it. False if the role may not drain.
export const drainButton = (target, name = target) => may("drain")
  && element("button.small.drain", {title: target, onclick: () => drain(target, name)}, "Drain…");

function undrainButton({name, guid, port}) {
  const isIt = other => other.guid === guid && other.port === port;
  const onclick = () => change({
    question: `Put ${name} back?`, consequence: "Routes may use it again.", verb: "Undrain",
    command: "undrain", args: () => ({target: port ? `${guid}[${port}]` : guid}),
    effect: async () => !(await run("drains")).drains.some(isIt) && ["ok", `${name} is back.`],
  });
  return may("undrain")
    && element("button.small.undrain", {"aria-label": `Undrain ${name}`, onclick}, "Undrain");
}

const drainTable = ({drains}) => !drains.length ? element("p.quiet", "Nothing is drained.")
  : table(["What", "State", "Reason", "By", "Since", "Until"], drains.map(each => [
    linkTo({node: each.guid, port: each.port}, each.name),
    [`${each.state} `, undrainButton(each)], each.reason, each.author,
    each.since_ms > 0 && dateAndTime(each.since_ms),
    each.expires_ms && [dateAndTime(each.expires_ms),
      each.overdue && element("span.toned.warning", " overdue")]]));

function cableTable(cables) {
  const rows = ["wrong", "missing", "extra"].flatMap(kind => cables[kind].map(cable =>
    [kind, ...[cable.at, cable.found, cable.expected].map(end => end && portLink(end))]));
  return [
    element("p", `${count(cables.correct)} of ${count(cables.planned)} cables are as planned.`),
    ...cables.notes.map(note => element("p.quiet", note)),
    rows.length > 0
      && table(["Cable", "At", "Goes to", "Should go to"], rows.slice(0, CABLES_SHOWN)),
    rows.length > CABLES_SHOWN
      && element("p.quiet", `And ${count(rows.length - CABLES_SHOWN)} more.`)];
}

function settingsTable({settings, warnings}) {
  const rows = (settings?.members || []).map(member =>
    [member.name, member.differing.join(", "), member.needs_restart.join(", ")]);
  return [rows.length ? table(["Member", "Differs from what is in force", "Awaits a restart"], rows)
    : element("p.quiet", "No member reports a setting that differs or awaits a restart."),
  warnings.length > 0 && element("h3", "The cluster's warnings"),
  ...warnings.map(warning => element("p.toned.warning", warning))];
}

// One part's failure leaves the others standing.
async function part(id, title, command, describe) {
  const content = await run(command).then(describe, failure => failure.status === 404
    ? element("p.quiet", `There is nothing to show: ${failure.message}.`)
    : element("p.toned.critical", `This could not be read: ${failure.message}.`));
  return element("div", {id}, element("h3", title), content);
}

export const maintenanceView = {
  title: "Maintenance",
  filters: [],
  draw: () => Promise.all([part("drains", "Drains", "drains", drainTable),
    part("cables", "The cable plan", "cables-check", cableTable),
    part("settings", "Settings", "status", settingsTable)]),
};
