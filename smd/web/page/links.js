// Links from one view to another. Each starts afresh but for the time zone.
import {readAddress} from "./address.js";
import {element} from "./dom.js";

export function linkTo(address, words) {
  const wanted = Object.entries({...address, zone: readAddress().zone})
    .filter(([, value]) => value);
  return element("a", {href: `#${new URLSearchParams(wanted)}`}, words);
}

export const portName = end => `${end.name}[${end.port}]`;

// A port that is only in a cable plan has no GUID, and is not on the map.
export const portLink = (end, more = {}) => !end.node_guid ? portName(end)
  : linkTo({node: end.node_guid, port: end.port, ...more}, portName(end));

export const PERIOD = [{name: "since", label: "From", type: "datetime-local"},
  {name: "until", label: "Until", type: "datetime-local"}];

// What is undefined is left out of a request.
export const numberOf = text => text ? Number(text) : undefined;

export const periodOf = address =>
  ({since_ms: numberOf(address.since), until_ms: numberOf(address.until)});
